"""Compares two trees, and descends them to the first event that differs."""

from dataclasses import dataclass, replace
from itertools import filterfalse, permutations
from typing import Literal

from ringprint.base.errors import BadInput
from ringprint.compare.coverage import Coverage, coverage_of
from ringprint.compare.narrowing import Narrowing, narrow
from ringprint.recording import Event, Recording
from ringprint.recording.checkpoints import checkpoint_count
from ringprint.recording.context import Algorithm, PlantedFault
from ringprint.recording.events import entry_fields
from ringprint.recording.fingerprint import Fingerprint
from ringprint.recording.layout import COMPONENTS, DENSE, KINDS, Lane
from ringprint.recording.recording import empty_streams, fingerprint_of
from ringprint.recording.slices import LinuxCall, Slice
from ringprint.recording.stream import Stream

EVENTS_BEFORE = 5
# Where one event differs in several lanes, the one nearest to what the program did is named.
_TELLING = (*KINDS, Lane.IO, Lane.EVENT, Lane.MEMORY, Lane.REGISTERS)


@dataclass(frozen=True)
class Divergence:
    cpu: int
    id: int
    thread: int | None
    field: str  # such as "lock.address"; "event" if only one side has the event
    recorded: str | None  # None where that side lacks the entry or the event
    replayed: str | None
    file: str | None
    line: int | None
    recorded_event: Event | None
    replayed_event: Event | None
    before: tuple[Event, ...]  # on that CPU, the same on both sides
    narrowing: Narrowing | None = None  # the first checkpoint that differs, if there are any

    @property
    def is_checkpoint(self) -> bool:
        """Whether `id` counts checkpoints, since no event differed before that one."""
        return not (self.recorded_event or self.replayed_event)

    def precedes(self, fault: PlantedFault) -> bool:
        """Whether the runs differed at a checkpoint before the fault was planted."""
        return self.narrowing is not None and self.narrowing.first_differing.id <= fault.event


@dataclass(frozen=True)
class ContextChange:
    key: str  # one of the context's, or a file: "kernel", "program", "image.initrd"
    recorded: str
    replayed: str


@dataclass(frozen=True)
class Comparison:
    verdict: Literal["match", "diverged"]
    differs: tuple[str, ...]
    first_divergence: Divergence | None
    context_changes: tuple[ContextChange, ...]
    recorded: Fingerprint
    replayed: Fingerprint  # in the hash function of `recorded`
    coverage: Coverage | None = None  # `compare` always gives it


def compare(recorded: Recording, replayed: Recording) -> Comparison:
    """Reads only the blocks around each stream's first difference.

    Every verdict is made here. A run with a planted fault never matches one without: BadInput.
    """
    changes = _context_changes(recorded, replayed)
    if replayed.context.hash != recorded.context.hash:
        replayed = _rehashed(replayed, recorded.context.hash)
    differs = tuple(
        name for name, digest in recorded.components.items() if digest != replayed.components[name]
    )
    stalled = replayed.stalled and replayed.manifest.replay_of == recorded.fingerprint
    diverged = differs or stalled or recorded.stalled != replayed.stalled
    coverage = coverage_of(recorded.context)
    faults = [side.manifest.fault for side in (recorded, replayed) if side.manifest.fault]
    if len(faults) == 1 and not diverged:
        raise BadInput(
            f"The perturbation {faults[0].kind} never took effect on the fingerprint: what it "
            f"changed was overwritten, or reached nothing that is compared. {coverage} "
            "Choose another place or another index."
        )
    return Comparison(
        verdict="diverged" if diverged else "match",
        differs=differs,
        first_divergence=_first_divergence(recorded, replayed) if differs else None,
        context_changes=changes,
        recorded=recorded.tree,
        replayed=replayed.tree,
        coverage=coverage,
    )


def _context_changes(recorded: Recording, replayed: Recording) -> tuple[ContextChange, ...]:
    def facts(recording: Recording) -> dict[str, str]:
        context = recording.context.model_dump(mode="json")
        image, files = context.pop("image") or {}, recording.manifest.files
        return {
            **{name.removesuffix(".elf"): files[name].blake3 for name in recording.binaries},
            **{f"image.{key}": str(value) for key, value in image.items() if key != "parts"},
            **{key: str(value) for key, value in context.items()},
        }

    old, new = facts(recorded), facts(replayed)
    changes = (ContextChange(key, old.get(key, "None"), new.get(key, "None")) for key in old | new)
    return tuple(change for change in changes if change.recorded != change.replayed)


def _rehashed(recording: Recording, algorithm: Algorithm) -> Recording:
    context = recording.context.model_copy(update={"hash": algorithm})
    streams = empty_streams(recording.path, context)
    for lanes, originals in zip(streams, recording.streams, strict=True):
        for lane in COMPONENTS:
            lanes[lane].rehash(originals[lane])
    return replace(recording, streams=streams, tree=fingerprint_of(streams, algorithm))


@dataclass(frozen=True)
class _Difference:
    event: int
    field: str
    recorded: str | None
    replayed: str | None


def _first_divergence(recorded: Recording, replayed: Recording) -> Divergence | None:
    contents = recorded.context.contents
    if contents is not replayed.context.contents:
        return None  # checkpoints and events have nothing in common
    event = _first_event(recorded, replayed) if contents.has_events else None
    checkpoint = _first_checkpoint(recorded, replayed) if contents.has_checkpoints else None
    if not (event and checkpoint and (narrowing := checkpoint.narrowing)):
        return event or checkpoint
    entries = (each.entry for each in (event.recorded_event, event.replayed_event) if each)
    happened = min(each.instructions for each in entries if isinstance(each, Slice | LinuxCall))
    is_first = happened < narrowing.first_differing.instructions
    return replace(event, narrowing=narrowing) if is_first else checkpoint


