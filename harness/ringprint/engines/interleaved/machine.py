"""A machine whose every state follows from its setup, its seed and its input."""

import os
import struct
import sys
from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ringprint.base.errors import NoAnswer
from ringprint.base.scratch import scratch_folder
from ringprint.elf.kernels import Multiboot, multiboot_of
from ringprint.engines.interleaved.link import Answer, Link, Message, Request
from ringprint.engines.interleaved.setup import Setup
from ringprint.engines.whole_machine.boot_files import write_inputs
from ringprint.engines.whole_machine.checkpoints import Sink
from ringprint.engines.whole_machine.multiboot import NOT_ENTERED, clear_slack
from ringprint.engines.whole_machine.ram import Ram
from ringprint.qemu.find import Qemu
from ringprint.qemu.process import QemuProcess
from ringprint.recording.contents import CPU_STATE, GENERAL
from ringprint.recording.layout import CONSOLE, STDOUT, Lane

MAX_SLICE = 1 << 40

_REGISTERS = (*GENERAL, "rip", "eflags")  # by their numbers
_FIRMWARE_INSTRUCTIONS = 10**9
_SERIAL_SIZE = struct.Struct("=Q")


class Stop(IntEnum):
    """Why a run returned. After POWER_OFF, RESET or HALTED, every further run does the same."""

    COUNT = 1  # `until` instructions have been executed
    READY = 2  # the launcher has said so
    END = 3
    BREAKPOINT = 4  # `running_cpu` is about to execute it. The next run goes past it
    POWER_OFF = 5
    RESET = 6  # asked for, or by a triple fault
    HALTED = 7  # no vCPU woke in a million timer expiries, or 4,096 with interrupts off
    BRANCH = 8  # a steered command is about to make its first thread or process
    SIGHTING = 9  # of what a scan looks out for
    SERIAL = 10  # a byte has left a wire, or any serial port after `stop_at_serial`


