"""Listens to a running guest, and hands on its streams until it ends."""

import ctypes
import time
from collections.abc import Callable
from dataclasses import dataclass

from ringprint.context import Context
from ringprint.errors import BadInput, NoAnswer
from ringprint.layout import Lane, entry_size
from ringprint.machine.structs import End, Message, MessageKind, Part
from ringprint.machine.transports import Transport, Wire

# Takes a CPU, a lane, and the next whole entries of that stream.
Sink = Callable[[int, Lane, bytes], None]

# Takes the value and the payload of a kernel's report.
Listener = Callable[[int, bytes], None]

# The guest enforces the timeout. This only stops a kernel that fails to, such as a stranger's.
_PATIENCE, _GRACE_S = 100, 600
_KINDS = frozenset(MessageKind)


@dataclass(frozen=True)
class Ending:
    guest_seconds: float
    stalled: bool
    perturbed: bool
    state: bytes | None  # as the guest hashed it
    console_size: int = 0
    console: bytes = b""  # the start of what left through the device


class NoSafepoint(NoAnswer):
    def __init__(self, cpu: int, pc: int) -> None:
        super().__init__(
            f"CPU {cpu} ran for seconds without reaching a safepoint, so the run cannot be stopped "
            "at a point that would replay. A loop written in inline assembly has no safepoint: "
            "write the loop in C."
        )
        self.cpu = cpu
        self.pc = pc


def drain(
    wire: Wire,
    transport: Transport,
    context: Context,
    sink: Sink,
    listener: Listener | None,
    *,
    has_deadline: bool = True,
) -> Ending:
    patience_s = context.timeout_ms / 1000 * _PATIENCE + _GRACE_S
    deadline = time.monotonic() + patience_s
    while time.monotonic() < deadline or not has_deadline:
        message = Message.from_buffer_copy(wire.receive(ctypes.sizeof(Message)))
        payload = wire.receive(message.size) if message.kind in _KINDS else b""
        match message.kind:
            case MessageKind.PART if message.cpu < context.cpus:
                lanes = _copy_part(transport, message.value, context)
                wire.send(bytes([message.cpu]))
                for lane, data in lanes.items():
                    sink(message.cpu, lane, data)
            case MessageKind.ALIVE:
                pass
            case MessageKind.REPORT if listener:
                listener(message.value, payload)
                deadline = time.monotonic() + patience_s  # a search is many runs
            case MessageKind.END if message.size == ctypes.sizeof(End):
                end = End.from_buffer_copy(payload)
                state = bytes(end.state) if context.guest_hash else None
                return Ending(end.elapsed_ns / 1e9, bool(end.stalled), bool(end.perturbed), state)
            case MessageKind.LIMIT:
                raise BadInput(f"Past a limit: {payload.decode(errors='replace')}.")
            case MessageKind.STUCK:
                raise NoSafepoint(message.cpu, message.value)
            case MessageKind.PANIC:
                raise NoAnswer(f"The guest kernel panicked: {payload.decode(errors='replace')}.")
            case _:
                advice = " Leave the second serial port to the recorder." if context.image else ""
                raise NoAnswer(
                    f"The guest sent a message that makes no sense: {bytes(message)!r}.{advice}"
                )
    raise NoAnswer("The guest ran on far past its timeout.")


def _copy_part(transport: Transport, address: int, context: Context) -> dict[Lane, bytes]:
    start = b""

    def copy(offset: int, size: int, unit: int = 1) -> bytes:
        if offset + size > context.ring // 2 or size % unit:
            raise NoAnswer("The guest described a part of its ring that cannot be.")
        if offset + size <= len(start):
            return start[offset : offset + size]
        data = transport.copy(address + offset, size)
        if len(data) != size:
            raise NoAnswer("A part of the guest's ring could not be copied whole.")
        return data

    # A part that is nearly empty has all its lanes at the start.
    start = copy(0, context.ring // 32 if transport.reads_ahead else ctypes.sizeof(Part))
    part = Part.from_buffer_copy(start)
    return {
        lane: copy(part.offset[lane], part.used[lane], entry_size(lane, context.cpus))
        for lane in Lane
        if part.used[lane]
    }
