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


def tree_lines(tree: Fingerprint) -> Parts:
    return [Text.assemble(f"  {_drawn(node):<14}", _digest(tree, node)) for node in _NODES]


def compared_tree_lines(old: Fingerprint, new: Fingerprint, sides: tuple[str, str]) -> Parts:
    lines: Parts = [Text(f"  {'':<15}{sides[0]:<{_DIGITS + 2}}{sides[1]}", QUIET)]
    for node in _NODES:
        was, now = _digest(old, node), _digest(new, node)
        line = f"  {_drawn(node):<15}{was[:_DIGITS]}  {now[:_DIGITS]}"
        lines.append(Text(f"{line}  same", QUIET) if was == now else Text(f"{line}  DIFFERS", BAD))
    return lines


def _digest(tree: Fingerprint, node: str) -> str:
    inner = {"fingerprint": tree.root, "state": tree.state, "machine": tree.machine}
    return (inner | tree.components)[node.split()[-1]]


def _drawn(node: str) -> str:
    is_unicode = (sys.stdout.encoding or "utf-8").lower().startswith("utf")
    return node if is_unicode else node.translate(str.maketrans("├│└", "+|`"))
