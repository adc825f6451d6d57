"""For each word of the program's memory, the accesses that a later one could race with."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ringprint.races.order import PAGE_SHIFT, Clock, pages_within
from ringprint.recording.layout import Sync

_WORD = 8
_PAGE_WORDS = (1 << PAGE_SHIFT) // _WORD
_MOST_UPDATES = 4096


class Access(NamedTuple):
    thread: int
    time: int  # on its thread's own clock
    stack: int | None  # the released kernel gives none for an `operation`
    write: bool
    atomic: bool
    libc_locks: frozenset[int]
    owner: tuple[int, int] | None  # base and pc of the other thread's frame that it lies in
    frees: bool = False
    operation: Sync | None = None  # on the lock, condition, semaphore or barrier at this address


Cell = tuple[tuple[Access, int], ...]  # each with a bit for every byte of the word that it touched
OnRace = Callable[[int, Access, Access], None]  # an address, the earlier access and the later


class Shadow:
    def __init__(self, on_race: OnRace) -> None:
        self._on_race = on_race
        self._pages: dict[int, list[Cell]] = {}
        # A sweep over an array makes the same change to every cell, and they share the result.
        self._updates: dict[tuple[int, int, Access], tuple[Cell, Cell]] = {}

    def access(self, address: int, size: int, access: Access, clock: Clock) -> None:
        end = address + size
        while address < end:
            page = self._pages.get(address >> PAGE_SHIFT) or self._new_page(address >> PAGE_SHIFT)
            word = address & -_WORD
            mask = (0xFF if end >= word + _WORD else (1 << end - word) - 1) & -1 << address - word
            index = word // _WORD % _PAGE_WORDS
            cell = page[index]
            # A clock only grows, so an update that found no race would find none again.
            known = self._updates.get((id(cell), mask, access))
            page[index] = known[1] if known else self._update(word, cell, mask, access, clock)
            address = word + _WORD

    def free(self, start: int, end: int, access: Access, clock: Clock) -> None:
        """Freeing writes the whole block, apart from whole pages that nothing has touched."""
        for number in (start >> PAGE_SHIFT, end - 1 >> PAGE_SHIFT):
            if number not in self._pages:
                self._new_page(number)
        freed: Cell = ((access, 0xFF),)
        for number, first, last in self._pieces(start, end):
            page = self._pages[number]
            for index in {id(page[index]): index for index in range(first, last)}.values():
                self._update(
                    (number << PAGE_SHIFT) + index * _WORD, page[index], 0xFF, access, clock
                )
            page[first:last] = [freed] * (last - first)

    def forget(self, start: int, end: int) -> None:
        for number, first, last in self._pieces(start, end):
            if last - first == _PAGE_WORDS:
                del self._pages[number]
            else:
                self._pages[number][first:last] = [()] * (last - first)

    def _new_page(self, number: int) -> list[Cell]:
        self._pages[number] = [()] * _PAGE_WORDS
        return self._pages[number]

    def _pieces(self, start: int, end: int) -> Iterator[tuple[int, int, int]]:
        """The pages in a range that have cells, each with the range of its words."""
        for number in pages_within(self._pages, start, end):
            base = number << PAGE_SHIFT
            yield number, max(start - base, 0) // _WORD, min((end - base) // _WORD, _PAGE_WORDS)

    def _update(self, word: int, cell: Cell, mask: int, new: Access, clock: Clock) -> Cell:
        kept, has_raced = [(new, mask)], False
        for entry in cell:
            old, old_mask = entry
            if clock.get(old.thread, 0) >= old.time:
                if not old_mask & ~mask and _stands_for(new, old):
                    continue
            elif (shared := mask & old_mask) and _conflict(old, new):
                self._on_race(word + (shared & -shared).bit_length() - 1, old, new)
                has_raced = True
            kept.append(entry)
        updated = tuple(kept)
        if not has_raced:
            if len(self._updates) == _MOST_UPDATES:
                self._updates.clear()
            self._updates[id(cell), mask, new] = cell, updated  # which keeps the id in use
        return updated


def _conflict(a: Access, b: Access) -> bool:
    return (
        (a.write or b.write)
        and not (a.atomic and b.atomic)
        and a.libc_locks.isdisjoint(b.libc_locks)
    )


def _stands_for(new: Access, old: Access) -> bool:
    """Whether all that conflicts with `old` conflicts with `new`."""
    return new.write >= old.write and new.atomic <= old.atomic and new.libc_locks <= old.libc_locks
