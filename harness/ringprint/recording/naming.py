"""Names a program's memory as its source does, for stories, races, deadlocks and findings."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from ringprint.elf.data import LOCK, Datum, part_of
from ringprint.elf.expressions import Access, Scope, by_kind, by_offset, lock_in, words_of
from ringprint.elf.symbols import Names

# Where each starts, as in guest/kernel/uapi.h.
HEAP, STACKS, MAPS = 0x1_0000_0000, 0x4_0000_0000, 0x9_0000_0000
_REGIONS = {MAPS: "mapped ", STACKS: "stack ", HEAP: "heap "}
NULL_PAGES = 1 << 16
_MOST_LINES = 4  # of a call stack, on which a name is looked for


class _Line(NamedTuple):
    text: str
    scope: Scope
    is_own: bool  # whether the access is made there, and not in a function that it calls


def bare_address(address: int) -> str:
    return next((name for start, name in _REGIONS.items() if address >= start), "") + hex(address)


class Namer:
    """`pcs` is always the call stack of an access, from the innermost call out."""

    def __init__(self, names: Names, sources: Mapping[str, bytes]) -> None:
        self._names, self._calls = names, cache(names.calls)
        self._lines_of = cache(lambda file: sources.get(file, b"").splitlines())
        self._lines_at = cache(lambda pc: list(self._read_lines(pc)))

    def source(self, file: str | None, line: int | None) -> str | None:
        lines = self._lines_of(file or "")
        if line is None or not 0 < line <= len(lines):
            return None
        return lines[line - 1].decode(errors="replace").strip()

    def frames(self, pcs: Sequence[int]) -> list[tuple[str | None, str | None, int | None]]:
        """Each with its function, file and line. Of a library, only what the program called."""
        frames = [(function, *place) for pc in pcs for function, place in self._calls(pc)]
        callers = [*frames[1:], None]
        return [
            f for f, by in zip(frames, callers, strict=False) if f[1] or (by and by[1])
        ] or frames

    def datum(
        self,
        address: int,
        access: Access,
        pcs: Sequence[int],
        owner: tuple[int, int, int] | None = None,
    ) -> Datum | None:
        """For memory on a stack, `owner` has the arguments of `Names.local`."""
        lines = self._lines(pcs)
        words = words_of(lines[0].text) if lines else set()
        if address < NULL_PAGES:
            access = access._replace(offset=address)
            lines = [
                each._replace(scope={n: k for n, k in each.scope.items() if n != "this"})
                for each in lines[:1]
            ]
        elif address < HEAP:
            return self._names.datum(address, access.size, words)
        if owner and (local := self._names.local(*owner)):
            return part_of(*local, access.size, words)
        with suppress(Exception):
            return self._by_expression(lines, access, is_on_stack=STACKS <= address < MAPS)
        return None

    def name(self, address: int, access: Access, pcs: Sequence[int]) -> str:
        datum = self.datum(address, access, pcs)
        return datum.name if datum else bare_address(address)

    def _by_expression(
        self, lines: list[_Line], access: Access, *, is_on_stack: bool
    ) -> Datum | None:
        for at, (text, scope, is_own) in enumerate(lines):
            is_own_line = is_own or (access.size == LOCK and not at)
            if datum := by_offset(text, scope, access, is_own_line=is_own_line):
                return datum
        if not lines or not (lines[0].is_own or access.size == LOCK):
            return None
        text, scope, _ = lines[0]
        is_local = is_on_stack and access.size == LOCK
        return by_kind(text, scope, access) or (lock_in(text, scope) if is_local else None)

    def _lines(self, pcs: Sequence[int]) -> list[_Line]:
        lines: list[_Line] = []
        for pc in pcs:
            lines += self._lines_at(pc)
            if len(lines) >= _MOST_LINES:
                break
        return lines

    def _read_lines(self, pc: int) -> Iterator[_Line]:
        calls = zip(self._calls(pc), self._names.scopes(pc), strict=False)
        for at, ((_, place), scope) in enumerate(calls):
            if place.file:
                text = self.source(*place) or ""
                outer = {word: self._names.type_of(word) for word in words_of(text) - scope.keys()}
                seen = {name: kind for name, kind in (outer | scope).items() if kind}
                yield _Line(text, seen, not at and self._names.is_hook(pc))
