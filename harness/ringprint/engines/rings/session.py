"""One boot, from QEMU's start to its end, handing on the guest's streams as they arrive."""

import ctypes
import dataclasses
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.files import write_output
from ringprint.base.halt import Halt
from ringprint.elf.symbols import Symbols
from ringprint.engines.interface import Boot
from ringprint.engines.rings.boot import NO_FILES, Files, command_line
from ringprint.engines.rings.protocol import End, Message, MessageKind, Part
from ringprint.engines.rings.transports import OutOfTime, Qmp, Serial, Shared, Transport, Wire
from ringprint.qemu.find import find_qemu
from ringprint.qemu.process import QemuProcess, SharedFile, option_value
from ringprint.recording.context import Context
from ringprint.recording.layout import Lane, entry_size

_CONSOLE_SAMPLE = 64 << 10
_LAST_WORDS = 1000

# Takes a CPU, a lane, and the next whole entries of that stream.
Sink = Callable[[int, Lane, bytes], None]

# Takes the value and the payload of a kernel's report.
Listener = Callable[[int, bytes], None]

# The guest enforces the timeout. This only stops a kernel that fails to, such as a stranger's.
_PATIENCE, _GRACE_S = 100, 600
_KINDS = frozenset(MessageKind)
_OVERWRITTEN = "Check that its kernel does not write over the recorder's memory."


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
            f"CPU {cpu} ran for seconds without reaching a safepoint, which is a place where a "
            "replay can stop it again. A loop in assembly that the build warns of has none: write "
            "it with plain instructions, or in C."
        )
        self.cpu = cpu
        self.pc = pc


def run_guest(
    boot: Boot,
    sink: Sink,
    listener: Listener | None = None,
    *,
    files: Files = NO_FILES,
    debugger: Callable[[socket.socket], None] | None = None,
    halt: Halt | None = None,
) -> Ending:
    """`debugger` is handed QEMU's gdb stub. The guest then starts paused, and has no deadline."""
    qemu = find_qemu()
    with QemuProcess() as process:
        wire = Wire(process)
        transport = _transport(process, wire, boot)
        console = process.file()
        command = command_line(qemu, boot, lambda _, chunks: process.file(chunks).path, files)
        if boot.replay is None or boot.context.image:
            command += ["-chardev", f"file,id=console,path={option_value(console.path)}"]
        if debugger:
            stub, options = process.chardev("gdb")
            command += [*options, "-gdb", "chardev:gdb", "-S"]
            wire.wait_for_ever()
            debugger(stub)
        process.start([*command, *wire.options, *transport.options])
        if isinstance(transport, Qmp):
            transport.connect()
        supervision = _supervised(boot, wire, console) if boot.context.image else nullcontext()
        with supervision, _placed(boot), (halt or Halt()).waking(wire.hang_up):
            ending = drain(wire, transport, boot.context, sink, listener, has_deadline=not debugger)
        return dataclasses.replace(
            ending, console_size=console.size, console=console.read(_CONSOLE_SAMPLE)
        )


@contextmanager
def _placed(boot: Boot) -> Iterator[None]:
    try:
        yield
    except NoSafepoint as error:
        file, line = Symbols(boot.program or boot.image.get("symbols", boot.kernel)).place(error.pc)
        raise NoAnswer(f"{file}:{line}: {error}" if file else str(error)) from None


@contextmanager
def _supervised(boot: Boot, wire: Wire, console: SharedFile) -> Iterator[None]:
    """Keeps the time for another kernel, and adds its last words to a failure."""
    timeout_s = boot.context.timeout_ms / 1000
    if boot.replay:
        wire.allow_silence(timeout_s)
    else:
        wire.listen_until(time.monotonic() + timeout_s)
    try:
        yield
    except NoAnswer as error:
        message = _overdue(wire, timeout_s) if isinstance(error, OutOfTime) else str(error)
        if words := console.read(_LAST_WORDS, max(0, console.size - _LAST_WORDS)).strip():
            message += f"\nIts first serial port's output ends:\n{words.decode(errors='replace')}"
        raise NoAnswer(message) from None


