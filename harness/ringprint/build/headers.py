"""Tells the user's C++ from that of the standard headers, so that every line shown is the user's.

A function that comes wholly from the headers is linked with the library, where an event takes the
line of the program's latest call. Code that was inlined takes the line at which it was called.
"""

import functools
import re

from ringprint.build import ir

SECTION = ".text.library"  # as in images/program.ld
_OURS = ("ziglang/", "ringprint/")  # what the compiler is told to call the headers' folders
_STANDARD_NAME = re.compile(r"_ZN?K?St")
_STANDARD_CALLEE = re.compile(rf" @{_STANDARD_NAME.pattern}\w+\(")
_AFTER_SECTION = re.compile(r" (?:comdat|align \d|personality|!|\{$)")


def is_standard(name: str) -> bool:
    return bool(_STANDARD_NAME.match(name))


def calls_standard(instruction: str) -> bool:
    return bool(_STANDARD_CALLEE.search(instruction))


class Headers:
    def __init__(self, module: str) -> None:
        self._places = ir.Places(module)
        self._users_location = functools.cache(self._find_users_location)

    def relocate(self, function: ir.Function) -> bool:
        """Gives each instruction a line of the user's. Returns False if the function has none."""
        owns = (self._own(text) for text in function.instructions())
        latest = next(filter(None, owns), None)
        if latest is None:
            _move_to_library(function)
            return False
        for block in function.blocks:
            for at, text in enumerate(block.instructions):
                latest = self._own(text) or latest
                block.instructions[at] = ir.LOCATION.sub(f", !dbg !{latest}", text)
        return True

    def _own(self, instruction: str) -> str | None:
        found = ir.LOCATION.search(instruction)
        return self._users_location(found[0].rpartition("!")[2]) if found else None

    def _find_users_location(self, location: str) -> str | None:
        """The innermost of the calls that it was inlined through."""
        file = self._places.file_of(location)
        if file and not file.startswith(_OURS):
            return location
        caller = self._places.link(location, "inlinedAt")
        return self._users_location(caller) if caller else None


def _move_to_library(function: ir.Function) -> None:
    header = function.header
    start = next(re.finditer(rf"@{ir.NAME}\(", header)).end()
    end = start + len(ir.up_to_closing(header[start:]))
    if ' section "' not in header[end:]:
        at = next(_AFTER_SECTION.finditer(header, end)).start()
        function.header = f'{header[:at]} section "{SECTION}"{header[at:]}'
