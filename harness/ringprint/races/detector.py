"""Reads the trace that guest/calls/trace.h defines, and finds the races in it."""

import struct

from ringprint.base.errors import NoAnswer
from ringprint.build.accesses import Hook
from ringprint.elf.symbols import Names
from ringprint.races.order import INTERNAL, Order
from ringprint.races.report import STACK_SIZE, Report
from ringprint.races.shadow import Access, Shadow
from ringprint.recording.layout import Sync

_ENTRY = struct.Struct("<QQIBBH")
_ACCESS, _THREAD, _FRAME, _OWNER, _CALL, _RETURN, _ALLOCATE, _FREE = range(8)
_READ, _WRITE, _ATOMIC, _FENCE = map(int, (Hook.READ, Hook.WRITE, Hook.ATOMIC, Hook.FENCE))
_MOST_ACCESS, _MOST_BLOCK = (1 << 24) - 1, 1 << 36  # what a hook can say, and all of memory
_ON_OBJECTS = {int(each): each for each in Sync if Sync.INIT <= each <= Sync.BARRIER}


class Detector:
    def __init__(self, names: Names) -> None:
        self.report = Report(names)
        self.accesses = 0
        self.threads = 0
        self._order = Order()
        self._shadow = Shadow(self.report.add)
        self._thread = self._order.thread(0)
        self._owner: tuple[int, int] | None = None
        self._data_start = names.marks["__rp_data_start"]  # below it: constants and libc's data
        self._libc_bss = range(names.marks["__rp_data_end"], names.marks["__rp_bss_start"])

    def feed(self, trace: bytes) -> None:
        if len(trace) % _ENTRY.size:
            raise NoAnswer("The guest sent part of an entry of its trace.")
        for address, value, stack, kind, bits, operation in _ENTRY.iter_unpack(trace):
            if kind == _ACCESS and value <= _MOST_ACCESS:
                self._access(address, value, stack, bits)
            elif kind == _CALL:
                if operation in _ON_OBJECTS and not bits & INTERNAL:
                    self._use(_ON_OBJECTS[operation], address, value, stack - 1 if stack else None)
                self._order.call(self._thread, operation, address, value, bits)
            elif kind == _RETURN:
                self._order.finish(self._thread, operation, address, value, bits)
            elif kind == _THREAD:
                self._thread = self._order.thread(value)
                if address:
                    self.threads += 1
                    self._begin_region(address - STACK_SIZE, address, None)
            elif kind == _FRAME:
                self.report.pcs[stack].append(address)
            elif kind == _OWNER:
                self._owner = address, value
            elif kind == _ALLOCATE and value <= _MOST_BLOCK:
                self._begin_region(address, address + value, stack)
            elif kind == _FREE:
                self._free(address, stack)
            else:
                raise NoAnswer("The guest sent a trace that makes no sense.")

    def _access(self, address: int, size: int, stack: int, hook: int) -> None:
        thread, owner, self._owner = self._thread, self._owner, None
        if hook & _FENCE:
            self._order.fence(thread, hook)
            return
        if self._is_libc_data(address):
            return
        self.accesses += 1
        write, atomic = hook & _WRITE != 0, hook & _ATOMIC != 0
        if atomic and hook & _READ:
            self._order.load(thread, address, hook)
        id, clock = thread.id, thread.clock
        access = Access(id, clock[id], stack, write, atomic, thread.libc_locks, owner)
        self._shadow.access(address, size, access, clock)
        if atomic and write:
            self._order.store(thread, address, hook)

    def _use(self, operation: Sync, address: int, value: int, stack: int | None) -> None:
        """Using a lock or its kin reads its first byte atomically; init and destroy write it.

        This comes before what the call acquires or releases. So a lock has to be initialised
        before it is asked for, and whoever takes it after its last release may destroy it.
        """
        id, clock, owner, self._owner = self._thread.id, self._thread.clock, self._owner, None
        write = operation in (Sync.INIT, Sync.DESTROY)
        access = Access(
            id, clock[id], stack, write, not write, frozenset(), owner, False, operation
        )
        for object in (address, value) if operation == Sync.WAIT else (address,):
            if not self._is_libc_data(object):
                self.accesses += 1
                self._shadow.access(object, 1, access, clock)

    def _is_libc_data(self, address: int) -> bool:
        return address < self._data_start or address in self._libc_bss

    def _begin_region(self, start: int, end: int, stack: int | None) -> None:
        self._shadow.forget(start, end)
        self._order.forget(start, end)
        self.report.note_region(start, end, self._thread.id, stack)

    def _free(self, start: int, stack: int) -> None:
        if end := self.report.end_of(start):
            id, clock = self._thread.id, self._thread.clock
            access = Access(id, clock[id], stack, True, False, frozenset(), None, frees=True)
            self._shadow.free(start, end, access, clock)
