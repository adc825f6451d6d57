"""The guest's layouts and numbers, which a test holds against the kernel's DWARF."""

from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ringprint.base.guest import PROGRAM_BASE as PROGRAM_BASE

Entries: TypeAlias = NDArray[Any]  # of one lane's dtype

BLOCK_ENTRIES = 1024  # under one leaf of a stream's tree
NONE = 0xFFFFFFFF  # no thread, or no CPU
STDOUT, STDERR, ENTROPY_CHANNEL = 1, 2, 0xFFFF
FILES_CHANNEL = 0xFFFD  # what a program that was started directly leaves
# The further channels of an interleaved run: a command's kernel's messages, its launcher's report
# of how it ended, and why the machine was stopped.
CONSOLE, REPORT, STOPPED = 3, 4, 5
LINUX_CALLS = 0x1000  # a program's call of Linux's has this number plus Linux's
TEXT_OFFSET = 16  # where the text starts in a Syscall.TEXT entry


class Named(IntEnum):
    """A number of the guest's, with the name that users see."""

    @property
    def label(self) -> str:
        return self.name.lower()

    @classmethod
    def label_of(cls, number: int) -> str:
        """The label, or the digits of a number that has none."""
        try:
            return cls(number).label
        except ValueError:
            return str(number)


class Lane(Named):
    EVENT = 0
    SYSCALL = 1
    LOCK = 2
    CONTEXT = 3
    MEMORY = 4
    REGISTERS = 5
    IO = 6
    SCHEDULE = 7
    INPUT = 8


COMPONENTS = tuple(Lane)[: Lane.SCHEDULE]
FED = (Lane.SCHEDULE, Lane.INPUT)  # what a replay is given
KINDS = (Lane.SYSCALL, Lane.LOCK, Lane.CONTEXT)
DENSE = (Lane.EVENT, Lane.REGISTERS)  # entry n belongs to event n; the others name their event


class Syscall(Named):
    EXIT = 1
    ABORT = 2
    WRITE = 3
    READ = 4
    OPEN = 5
    CLOSE = 6
    SEEK = 7
    CLOCK = 8
    ENTROPY = 9
    SPAWN = 10
    SLEEP = 11
    YIELD = 12
    GETPID = 13
    CPUS = 14
    GROW = 15
    START = 16
    OUTCOME = 17
    TEXT = 18
    SIGNAL = 0x80
    CANCELLING = 0x81
    ALLOCATE = 0x82
    RESIZE = 0x83
    FREE = 0x84
    BLOCK_SIZE = 0x85


class Detail(Named):
    """What a Syscall.TEXT entry with no text adds to its call."""

    ARGUMENTS = 1
    REQUEST = 2
    ACT = 3


class Deed(Named):
    """What a thread did in a check's finding, unless it was an operation of `Sync`."""

    NONE = 0
    READ = 1
    WRITE = 2
    ATOMIC_READ = 3
    ATOMIC_WRITE = 4
    ALLOCATE = 5
    FREE = 6
    MEASURE = 7
    AWAIT = 8
    WAIT_WITH = 9


class Sync(Named):
    INIT = 0x40
    DESTROY = 0x41
    LOCK = 0x42
    READ_LOCK = 0x43
    UNLOCK = 0x44
    WAIT = 0x45
    SIGNAL = 0x46
    BROADCAST = 0x47
    SEM_WAIT = 0x48
    SEM_POST = 0x49
    SEM_VALUE = 0x4A
    BARRIER = 0x4B
    START = 0x4C
    JOIN = 0x4D
    DETACH = 0x4E
    THREAD_EXIT = 0x4F
    WOKEN = 0x50
    STUCK = 0x51


class OutcomeKind(Named):
    EXIT = 0
    ASSERT = 1
    FAULT = 2
    DEADLOCK = 3
    TIMEOUT = 4
    RACE = 5
    HEAP = 6
    MISUSE = 7


# In place of a timeout's address: the run was ended early, as certain to reach its step limit.
ENDLESS_SPIN = 1


class Cause(Named):
    NONE = 0
    ABORT = 1
    NULL_POINTER = 2
    BAD_ADDRESS = 3
    STACK_OVERFLOW = 4
    KERNEL_MEMORY = 5
    READ_ONLY = 6
    DIVISION = 7
    INSTRUCTION = 8
    STEP_LIMIT = 9
    MISSING_FUNCTION = 10
    MISSING_CALL = 11
    SIGNAL = 12
    DATA_RACE = 13
    USE_AFTER_FREE = 14
    DOUBLE_FREE = 15
    INVALID_FREE = 16
    OVERFLOW = 17
    DEAD_STACK = 18
    NOT_HELD = 19
    USE_AFTER_DESTROY = 20
    DESTROY_IN_USE = 21
    FREE_IN_USE = 22
    INIT_IN_USE = 23
    NOT_JOINABLE = 24


