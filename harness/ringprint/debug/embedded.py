"""A kernel that embeds the recorder: an image whose events are found by the recorder's counts."""

from contextlib import suppress

from ringprint.base.errors import BadInput
from ringprint.debug.image import ImageTravel, describe_end
from ringprint.debug.interface import Scene
from ringprint.debug.paging import Space
from ringprint.debug.program import number_at
from ringprint.debug.registers import unpacked
from ringprint.debug.travel import diverged_before
from ringprint.elf.sections import symbols_in
from ringprint.engines.tape import Poll, Tape
from ringprint.recording import Event, Recording
from ringprint.recording.context import MAX_CPUS

_EVENTS_AT = 4  # in struct rp_cpu


class EmbeddedTravel(ImageTravel):
    def __init__(self, recording: Recording, tape: Tape) -> None:
        super().__init__(recording, tape)
        space = Space.of(tape, unpacked(tape.cpus()[tape.running_cpu].tobytes()))
        # They are physical, since no page table need last for the whole run.
        self._counts = [space.translate(address) for address in _event_counts(recording)]
        self._events = [self._logged(cpu) for cpu in range(len(self._counts))]

    def describe(self) -> str:
        event, position = self.event, self.tape.position
        if event and event.name == "outcome" and position != self.first:
            return describe_end(self.recording)
        if event and position not in (self.first, self.last):
            return f"At event {event.cpu}:{event.id}: {event.describe(self.recording.symbols)}"
        return super().describe()

    def _logged(self, cpu: int) -> int:
        return number_at(Space(self.tape, 0, ()), self._counts[cpu] or 0, 4)

    def _reach(self, name: str, event: Event, poll: Poll) -> Scene:
        is_counted = bool(self._counts and self._counts[event.cpu])
        is_logged = is_counted and event.id < self._events[event.cpu]
        if name == "start" or (name == "end" and not is_logged):
            return super()._reach(name, event, poll)
        if not is_counted:
            raise BadInput(
                "Going to an event needs the symbol rp_cpus from a 64-bit ELF file, and this "
                "recording has none. Go to start or "
                "end, or record the kernel again with such a file in image.symbols."
            )
        if not is_logged:
            raise diverged_before(event)
        self._last_where(lambda: self._logged(event.cpu) <= event.id, poll)
        return self._look(None)


def _event_counts(recording: Recording) -> list[int]:
    """Where each CPU keeps its count, if the symbols say."""
    with suppress(Exception):  # the file may be a stranger's
        cpus = next(s for s in symbols_in(recording.symbol_file, 16) if s.name == "rp_cpus")
        first, stride = cpus.value + _EVENTS_AT, cpus.size // MAX_CPUS
        return list(range(first, first + stride * recording.context.cpus, stride))
    return []
