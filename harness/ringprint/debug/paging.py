"""Reads a stopped guest's memory as a vCPU would see it, and never touches a device."""

from typing import NamedTuple, Self

from ringprint.debug.registers import Registers
from ringprint.engines.tape import Held
from ringprint.recording.contents import PAGE

_PAGING, _LARGE_PAGES, _WIDE_ENTRIES, _LONG_MODE = 1 << 31, 1 << 4, 1 << 5, 1 << 10
_PRESENT, _LARGE = 1, 1 << 7
_ADDRESS_BITS = (1 << 52) - 1
_FOUR_LEVELS = (39, 30, 21, 12)


class Space(NamedTuple):
    """An address space."""

    tape: Held
    root: int  # the physical address of its first table
    shifts: tuple[int, ...] = _FOUR_LEVELS  # for each level, how many bits an entry spans
    entry_size: int = 8
    has_large_pages: bool = True

    @classmethod
    def of(cls, tape: Held, cpu: Registers) -> Self:
        if not cpu["cr0"] & _PAGING:
            return cls(tape, 0, ())
        if cpu["efer"] & _LONG_MODE:
            return cls(tape, cpu["cr3"] & -PAGE)
        if cpu["cr4"] & _WIDE_ENTRIES:
            return cls(tape, cpu["cr3"] & -32, _FOUR_LEVELS[1:])
        return cls(tape, cpu["cr3"] & -PAGE, (22, 12), 4, bool(cpu["cr4"] & _LARGE_PAGES))

    def read(self, address: int, size: int) -> bytes:
        """Up to the end of a page, or nothing if that is not present."""
        physical = self.translate(address)
        size = min(size, PAGE - address % PAGE)
        return b"" if physical is None else self._physical(physical, size)

    def translate(self, address: int) -> int | None:
        table = self.root
        is_canonical = address >> 47 in (0, (1 << 17) - 1)
        if not (is_canonical if self.shifts == _FOUR_LEVELS else address < 1 << 32):
            return None
        for shift in self.shifts:
            at = table + (address >> shift) * self.entry_size % PAGE
            entry = int.from_bytes(self._physical(at, self.entry_size), "little")
            if not entry & _PRESENT:
                return None
            table = entry & _ADDRESS_BITS & -PAGE
            if shift == self.shifts[-1] or (entry & _LARGE and self.has_large_pages):
                return (table & -(1 << shift)) + address % (1 << shift)
        return address

    def _physical(self, address: int, size: int) -> bytes:
        at = self.tape.offset_in_ram(address)
        return b"" if at is None else bytes(self.tape.ram.pages.data.cast("B")[at : at + size])
