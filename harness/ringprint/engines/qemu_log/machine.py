"""One QEMU that records or replays an image, and that can be stopped, stepped and inspected."""

import re
import select
import struct
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np

from ringprint.base.errors import NoAnswer
from ringprint.base.scratch import scratch_folder
from ringprint.elf.kernels import Multiboot, multiboot_of
from ringprint.engines.tape import Point, PointKind
from ringprint.engines.whole_machine.boot_files import kernel_options, write_inputs
from ringprint.engines.whole_machine.ram import Ram
from ringprint.qemu.find import Qemu
from ringprint.qemu.gdb import Link
from ringprint.qemu.monitor import Monitor
from ringprint.qemu.process import QemuProcess, option_value
from ringprint.recording.contents import CPU_STATE, GENERAL, REGISTER_BYTES, program_counter
from ringprint.recording.context import ImagePart
from ringprint.recording.layout import STDOUT, Entries

_ANSWER_TIMEOUT_S = 30
_INTERRUPTS_ON = 1 << 9  # in eflags
_SHUT_DOWN = "T03"  # the stop reply at the end of a log

_SHIFT = 5  # the virtual clock advances by 2^5 ns an instruction
# The file is taken as raw and never probed, so it cannot name another. blkreplay logs when a read
# completes, but a host thread fills its buffer before that, at a time of its own. A quorum of one
# reads into a private buffer, and copies that to the guest's memory on completion.
_DISK = (
    *("-blockdev", "driver=file,node-name=file,filename=disk,locking=off"),
    *("-blockdev", "driver=blkreplay,node-name=logged,image=file"),
    *("-blockdev", "driver=quorum,node-name=disk,vote-threshold=1,children.0=logged"),
    *("-device", "ide-hd,drive=disk,bus=ide.0"),
)


@dataclass(frozen=True)
class Setup:
    """All that a boot depends on, besides QEMU and its firmware."""

    inputs: Mapping[ImagePart, bytes]  # kernel, initrd and disk, where there are any
    append: str
    memory: int
    epoch_ns: int

    @cached_property
    def multiboot(self) -> Multiboot | None:
        return multiboot_of(self.inputs.get("kernel", b""))


