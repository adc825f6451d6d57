"""The top of the Merkle tree, alone or beside another."""

import sys

from rich.text import Text

from ringprint.cli.views.parts import BAD, QUIET, Parts
from ringprint.fingerprint import Fingerprint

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
    inner = {"fingerprint": tree.root, "state": tree.state, "machine": tree.machine}
    return (inner | tree.components)[node.split()[-1]]


def _drawn(node: str) -> str:
    is_unicode = (sys.stdout.encoding or "utf-8").lower().startswith("utf")
    return node if is_unicode else node.translate(str.maketrans("├│└", "+|`"))
