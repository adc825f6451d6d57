"""What a recording holds: events, checkpoints or both, as docs/internals/fingerprint.md has them.

This is all that a reader needs to know of the engine that made it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from blake3 import blake3

from ringprint.recording import layout
from ringprint.recording.layout import Lane

PAGE = 4096
ZERO_DIGEST = blake3(bytes(PAGE)).digest()
MAX_CHECKPOINTS, MAX_LOG_BYTES = 1 << 20, 2 << 30
CHECKPOINT_LANES = (Lane.MEMORY, Lane.REGISTERS, Lane.IO)
ENTROPY_BYTES = 32  # all that a command takes from outside, besides its files and the clock

GENERAL = ("rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", *(f"r{n}" for n in range(8, 16)))
_SEGMENTS = ("cs", "ss", "ds", "es", "fs", "gs")
_SYSTEM = ("fs_base", "gs_base", "k_gs_base", "cr0", "cr2", "cr3", "cr4", "cr8", "efer")
_X87 = ("fctrl", "fstat", "ftag", "fiseg", "fioff", "foseg", "fooff", "fop")

# In the order in which QEMU's gdb stub sends them.
_REGISTERS: list[Any] = [
    *((name, "<u8") for name in (*GENERAL, "rip")),
    *((name, "<u4") for name in ("eflags", *_SEGMENTS)),
    *((name, "<u8") for name in _SYSTEM),
    *((f"st{n}", "V10") for n in range(8)),
    *((name, "<u4") for name in _X87),
    *((f"xmm{n}", "V16") for n in range(16)),
    ("mxcsr", "<u4"),
]
CPU_STATE = np.dtype([("instructions", "<u8"), ("halted", "<u8"), *_REGISTERS])
REGISTER_BYTES = np.dtype(_REGISTERS).itemsize


_WHEN_AND_WHERE = (("instructions", "<u8"), ("pc", "<u8"))
_PROTECTED_MODE = 1  # in cr0


@dataclass(frozen=True, eq=False)
class Contents:
    has_events: bool  # each thing that a CPU did, logged as it did it
    has_checkpoints: bool  # the whole machine, hashed from outside now and then
    absent: tuple[Lane, ...] = ()  # the components that it cannot have
    own_types: Mapping[Lane, np.dtype[Any]] = field(default_factory=dict)

    @property
    def has_slices(self) -> bool:
        """Whether its events are those seen from outside: vCPUs taking turns, and system calls."""
        return self.has_events and self.has_checkpoints

    def is_of_checkpoints(self, lane: Lane) -> bool:
        """Whether a component's entries belong to checkpoints, and not to events."""
        return self.has_checkpoints and lane in CHECKPOINT_LANES

    def entry_type(self, lane: Lane, cpus: int) -> np.dtype[Any]:
        return self.own_types[lane] if lane in self.own_types else layout.entry_type(lane, cpus)


EVENTS = Contents(has_events=True, has_checkpoints=False)
CHECKPOINTS = Contents(
    has_events=False,
    has_checkpoints=True,
    absent=(Lane.EVENT, Lane.SYSCALL, Lane.LOCK, Lane.CONTEXT),
    own_types={
        Lane.MEMORY: np.dtype([("event", "<u4"), ("page", "<u4"), ("digest", "V32")]),
        Lane.REGISTERS: CPU_STATE,
        Lane.SCHEDULE: np.dtype([("instructions", "<u8")]),
    },
)
SLICES = Contents(
    has_events=True,
    has_checkpoints=True,
    absent=(Lane.LOCK,),
    own_types={
        **CHECKPOINTS.own_types,
        Lane.CONTEXT: np.dtype(
            [("event", "<u4"), ("previous_cpu", "<u2"), ("why", "<u2"), *_WHEN_AND_WHERE]
        ),
        Lane.SYSCALL: np.dtype(
            [
                *(("event", "<u4"), ("call", "<u4"), *_WHEN_AND_WHERE),
                *(("arguments", "<u8", (6,)), ("thread_pointer", "<u8")),
            ]
        ),
    },
)


def number(register: Any) -> int:
    """A register's value, however wide it is."""
    return int.from_bytes(register.tobytes(), "little")


def program_counter(state: Any) -> int:
    """As a linear address, given that only real mode has a code segment with a base."""
    base = 0 if state["cr0"] & _PROTECTED_MODE else int(state["cs"]) << 4
    return base + int(state["rip"])
