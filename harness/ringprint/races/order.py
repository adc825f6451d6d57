"""Happens-before: a vector clock for each thread, and what synchronisation does to it."""

from collections.abc import Collection
from dataclasses import dataclass, field

from ringprint.build.accesses import Hook
from ringprint.recording.layout import Sync

Clock = dict[int, int]  # by thread, the latest of its times that came before

PAGE_SHIFT = 12
INTERNAL, _ORDERING = 32, 64  # of enum rp_sync_flags
_READ, _WRITE = int(Hook.READ), int(Hook.WRITE)
_ACQUIRE, _RELEASE = int(Hook.ACQUIRE), int(Hook.RELEASE)


def merge(into: Clock, other: Clock) -> None:
    for thread, time in other.items():
        if into.get(thread, 0) < time:
            into[thread] = time


def pages_within(pages: Collection[int], start: int, end: int) -> list[int]:
    """Those of the page numbers that a range of addresses touches."""
    touched = range(start >> PAGE_SHIFT, (end - 1 >> PAGE_SHIFT) + 1)
    fewer, more = sorted((pages, touched), key=len)
    return [page for page in fewer if page in more]


class Thread:
    def __init__(self, id: int) -> None:
        self.id = id
        self.clock: Clock = {id: 1}
        self.at_fence: Clock = {}  # its clock at its latest release fence
        self.loaded: Clock = {}  # what its relaxed loads leave for an acquire fence
        self.meeting = _Meeting()  # at the barrier where it waits
        # The locks of libc's own that it holds, and whether each orders the program's accesses.
        self.held: list[tuple[int, bool]] = []
        self.libc_locks: frozenset[int] = frozenset()

    def release(self, into: Clock) -> None:
        merge(into, self.clock)
        self.clock[self.id] += 1


@dataclass
class _Meeting:
    """The threads that reached a barrier before the first of them left it."""

    clock: Clock = field(default_factory=dict)
    arrivals: int = 0


@dataclass
class _Object:
    """A lock, semaphore, barrier or atomic variable."""

    clock: Clock = field(default_factory=dict)
    readers_clock: Clock = field(default_factory=dict)
    readers: list[int] = field(default_factory=list)
    heads: dict[int, Clock] = field(default_factory=dict)  # of release sequences, by thread
    size: int = 0
    meeting: _Meeting = field(default_factory=_Meeting)


class Order:
    def __init__(self) -> None:
        self._threads: dict[int, Thread] = {}
        self._pages: dict[int, dict[int, _Object]] = {}

    def thread(self, id: int) -> Thread:
        if id not in self._threads:
            self._threads[id] = Thread(id)
        return self._threads[id]

    def forget(self, start: int, end: int) -> None:
        """Memory that is used anew holds none of its earlier objects."""
        for page in pages_within(self._pages, start, end):
            objects = self._pages[page]
            for address in [address for address in objects if start <= address < end]:
                del objects[address]

    def call(self, thread: Thread, operation: int, address: int, value: int, flags: int) -> None:
        """What an operation releases."""
        match operation:
            case Sync.UNLOCK if flags & INTERNAL:
                self._unlock_in_libc(thread, address)
            case Sync.UNLOCK if thread.id in (lock := self._object(address)).readers:
                lock.readers.remove(thread.id)
                thread.release(lock.readers_clock)
            case Sync.UNLOCK | Sync.SEM_POST:
                thread.release(self._object(address).clock)
            case Sync.WAIT:
                thread.release(self._object(value).clock)
            case Sync.START:
                thread.release(self.thread(address).clock)
            case Sync.INIT:
                self._pages.setdefault(address >> PAGE_SHIFT, {})[address] = _Object(size=value)
            case Sync.BARRIER:
                barrier = self._object(address)
                thread.meeting = barrier.meeting
                thread.meeting.arrivals += 1
                merge(barrier.clock, thread.clock)
                thread.release(thread.meeting.clock)

    def finish(self, thread: Thread, operation: int, address: int, value: int, flags: int) -> None:
        """What an operation acquires, once it has succeeded."""
        match operation:
            case Sync.LOCK if flags & INTERNAL:
                thread.held.append((address, bool(flags & _ORDERING)))
                thread.libc_locks |= {address}
                if flags & _ORDERING:
                    merge(thread.clock, self._object(address).clock)
            case Sync.LOCK:
                lock = self._object(address)
                merge(thread.clock, lock.clock)
                merge(thread.clock, lock.readers_clock)
            case Sync.READ_LOCK:
                lock = self._object(address)
                lock.readers.append(thread.id)
                merge(thread.clock, lock.clock)
            case Sync.SEM_WAIT:
                merge(thread.clock, self._object(address).clock)
            case Sync.WAIT:
                merge(thread.clock, self._object(value).clock)
            case Sync.JOIN if address in self._threads:
                merge(thread.clock, self._threads.pop(address).clock)
            case Sync.THREAD_EXIT:  # it returns only to the last thread, which then runs `exit`
                for ended in self._threads.values():
                    merge(thread.clock, ended.clock)
            case Sync.BARRIER:
                self._leave_barrier(thread, self._object(address))

    def load(self, thread: Thread, address: int, hook: int) -> None:
        merge(thread.clock if hook & _ACQUIRE else thread.loaded, self._object(address).clock)

    def store(self, thread: Thread, address: int, hook: int) -> None:
        """As in C11, a release sequence goes on through updates and its own thread's stores."""
        variable = self._object(address)
        head = variable.heads.setdefault(thread.id, {})
        if hook & _RELEASE:
            thread.release(head)
        else:
            merge(head, thread.at_fence)
        if hook & _READ:
            merge(variable.clock, head)
        else:
            variable.heads = {thread.id: head}
            variable.clock = dict(head)

    def fence(self, thread: Thread, hook: int) -> None:
        if hook & _ACQUIRE:
            merge(thread.clock, thread.loaded)
        if hook & _RELEASE:
            thread.release(thread.at_fence)

    def _object(self, address: int) -> _Object:
        objects = self._pages.setdefault(address >> PAGE_SHIFT, {})
        if address not in objects:
            objects[address] = _Object()
        return objects[address]

    def _unlock_in_libc(self, thread: Thread, address: int) -> None:
        if held := [entry for entry in thread.held if entry[0] == address]:
            thread.held.remove(held[-1])
            thread.libc_locks = frozenset(lock for lock, _ in thread.held)
            if held[-1][1]:
                thread.release(self._object(address).clock)

    @staticmethod
    def _leave_barrier(thread: Thread, barrier: _Object) -> None:
        if barrier.meeting is thread.meeting:
            barrier.meeting = _Meeting()
        # With more threads than places, the trace does not say which of them met.
        if thread.meeting.arrivals != barrier.size:
            barrier.size = 0
        merge(thread.clock, thread.meeting.clock if barrier.size else barrier.clock)