class Machine:
    """Lives as long as `process`, and is stopped except between `begin` and the end of `wait`.

    It starts at power-on, or for a Multiboot kernel at that kernel's entry, since some bytes of
    memory are QEMU's own before then. Until `interleave`, it has a fixed schedule of long slices.
    A broken invariant, or a QEMU that dies, is NoAnswer.
    """

    instructions: int  # of all vCPUs together, since power-on
    running_cpu: int  # whose slice it is, or last was
    on_note: Callable[[int, bytes], None] | None = None  # on a run whose guide asks for notes

    def __init__(
        self, process: QemuProcess, qemu: Qemu, setup: Setup, *, is_blank: bool = False
    ) -> None:
        """A blank machine runs nothing before `load_state`, which some devices insist on."""
        self.process, self._setup = process, setup
        # QEMU gets copies, so nothing that a guest writes reaches an image or a recording.
        folder = process.enter_context(scratch_folder())
        write_inputs(setup.inputs, folder)
        self._serial = process.file()
        memory, self._input, self._state = (process.file(in_memory=True) for _ in range(3))
        self.ram = Ram(memory.file.fileno(), setup.memory)
        self._serial_taken = 0
        self._output: list[tuple[int, bytes]] = []
        backend = f"memory-backend-file,id=ram,size={setup.memory},mem-path={memory.path},share=on"
        options = [
            *setup.options(),
            *("-object", backend, "-machine", "memory-backend=ram"),
            *("-chardev", f"file,id=serial,path={self._serial.path}"),
            *(() if setup.has_wire else ("-serial", "chardev:serial")),  # a wire has its own port
        ]
        settings = {
            "serial": self._serial.file.fileno(),
            "input": self._input.file.fileno(),
            "state": self._state.file.fileno(),
            "launcher": int(setup.has_launcher),
            "disk": int("disk" in setup.inputs),
            "split": int(setup.physical(setup.memory - 1) >= setup.memory),
            "wire": int(setup.has_wire),
        }
        self._link = Link(process, qemu, options, settings, folder)
        self.build = self._link.build  # identifies the QEMU binary, unless it is empty
        self._receive()
        if not is_blank and (kernel := multiboot_of(setup.inputs.get("kernel", b""))):
            self._enter(kernel)

    def interleave(self, seed: int, slice: int) -> None:
        """Ends the current slice. The next are of 1 to 2 * slice - 1 instructions, by the seed.

        While only one vCPU is awake, its slices grow to 16 times that.
        """
        if not 1 <= slice <= MAX_SLICE:
            raise ValueError(f"a mean slice is from 1 to {MAX_SLICE} instructions")
        self._ask(Request.INTERLEAVE, seed, slice)

    def log_events(self, sink: Sink) -> None:
        """From here on, `sink` has had every event so far whenever the machine is stopped."""
        self._sink = sink
        self._ask(Request.LOG_EVENTS)

    def give(self, data: bytes) -> None:
        """Adds to the bytes that the launcher reads."""
        self._input.file.write(data)
        self._input.file.flush()

    def run(self, until: int, breakpoint: int | None = None) -> Stop:
        """`until` is an instruction count, and `breakpoint` a linear address for all vCPUs.

        A count that has been reached already is no error, and nothing runs.
        """
        self.begin(until, breakpoint)
        return self.wait()

    def begin(self, until: int, breakpoint: int | None = None) -> None:
        """The first half of `run`, so that two machines can run abreast."""
        self._link.send(Request.RUN, until, breakpoint is not None, breakpoint or 0)

    def wait(self) -> Stop:
        return Stop(self._receive().stop)

    def cpus(self) -> NDArray[Any]:
        """An entry of the registers stream for each vCPU."""
        entries = self._ask(Request.CPUS).result
        if len(entries) != self._setup.cpus * CPU_STATE.itemsize:
            raise NoAnswer("This QEMU lists its registers in an unknown way. Use Debian's build.")
        return np.frombuffer(entries, CPU_STATE)

    def take_output(self) -> list[tuple[int, bytes]]:
        """Channels and their bytes since the last call, in the order of writing."""
        self._collect_serial(self._serial.size)
        output, self._output = self._output, []
        return output

    def serial_tail(self, size: int) -> bytes:
        """The last bytes that left the serial port, whether taken or not."""
        return self._serial.read(size, max(self._serial.size - size, 0))

    def flip_memory(self, physical: int, mask: int) -> bool:
        """Whether it could. `physical` is an offset in RAM."""
        memory = self.ram.pages.data.cast("B")
        value = memory[physical] ^ mask
        self._ask(Request.SET_BYTE, self._setup.physical(physical), value)
        return memory[physical] == value

    def flip_register(self, cpu: int, name: str, mask: int) -> bool:
        """Whether it could: outside 64-bit code there are fewer registers, and narrower."""
        cpu = range(self._setup.cpus)[cpu]
        value = int(self.cpus()[cpu][name]) ^ mask
        self._ask(Request.SET_REGISTER, cpu, _REGISTERS.index(name), value)
        return int(self.cpus()[cpu][name]) == value

    def save_state(self) -> bytes:
        """The vCPUs, the devices and the schedule. Not RAM, the disk, input or output."""
        self._state.file.truncate(0)
        self._ask(Request.SAVE)
        return self._state.read(self._state.size)

    def load_state(self, state: bytes, serial: bytes) -> None:
        """Into a blank machine of the same setup. `serial` becomes output, yet to be taken."""
        os.pwrite(self._state.file.fileno(), state, 0)
        self._ask(Request.LOAD)
        self._add_serial(serial)

    def steer(self, *, watches: bool = False) -> None:
        """From here on, a command's threads run one at a time. `watches` looks for conflicts."""
        self._ask(Request.STEER, watches)

    def guide(self, packed: bytes) -> None:
        """Says how to steer, and begins a new account. steering.py has the format of both."""
        self._link.send(Request.GUIDE, rest=packed)
        self._receive()

    def account(self) -> bytes:
        return self._ask(Request.ACCOUNT).result

    def vary(self, packed: bytes) -> None:
        """Says how an image goes on from some count. holds.py has the format."""
        self._link.send(Request.VARY, rest=packed)
        self._receive()

    def conflicts(self) -> bytes:
        """Of the kernel, since `vary`."""
        return self._ask(Request.CONFLICTS).result

    def stop_at_serial(self) -> None:
        self._ask(Request.STOP_AT_SERIAL)

    def mark(self) -> int:
        """Adds one, in place of any saved state. Returns how much RAM all marks have copied."""
        self._state.file.truncate(0)
        return int.from_bytes(self._ask(Request.MARK).result, sys.byteorder)

    def forget(self, mark: int) -> int:
        """Any but the first, and the later ones move down. Returns as `mark` does."""
        return int.from_bytes(self._ask(Request.FORGET, mark).result, sys.byteorder)

    def rewind(self, mark: int = 0) -> None:
        """RAM, the vCPUs, the devices and the schedule, but not output. Forgets later marks."""
        self._ask(Request.REWIND, mark)

    def look_out(self, scope: int) -> None:
        """Readies it for `scan`. tape.py has the formats of these three."""
        self._ask(Request.LOOK_OUT, scope)

    def scan(self, until: int, question: bytes) -> tuple[Stop, bytes]:
        """Runs, and returns its sightings as well."""
        self._link.send(Request.SCAN, until, rest=question)
        answer = self._receive()
        return Stop(answer.stop), answer.result

    def tasks(self) -> bytes:
        return self._ask(Request.TASKS).result

    def send_serial(self, byte: int) -> None:
        """The guest must have read the one before."""
        self._ask(Request.SERIAL, byte)

    def _enter(self, kernel: Multiboot) -> None:
        if self.run(_FIRMWARE_INSTRUCTIONS, kernel.entry) != Stop.BREAKPOINT:
            raise NoAnswer(NOT_ENTERED)
        clear_slack(self, kernel)

    def _ask(self, request: Request, *arguments: int) -> Answer:
        self._link.send(request, *arguments)
        return self._receive()

    def _receive(self) -> Answer:
        answer = self._link.receive(self._listen)
        self.instructions, self.running_cpu = answer.instructions, answer.cpu
        return answer

    def _listen(self, kind: Message, subject: int, data: bytes) -> None:
        if kind == Message.ENTRIES:
            self._sink(subject >> 8, Lane(subject & 0xFF), data)
        elif kind == Message.NOTE and self.on_note:
            self.on_note(subject, data)
        elif kind == Message.OUTPUT:
            self._collect_serial(*_SERIAL_SIZE.unpack_from(data))
            self._output.append((subject, data[_SERIAL_SIZE.size :]))

    def _collect_serial(self, size: int) -> None:
        self._add_serial(self._serial.read(size - self._serial_taken, self._serial_taken))
        self._serial_taken = size

    def _add_serial(self, data: bytes) -> None:
        if data:
            self._output.append((CONSOLE if self._setup.has_launcher else STDOUT, data))