class Machine:
    """Starts stopped, and lives as long as `process`. With a `log`, it replays."""

    def __init__(
        self, process: QemuProcess, qemu: Qemu, setup: Setup, log: Iterable[bytes] | None = None
    ) -> None:
        self.process = process
        self.has_disk = "disk" in setup.inputs
        self.has_ended = False
        self._points: set[Point] = set()
        self._reply = ""  # to the latest stop
        self._taken = 0  # bytes of serial output
        # QEMU gets copies, so nothing that a guest writes reaches an image or a recording.
        folder = process.enter_context(scratch_folder())
        write_inputs(setup.inputs, folder)
        self.log = process.file(log or ())
        self.serial, memory = process.file(), process.file(in_memory=True)
        self.ram = Ram(memory.file.fileno(), setup.memory)
        qmp, qmp_options = process.chardev("qmp")
        gdb, gdb_options = process.chardev("gdb")
        gdb.settimeout(_ANSWER_TIMEOUT_S)
        mode = "record" if log is None else "replay"
        backend = f"memory-backend-file,id=ram,size={setup.memory},mem-path={memory.path},share=on"
        process.start(
            [
                *command(qemu, setup, mode, self.log.path),
                *("-object", backend, "-machine", "memory-backend=ram", "-S", "-no-shutdown"),
                *("-chardev", f"file,id=serial,path={self.serial.path}"),
                *("-serial", "chardev:serial"),
                *(*qmp_options, "-qmp", "chardev:qmp"),
                *(*gdb_options, "-gdb", "chardev:gdb"),
            ],
            cwd=folder,
        )
        self._monitor, self._link = Monitor(process, qmp), Link(gdb)

    def instructions(self) -> int:
        """How many have been executed."""
        return int(self._monitor.execute("query-replay")["icount"])

    def resume(self, until: int | None = None) -> None:
        """`until` is an instruction count, which only a replay can stop at."""
        if until is not None:
            self._monitor.execute("replay-break", {"icount": until})
        self._send("c")

    def begin_step(self) -> None:
        """A step executes an instruction, or enters the handler of an interrupt or a fault."""
        self._send("s")

    def stops_within(self, timeout_s: float) -> bool:
        """Waits for the end of `resume` or `begin_step`."""
        deadline = time.monotonic() + timeout_s
        try:
            while not self._link.has_packet:
                if not select.select([self._link], [], [], max(deadline - time.monotonic(), 0))[0]:
                    return False
                self._link.read_more()
            self._reply = self._link.receive()
            self.has_ended = self._reply.startswith(_SHUT_DOWN)
        except EOFError:
            raise self._lost() from None
        return True

    def stop(self) -> None:
        """Ends `resume` or `begin_step` now."""
        self._monitor.execute("stop")
        if not self.stops_within(_ANSWER_TIMEOUT_S):
            raise self._lost()

    def forget_count(self) -> None:
        """The one that `resume` was to stop at, if something else stopped it first."""
        self._monitor.execute("replay-delete-break")

    def set_points(self, points: Iterable[Point]) -> None:
        """In place of any others."""
        wanted = set(points)
        for letter, changed in (("z", self._points - wanted), ("Z", wanted - self._points)):
            for kind, address, size in changed:
                self._ask(f"{letter}{kind + 1},{address:x},{size:x}", "OK")
        self._points = wanted

    def point_met(self) -> Point | None:
        """By the latest `resume` or `begin_step`, also if the log ended at the same count."""
        if not self._points:
            return None
        watch = re.search(r"watch:(\w+);", self._reply)
        address = int(watch[1], 16) if watch else program_counter(self.cpu())
        there = (point for point in sorted(self._points) if point.address == address)
        return next((p for p in there if (p.kind == PointKind.BREAK) != bool(watch)), None)

    def cpu(self) -> Any:
        return self.cpus()[0]

    def cpus(self) -> Entries:
        """The one CPU's state, as an entry of the registers stream."""
        registers = bytes.fromhex(self._ask("g"))
        if len(registers) != REGISTER_BYTES:
            raise NoAnswer("This QEMU lists its registers in an unknown way. Use 7.2 to 10.")
        entry = struct.pack("<QQ", self.instructions(), self.is_halted()) + registers
        return np.frombuffer(entry, CPU_STATE)

    def take_output(self) -> list[tuple[int, bytes]]:
        data = self.serial.read(self.serial.size - self._taken, self._taken)
        self._taken += len(data)
        return [(STDOUT, data)]

    def is_halted(self) -> bool:
        """For good, with interrupts off."""
        found = re.search(r"[ER]FL=(\w+).*HLT=1", self._human("info registers"))
        return found is not None and not int(found[1], 16) & _INTERRUPTS_ON

    def disk_requests(self) -> int:
        """How many have completed."""
        if not self.has_disk:
            return 0
        (disk,) = self._monitor.execute("query-blockstats")
        return sum(count for key, count in disk["stats"].items() if key.endswith("_operations"))

    def flip_memory(self, physical: int, mask: int) -> bool:
        """Whether it could. QEMU does it, and so drops any code that it translated from there."""
        memory = self.ram.pages.data.cast("B")
        value = memory[physical] ^ mask
        self._ask("Qqemu.PhyMemMode:1", "OK")
        self._ask(f"M{physical:x},1:{value:02x}", "OK")
        return memory[physical] == value

    def flip_register(self, cpu: int, name: str, mask: int) -> bool:
        value = int(self.cpus()[cpu][name]) ^ mask
        self._ask("qXfer:features:read:target.xml:0,1")  # QEMU 7.2 knows no P before it
        self._ask(f"P{GENERAL.index(name):x}={value.to_bytes(8, 'little').hex()}", "OK")
        return int(self.cpus()[cpu][name]) == value

    def _human(self, line: str) -> str:
        return str(self._monitor.execute("human-monitor-command", {"command-line": line}))

    def _send(self, packet: str) -> None:
        try:
            self._link.send(packet)
        except EOFError:
            raise self._lost() from None

    def _ask(self, packet: str, expected: str | None = None) -> str:
        self._send(packet)
        try:
            answer = self._link.receive()
        except EOFError:
            raise self._lost() from None
        if expected not in (None, answer):
            raise NoAnswer(
                f"QEMU's debugger answered {answer!r} to {packet!r}, which ringprint "
                "does not expect. Check this QEMU with `ringprint doctor`."
            )
        return answer

    def _lost(self) -> NoAnswer:
        return self.process.failure("QEMU's debugger stopped answering.")


def command(qemu: Qemu, setup: Setup, mode: str, log: str) -> list[str]:
    """To run in the inputs' folder. `mode` is record or replay."""
    start = datetime.fromtimestamp(setup.epoch_ns // 10**9, UTC)
    # Skipping the time that the CPU sleeps is quicker, but QEMU then completes no disk request.
    sleep = "on" if "disk" in setup.inputs else "off"
    options = [
        qemu.path,
        *("-nodefaults", "-no-user-config", "-display", "none", "-nic", "none"),
        *(("-sandbox", "on") if qemu.has_sandbox else ()),
        # With ACPI a guest could power off, which QEMU logs too early for a replay to get there.
        *("-machine", "pc,acpi=off", "-accel", "tcg", "-cpu", "qemu64", "-smp", "1"),
        *("-m", f"{setup.memory >> 20}M", "-global", "apic-common.vapic=off"),
        *("-rtc", f"base={start:%Y-%m-%dT%H:%M:%S},clock=vm"),
        *("-icount", f"shift={_SHIFT},sleep={sleep},rr={mode},rrfile={option_value(log)}"),
        *kernel_options(setup.inputs, setup.append),
    ]
    if "disk" in setup.inputs:
        options += _DISK
    return options
