"""Where a recording's kernel keeps what the debugger needs, as guest/kernel/debug.c says."""

import io
import struct
from contextlib import suppress
from typing import NamedTuple, Self

from elftools.elf.elffile import ELFFile

from ringprint.errors import BadInput
from ringprint.recording import Recording
from ringprint.symbols import Symbols

REGISTERS = 17  # in gdb's order: rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp, r8 to r15, rip
_MOST_BYTES = 1 << 14  # of a thread or a frame


class Layout(NamedTuple):
    # Addresses.
    paused_thread: int
    aimed_cpu: int
    aimed_event: int
    first_event_count: int
    threads: int
    thread_slots: int
    data_end: int
    tls_size: int
    # Sizes and offsets.
    cpu_size: int
    thread_size: int
    id: int
    state: int
    frame: int
    block: int
    frame_size: int
    registers: tuple[int, ...]

    @classmethod
    def of(cls, recording: Recording) -> Self:
        words = struct.Struct(f"<{len(cls._fields) - 1 + REGISTERS}Q")
        with suppress(Exception):  # the file may be a stranger's
            elf = ELFFile(io.BytesIO(recording.kernel))
            offset = next(
                elf.address_offsets(Symbols(recording.kernel).address("debug_layout") or 0)
            )
            values = words.unpack_from(recording.kernel, offset)
            layout = cls._make([*values[:-REGISTERS], values[-REGISTERS:]])
            if max(layout.thread_size, layout.frame_size) <= _MOST_BYTES:
                return layout
        raise BadInput(f"The kernel in {recording.path} cannot be debugged. Record it again.")
