"""A machine that boots an image once, and then runs one variation after another."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.halt import Halt, Halted
from ringprint.base.progress import silent
from ringprint.base.text import printable
from ringprint.elf.kernel_symbols import KernelSymbols, find_symbol
from ringprint.engines.interface import Boot
from ringprint.engines.interleaved import holds
from ringprint.engines.interleaved.holds import Conflict, Note
from ringprint.engines.interleaved.machine import Machine, Stop
from ringprint.engines.interleaved.player import ENDINGS, at_start
from ringprint.engines.searching import INSTRUCTIONS_PER_MS
from ringprint.engines.whole_machine.engine import end_address
from ringprint.qemu.process import QemuProcess
from ringprint.recording.context import Variation
from ringprint.recording.machine_outcome import PANIC_OVER, Stopped, awaits_panic, image_failure

_STEP = 10**6  # instructions between looks at the halt
_BOOT_S = 120  # unless the timeout is longer
_REPORT_OVER = b"---[ end "  # as Linux ends an oops, a panic or a warning
_TAIL = 600


@dataclass(frozen=True)
class Trial:
    stopped: Stopped
    instructions: int  # since the start
    output: bytes  # since power-on, and up to the end of the marker
    conflicts: list[Conflict]
    notes: list[Note]


class Bench(ExitStack):
    """`start` says from where runs differ, as in "serial:TEXT". None is the kernel's entry."""

    machine: Machine
    _origin: int  # the count at the start
    _early_output: bytes

    def __init__(self, boot: Boot, start: str | None, halt: Halt | None = None) -> None:
        super().__init__()
        assert boot.context.image and boot.context.slice  # as every interleaved run has
        self._boot, self._start, self._halt = boot, start, halt or Halt()
        self._marker, self._goal = boot.context.image.end_marker or b"", end_address(boot)
        self._slice = boot.context.slice
        self.limit = boot.context.timeout_ms * INSTRUCTIONS_PER_MS
        self._can_rewind = "disk" not in boot.image  # whose contents would stay as they are
        self._is_ready = self._is_fresh = False

    def usual(self) -> Variation:
        """With the image's own seed and slice, and no hold."""
        if not self._is_ready:
            self._set_up()
        return Variation(start=self._origin, seed=self._boot.context.seed, slice=self._slice)

    def run(
        self, variation: Variation, *, learns: bool = False, told: Sequence[int] | None = None
    ) -> Trial:
        if not self._is_ready:
            self._set_up()
        machine, notes = self.machine, []
        if not self._is_fresh:
            machine.rewind()
        machine.on_note = lambda kind, data: notes.append(holds.read_note(kind, data))
        machine.vary(holds.packed(variation, watches=True, learns=learns, told=told))
        self._output = bytearray(self._early_output)
        stopped = self._run_to(self._origin + self.limit)
        # QEMU does not forget the faults that led to a reset.
        self._is_ready, self._is_fresh = self._can_rewind and stopped != Stopped.RESET, False
        conflicts = holds.read_conflicts(machine.conflicts()) if learns else []
        length = machine.instructions - self._origin
        return Trial(stopped, length, bytes(self._output), conflicts, notes)

    def _set_up(self) -> None:
        self.close()
        self.machine = machine = at_start(
            self.enter_context(QemuProcess()), self._boot, b"", silent
        )
        machine.stop_at_serial()
        self._output = bytearray()
        kind, _, name = (self._start or "").partition(":")
        if kind == "symbol":
            symbols = KernelSymbols(self._boot.image.get("symbols", self._boot.kernel))
            self._boot_to(b"", find_symbol(symbols, name))
        elif kind:
            self._boot_to(name.encode(), self._goal)
        # Several states have the count of a breakpoint, and a replay would stop at the first.
        self._origin = machine.instructions + 1
        if self._run_to(self._origin) != Stopped.LIMIT:
            raise self._ended_early()
        self._early_output = bytes(self._output)
        if self._can_rewind:
            machine.mark()
        self._is_ready = self._is_fresh = True

    def _boot_to(self, text: bytes, address: int | None) -> None:
        allowed_s = max(_BOOT_S, self._boot.context.timeout_ms / 1000)
        deadline = time.monotonic() + allowed_s
        while time.monotonic() < deadline:
            seen = len(self._output)
            stop = self._step(self.machine.instructions + _STEP, address)
            if self._ending_in_output(seen):
                raise self._ended_early()
            if self._has_come(text, seen) or (stop == Stop.BREAKPOINT and not text):
                return
            if stop in ENDINGS:
                raise self._ended_early()
        raise NoAnswer(
            f"The image did not come to {self._start!r} within {allowed_s:g} s. Check "
            f"explore.from, or raise --timeout.{self._last_words()}"
        )

    def _run_to(self, end: int) -> Stopped:
        while self.machine.instructions < end:
            seen = len(self._output)
            stop = self._step(min(end, self.machine.instructions + _STEP), self._goal)
            if stopped := self._ending_in_output(seen) or ENDINGS.get(stop):
                return stopped
        return Stopped.LIMIT

    def _step(self, until: int, address: int | None) -> Stop:
        if self._halt.has_struck:
            raise Halted
        stop = self.machine.run(until, address)
        self._output += b"".join(data for _, data in self.machine.take_output())
        return stop

    def _ending_in_output(self, seen: int) -> Stopped | None:
        """Nothing that follows an oops can make a run pass, so that ends it too."""
        if self._has_come(self._marker, seen):
            del self._output[self._output.index(self._marker) + len(self._marker) :]
            return Stopped.UNTIL
        if self._has_come(PANIC_OVER, seen) and not awaits_panic(self._marker):
            return Stopped.PANIC
        has_reported = self._has_come(_REPORT_OVER, seen)
        has_failed = has_reported and image_failure([bytes(self._output)], self._marker)
        return Stopped.PANIC if has_failed else None

    def _has_come(self, text: bytes, seen: int) -> bool:
        return bool(text) and self._output.find(text, max(seen - len(text) + 1, 0)) >= 0

    def _ended_early(self) -> BadInput:
        return BadInput(
            f"The image ended or failed before it came to {self._start or 'its entry'!r}, so "
            f"there is nothing to search. Check explore.from.{self._last_words()}"
        )

    def _last_words(self) -> str:
        tail = bytes(self._output[-_TAIL:]).replace(b"\r", b"").strip()
        return f" Its output ends:\n{printable(tail, lines=True)}" if tail else ""
