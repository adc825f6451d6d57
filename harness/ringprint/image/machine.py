"""One QEMU that records or replays an image, and that can be stopped, stepped and inspected."""

import re
import select
import struct
import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from ringprint.errors import NoAnswer
from ringprint.image.command import Setup, command, write_inputs
from ringprint.image.ram import Ram
from ringprint.image_layout import CPU_STATE, GENERAL, REGISTER_BYTES
from ringprint.machine.monitor import Monitor
from ringprint.machine.packets import Link
from ringprint.machine.process import QemuProcess
from ringprint.machine.qemu import Qemu
from ringprint.scratch import scratch_folder

_ANSWER_TIMEOUT_S = 30
_INTERRUPTS_ON = 1 << 9  # in eflags
_SHUT_DOWN = "T03"  # the stop reply at the end of a log


class Machine:
    """Starts stopped, and lives as long as `process`. With a `log`, it replays."""

    def __init__(
        self, process: QemuProcess, qemu: Qemu, setup: Setup, log: Iterable[bytes] | None = None
    ) -> None:
        self.process = process
        self.has_disk = "disk" in setup.inputs
        self.has_ended = False
        # QEMU gets copies, so nothing that a guest writes reaches an image or a recording.
        folder = process.enter_context(scratch_folder())
        write_inputs(setup, folder)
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
                *(*qmp_options, "-mon", "chardev=qmp,mode=control"),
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
            self.has_ended = self._link.receive().startswith(_SHUT_DOWN)
        except EOFError:
            raise self._lost() from None
        return True

    def stop(self) -> None:
        """Ends `resume` or `begin_step` now."""
        self._monitor.execute("stop")
        if not self.stops_within(_ANSWER_TIMEOUT_S):
            raise self._lost()

    def break_at(self, address: int) -> None:
        self._ask(f"Z1,{address:x},1", "OK")

    def remove_break(self, address: int) -> None:
        self._ask(f"z1,{address:x},1", "OK")

    def cpu(self) -> Any:
        """The CPU's state, as an entry of the registers stream."""
        registers = bytes.fromhex(self._ask("g"))
        if len(registers) != REGISTER_BYTES:
            raise NoAnswer("This QEMU lists its registers in an unknown way. Use 7.2 to 10.")
        entry = struct.pack("<QQ", self.instructions(), self.is_halted()) + registers
        return np.frombuffer(entry, CPU_STATE)[0]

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

    def flip_register(self, name: str, mask: int) -> bool:
        value = int(self.cpu()[name]) ^ mask
        self._ask("qXfer:features:read:target.xml:0,1")  # QEMU 7.2 knows no P before it
        self._ask(f"P{GENERAL.index(name):x}={value.to_bytes(8, 'little').hex()}", "OK")
        return int(self.cpu()[name]) == value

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
            raise NoAnswer(f"QEMU's debugger answered {answer!r} to {packet!r}.")
        return answer

    def _lost(self) -> NoAnswer:
        return self.process.failure("QEMU's debugger stopped answering.")