def _first_event(recorded: Recording, replayed: Recording) -> Divergence | None:
    """The least by Lamport time and CPU, with every changed event before every missing one."""
    found, slices = [], recorded.context.contents.has_slices
    for cpu in range(max(recorded.context.cpus, replayed.context.cpus)):
        counts = recorded.event_count(cpu), replayed.event_count(cpu)
        difference = _changed_event(recorded, replayed, cpu) if min(counts) else None
        missing = difference is None or difference.event >= min(counts)
        if missing and counts[0] == counts[1]:
            continue
        event = min(counts) if missing or difference is None else difference.event
        side = recorded if event < counts[0] else replayed
        lamport = int(side.streams[cpu][Lane.EVENT].rows(event, event + 1)["lamport"][0])
        # Slices have one order, in which a missing event is as telling as a changed one.
        is_late = missing and not slices
        found.append(((is_late, lamport, cpu, event), None if missing else difference))
    if replayed.manifest.replay_of == recorded.fingerprint and not slices:
        changed = [(cpu, event) for (_, _, cpu, event), difference in found if difference]
        effects = _effects(recorded, replayed, changed)
        found = [each for each in found if each[0][2:] not in effects] or found
    if not found:
        return None
    (_, _, cpu, event), difference = min(found, key=lambda each: each[0])
    return _explain(recorded, replayed, cpu, event, difference)


def _effects(
    recorded: Recording, replayed: Recording, changed: list[tuple[int, int]]
) -> set[tuple[int, int]]:
    """Those that in the replay came after another, which in the recording was not after them."""
    old, new = ({at: side.event(*at).vector for at in changed} for side in (recorded, replayed))
    return {
        (cpu, id)
        for (cpu, id), (cause_cpu, cause_id) in permutations(changed, 2)
        if new[cpu, id][cause_cpu] > cause_id and old[cause_cpu, cause_id][cpu] <= id
    }


def _first_checkpoint(recorded: Recording, replayed: Recording) -> Divergence | None:
    narrowing = narrow(recorded, replayed)
    if narrowing is None:
        return None
    first, changes = narrowing.first_differing, narrowing.changes
    named = [
        *((f"registers.{each.what}", each.recorded, each.replayed) for each in changes.registers),
        *((f"memory.page[{each.what}]", each.recorded, each.replayed) for each in changes.memory),
        *([("io", changes.io.recorded, changes.io.replayed)] if changes.io else []),
    ]
    sides = (recorded, replayed)
    was, now = (f"at {first.pc}" if checkpoint_count(side) > first.id else None for side in sides)
    field, was, now = named[0] if named else ("checkpoint", was, now)
    cpu = (changes.registers[0].cpu or 0) if changes.registers else first.cpu
    return Divergence(cpu, first.id, None, field, was, now, None, None, None, None, (), narrowing)


def _changed_event(recorded: Recording, replayed: Recording, cpu: int) -> _Difference | None:
    old, new = recorded.streams[cpu], replayed.streams[cpu]
    lanes = filterfalse(recorded.context.contents.is_of_checkpoints, _TELLING)
    differences = filter(None, (_first_difference(old[lane], new[lane]) for lane in lanes))
    return min(differences, key=lambda each: (each.event, each.field != "event.kind"), default=None)


def _first_difference(old: Stream, new: Stream) -> _Difference | None:
    at = old.common_entries(new)
    if at == old.entries == new.entries:
        return None
    entries = [next(iter(stream.rows(at, at + 1)), None) for stream in (old, new)]
    if old.lane in DENSE:
        event = at
    else:
        event = min(int(entry["event"]) for entry in entries if entry is not None)
        # An entry that belongs to a later event means that this event lacks one on that side.
        entries = [None if each is None or each["event"] != event else each for each in entries]
    was, now = ({} if entry is None else entry_fields(old.lane, entry) for entry in entries)
    if not (was and now):
        return _Difference(event, old.lane.label, _joined(was), _joined(now))
    field = next(name for name in was | now if was.get(name) != now.get(name))
    if old.lane == Lane.MEMORY and field.endswith("value"):
        name = "memory.checksum" if was["memory.word"] == "0" else "memory.digest"
        return _Difference(event, name, was[field], now[field])
    return _Difference(event, field, was.get(field), now.get(field))


def _joined(fields: dict[str, str]) -> str | None:
    return " ".join(f"{name.partition('.')[2]}={text}" for name, text in fields.items()) or None


def _explain(
    recorded: Recording, replayed: Recording, cpu: int, id: int, difference: _Difference | None
) -> Divergence:
    old, new = (next(side.events_of(cpu, id, id + 1), None) for side in (recorded, replayed))
    side = recorded if old else replayed
    event = side.event(cpu, id)
    if difference is None:
        text = event.describe(side.symbols)
        difference = _Difference(id, "event", text if old else None, text if new else None)
    file, line = side.symbols.place(event.pc)
    return Divergence(
        cpu=cpu,
        id=id,
        thread=event.thread,
        field=difference.field,
        recorded=difference.recorded,
        replayed=difference.replayed,
        file=file,
        line=line,
        recorded_event=old,
        replayed_event=new,
        before=tuple(side.events_of(cpu, id - EVENTS_BEFORE, id)),
    )