class Reason(Named):
    DISPATCH = 0
    PREEMPT = 1
    YIELD = 2
    BLOCK = 3
    SLEEP = 4
    EXIT = 5


class Ruling(Named):
    """The low byte of a syscall entry's `decision`. Above it is the guard that decided, from 1."""

    NONE = 0
    ALLOWED = 1
    NO_GRANT = 2
    UNTRUSTED_ISSUER = 3
    BAD_SIGNATURE = 4
    NOT_YET_VALID = 5
    EXPIRED = 6
    WRONG_THREAD = 7
    OUT_OF_SCOPE = 8
    TOO_LARGE = 9
    OUTSIDE_ROOTS = 10
    GUARD_FAILED = 11
    BUDGET_SPENT = 12

    @property
    def reason(self) -> str:
        return _RULING_REASONS[self]


GUARD_SHIFT = 8
_RULING_REASONS = {
    Ruling.NONE: "there is no policy",
    Ruling.ALLOWED: "allowed",
    Ruling.NO_GRANT: "the policy has no grant",
    Ruling.UNTRUSTED_ISSUER: "capability has an untrusted issuer",
    Ruling.BAD_SIGNATURE: "capability has a bad signature",
    Ruling.NOT_YET_VALID: "capability is not yet valid",
    Ruling.EXPIRED: "capability has expired",
    Ruling.WRONG_THREAD: "capability is for another thread",
    Ruling.OUT_OF_SCOPE: "request is out of the capability's scope",
    Ruling.TOO_LARGE: "request is for more bytes than max-bytes allows",
    Ruling.OUTSIDE_ROOTS: "path is outside path-roots",
    Ruling.GUARD_FAILED: "guard failed: the request names no valid path",
    Ruling.BUDGET_SPENT: "capability's budget is spent",
}


def decision_text(decision: int) -> str:
    """A syscall entry's `decision`, in words."""
    number = decision % (1 << GUARD_SHIFT)
    if number not in _RULING_REASONS:
        return f"decision {decision}"
    return ("denied: " if number > Ruling.ALLOWED else "") + Ruling(number).reason


REGISTERS = ("pc", "sp", "rbx", "rbp", "r12", "r13", "r14", "r15")

_FIELDS: dict[Lane, list[Any]] = {
    Lane.EVENT: [("kind", "<u2"), ("cpu", "<u2"), ("id", "<u4"), ("lamport", "<u4")],
    Lane.SYSCALL: [
        ("event", "<u4"),
        ("thread", "<u4"),
        ("number", "<u4"),
        ("decision", "<u4"),
        ("arguments", "<u8", (3,)),
        ("result", "<i8"),
        ("clock", "<u8"),
        ("grant", "<u8"),
    ],
    Lane.LOCK: [
        ("event", "<u4"),
        ("thread", "<u4"),
        ("address", "<u8"),
        ("operation", "<u2"),
        ("result", "<i2"),
        ("other", "<u4"),
    ],
    Lane.CONTEXT: [("event", "<u4"), ("previous", "<u4"), ("next", "<u4"), ("reason", "<u4")],
    Lane.MEMORY: [("event", "<u4"), ("word", "<u4"), ("value", "<u8")],
    Lane.REGISTERS: [(name, "<u8") for name in REGISTERS],
    Lane.IO: [("event", "<u4"), ("channel", "<u2"), ("size", "<u2"), ("data", "u1", (56,))],
    Lane.SCHEDULE: [("steps", "<u4"), ("what", "<u4")],
    Lane.INPUT: [("byte", "u1")],
}


@cache
def entry_type(lane: Lane, cpus: int) -> np.dtype[Any]:
    """The layout of one entry. An event's vector is padded to an odd length."""
    vector = [("vector", "<u4", (cpus | 1,))] if lane == Lane.EVENT else []
    return np.dtype(_FIELDS[lane] + vector)


def entry_size(lane: Lane, cpus: int) -> int:
    return entry_type(lane, cpus).itemsize


def acquisitions(locks: Entries) -> NDArray[np.bool_]:
    """Which lock entries took one of the program's locks."""
    operation = locks["operation"]
    taking = (operation == int(Sync.LOCK)) | (operation == int(Sync.READ_LOCK))
    return np.asarray(taking & (locks["result"] == 0))


def releases(locks: Entries) -> NDArray[np.bool_]:
    """Which lock entries gave one back."""
    return np.asarray((locks["operation"] == int(Sync.UNLOCK)) & (locks["result"] == 0))


class Window(NamedTuple):
    """A stretch of a traced replay in which one hook is to give stacks. See guest/calls/trace.h."""

    number: int
    pc: int
