"""One boot, from QEMU's start to its end."""

import dataclasses
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from ringprint.errors import NoAnswer
from ringprint.machine.boot import Boot, command_line, option_value
from ringprint.machine.drain import Ending, Listener, NoSafepoint, Sink, drain
from ringprint.machine.process import QemuProcess, SharedFile
from ringprint.machine.qemu import find_qemu
from ringprint.machine.transports import OutOfTime, Qmp, Serial, Shared, Transport, Wire
from ringprint.symbols import Symbols

_CONSOLE_SAMPLE = 64 << 10
_LAST_WORDS = 1000


def run_guest(
    boot: Boot,
    sink: Sink,
    listener: Listener | None = None,
    *,
    debugger: Callable[[socket.socket], None] | None = None,
) -> Ending:
    """`debugger` is handed QEMU's gdb stub. The guest then starts paused, and has no deadline."""
    qemu = find_qemu()
    with QemuProcess() as process:
        wire = Wire(process)
        transport = _transport(process, wire, boot)
        console = process.file()
        command = command_line(qemu, boot, lambda _, chunks: process.file(chunks).path)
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
        with supervision, _placed(boot):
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
            message += f"\nThe last on its first serial port:\n{words.decode(errors='replace')}"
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
    written = []

    def store(name: str, chunks: Iterable[bytes]) -> str:
        written.append(folder / name)
        with (folder / name).open("wb") as file:
            file.writelines(chunks)
        return str((folder / name).absolute())

    folder.mkdir(parents=True, exist_ok=True)
    if boot.program:
        store("program.elf", [boot.program])
    command = command_line(find_qemu(), boot, store)
    return written, [*command, "-chardev", "null,id=wire", "-chardev", "stdio,id=console"]