def _overdue(wire: Wire, timeout_s: float) -> str:
    if wire.has_spoken:
        return (
            f"The kernel did not reach its end within {timeout_s:g} s. All its CPUs but one have "
            "to call rp_park, and that one rp_finish. If it needs longer, raise --timeout."
        )
    return (
        f"The kernel's recorder said nothing in {timeout_s:g} s. The kernel has to boot as far "
        "as rp_configure, and call it. If it needs longer, raise --timeout."
    )


def _transport(process: QemuProcess, wire: Wire, boot: Boot) -> Transport:
    if boot.context.transport == "serial":
        return Serial(wire)
    if boot.context.transport == "qmp":
        return Qmp(process)
    return Shared(process, boot.context.memory)


def export_boot(boot: Boot, folder: Path) -> tuple[list[Path], list[str]]:
    """Writes a boot's files. Returns them, and a command line that runs it with no harness.

    The program's output appears on standard output. Nobody drains the rings, so the guest stops
    when half of one is full, and QEMU stays until it is interrupted.
    """
    written, whole = [], folder.absolute()
    # Multiboot ends a path at a space, and QEMU ends a module's at a comma.
    starts_inside = boot.context.image and {" ", ","} & set(str(whole))

    def store(name: str, chunks: Iterable[bytes]) -> str:
        written.append(folder / name)
        write_output(folder / name, b"".join(chunks))
        return name if starts_inside else str(whole / name)

    if boot.program:
        store("program.elf", [boot.program])
    command = command_line(find_qemu(), boot, store)
    if starts_inside:
        command = ["env", "-C", str(whole), *command]
    return written, [*command, "-chardev", "null,id=wire", "-chardev", "stdio,id=console"]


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
        payload = wire.receive(payload_size(message))
        match message.kind:
            case MessageKind.PART if message.cpu < context.cpus:
                lanes = copy_part(transport, message.value, context)
                wire.send(bytes([message.cpu]))
                for lane, data in lanes.items():
                    sink(message.cpu, lane, data)
            case MessageKind.ALIVE:
                pass
            case MessageKind.REPORT if listener:
                listener(message.value, payload)
                deadline = time.monotonic() + patience_s  # a search is many runs
            case _:
                return ending_in(message, payload, context)
    raise NoAnswer(
        "The guest ran on far past its timeout, which its kernel has to enforce. "
        "If the host was suspended, run it again."
    )


def payload_size(message: Message) -> int:
    return int(message.size) if message.kind in _KINDS else 0


def ending_in(message: Message, payload: bytes, context: Context) -> Ending:
    """Of a guest's last message. Raises if that tells of anything but a run's proper end."""
    match message.kind:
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


def copy_part(transport: Transport, address: int, context: Context) -> dict[Lane, bytes]:
    start = b""

    def copy(offset: int, size: int, unit: int = 1) -> bytes:
        if offset + size > context.ring // 2 or size % unit:
            raise NoAnswer(
                f"The guest announced events that do not fit in its ring. {_OVERWRITTEN}"
            )
        if offset + size <= len(start):
            return start[offset : offset + size]
        data = transport.copy(address + offset, size)
        if len(data) != size:
            raise NoAnswer(
                f"The guest announced events that lie outside its memory. {_OVERWRITTEN}"
            )
        return data

    # A part that is nearly empty has all its lanes at the start.
    start = copy(0, context.ring // 32 if transport.reads_ahead else ctypes.sizeof(Part))
    part = Part.from_buffer_copy(start)
    return {
        lane: copy(part.offset[lane], part.used[lane], entry_size(lane, context.cpus))
        for lane in Lane
        if part.used[lane]
    }
