"""The small pieces that views are made of. Whatever passes through `text` stays text."""

from collections.abc import Iterable

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ringprint.text import printable, shell_line

GOOD, BAD, QUIET = "bold green", "bold red", "dim"
Parts = list[RenderableType]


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
