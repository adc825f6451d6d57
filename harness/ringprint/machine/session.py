"""One boot, from QEMU's start to its end."""

import dataclasses
import socket
from collections.abc import Callable, Iterable
from pathlib import Path

from ringprint.machine.boot import Boot, command_line, option_value
from ringprint.machine.drain import Ending, Listener, Sink, drain
from ringprint.machine.process import QemuProcess
from ringprint.machine.qemu import find_qemu
from ringprint.machine.transports import Qmp, Serial, Shared, Transport, Wire

_CONSOLE_SAMPLE = 64 << 10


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
        if boot.replay is None:
            command += ["-chardev", f"file,id=console,path={option_value(console.path)}"]
        if debugger:
            stub, options = process.chardev("gdb")
            command += [*options, "-gdb", "chardev:gdb", "-S"]
            wire.wait_for_ever()
            debugger(stub)
        process.start([*command, *wire.options, *transport.options])
        if isinstance(transport, Qmp):
            transport.connect()
        ending = drain(wire, transport, boot.context, sink, listener, has_deadline=not debugger)
        return dataclasses.replace(
            ending, console_size=console.size, console=console.read(_CONSOLE_SAMPLE)
        )


def _transport(process: QemuProcess, wire: Wire, boot: Boot) -> Transport:
    if boot.context.transport == "serial":
        return Serial(wire)
    if boot.context.transport == "qmp":
        return Qmp(process)
    return Shared(process, boot.context.memory)


def export_boot(boot: Boot, folder: Path) -> list[str]:
    """Writes a boot's files, and returns a command line that runs it with no harness.

    The program's output appears on standard output. Nobody drains the rings, so the guest stops
    when half of one is full, and QEMU stays until it is interrupted.
    """

    def store(name: str, chunks: Iterable[bytes]) -> str:
        with (folder / name).open("wb") as file:
            file.writelines(chunks)
        return str((folder / name).absolute())

    folder.mkdir(parents=True, exist_ok=True)
    store("program.elf", [boot.program])
    command = command_line(find_qemu(), boot, store)
    return [*command, "-chardev", "null,id=wire", "-chardev", "stdio,id=console"]
