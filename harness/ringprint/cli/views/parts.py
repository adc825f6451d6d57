"""The small pieces that views are made of. Whatever passes through `text` stays text."""

import sys
from collections.abc import Iterable

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ringprint.base.text import printable, shell_line
from ringprint.recording.fingerprint import Fingerprint

GOOD, BAD, QUIET = "bold green", "bold red", "dim"
Parts = list[RenderableType]

_NODES = (
    "fingerprint",
    "├ state",
    "│ ├ event",
    "│ ├ syscall",
    "│ ├ lock",
    "│ └ context",
    "└ machine",
    "  ├ memory",
    "  ├ registers",
    "  └ io",
)
_DIGITS = 16
_ABSENT = "absent"


def text(value: object, style: str = "") -> Text:
    return Text(printable(value), style=style)


def indented(part: RenderableType, columns: int = 2) -> RenderableType:
    return Padding(part, (0, 0, 0, columns), expand=False)


def grid(*headings: str) -> Table:
    """Columns without lines. A value that does not fit is folded, never cut."""
    table = Table(box=None, pad_edge=False, show_header=any(headings), header_style=QUIET)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def facts(rows: Iterable[tuple[str, Text]]) -> Parts:
    """Labelled values, a line each."""
    return [Text.assemble((f"  {label:<12}", QUIET), value) for label, value in rows]


def place(file: str | None, line: int | None) -> str:
    return f"{file}:{line}" if file else ""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def pasteable(*words: object) -> Text:
    """A ringprint command with these arguments."""
    return command_line(shell_line(["ringprint", *words]))


def command_line(line: str) -> Text:
    return Text(f"  {line}", style="cyan")


def tree_lines(tree: Fingerprint) -> Parts:
    absent = Text(_ABSENT, QUIET)
    return [
        Text.assemble(f"  {_drawn(node):<14}", _digest(tree, node) or absent) for node in _NODES
    ]


def compared_tree_lines(old: Fingerprint, new: Fingerprint, sides: tuple[str, str]) -> Parts:
    lines: Parts = [Text(f"  {'':<15}{sides[0]:<{_DIGITS + 2}}{sides[1]}", QUIET)]
    for node in _NODES:
        was, now = _digest(old, node), _digest(new, node)
        cells = (f"{(digest or _ABSENT)[:_DIGITS]:<{_DIGITS}}" for digest in (was, now))
        line = f"  {_drawn(node):<15}{'  '.join(cells)}"
        if was != now:
            lines.append(Text(f"{line}  DIFFERS", BAD))
        else:
            lines.append(Text(f"{line}  same" if was else line.rstrip(), QUIET))
    return lines


def _digest(tree: Fingerprint, node: str) -> str | None:
    return tree.nodes[node.split()[-1]]


def _drawn(node: str) -> str:
    is_unicode = (sys.stdout.encoding or "utf-8").lower().startswith("utf")
    return node if is_unicode else node.translate(str.maketrans("├│└", "+|`"))


def warnings_view(warnings: Iterable[str]) -> Parts:
    return [Text.assemble(("warning: ", "yellow"), text(warning)) for warning in warnings]
