"""Puts the guest's notes on a shrunk schedule into words."""

import linecache
import os
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from ringprint.build.accesses import Hook
from ringprint.compare.excerpt import source_line
from ringprint.elf.expressions import Access
from ringprint.engines.searching import Line, Note, NoteKind
from ringprint.recording import Recording
from ringprint.recording.events import is_sync, object_size, syscall_name
from ringprint.recording.layout import LINUX_CALLS, Sync, Syscall
from ringprint.recording.story import StoryLine

_HOOK_SIZE_SHIFT = 8
_REMARKS = (NoteKind.STALE, NoteKind.OVERTAKEN)  # on the note before

_UNUSUAL = (NoteKind.SPURIOUS, NoteKind.SKIPS, NoteKind.REUSES)

# What a thread does in a call: as a step, when it has to leave the CPU, and when it comes back.
_CALLS: dict[int, tuple[str, ...]] = {
    Syscall.EXIT: ("exits",),
    Syscall.WRITE: ("writes output", "waits to write", "goes on writing"),
    Syscall.READ: ("reads input", "waits for input", "gets its input"),
    Syscall.OPEN: ("opens a file",),
    Syscall.CLOSE: ("closes a descriptor",),
    Syscall.SEEK: ("seeks in a file",),
    Syscall.SPAWN: ("creates a thread",),
    Syscall.SLEEP: ("sleeps",),
    Syscall.YIELD: ("yields",),
    Syscall.ALLOCATE: ("allocates a block",),
    Syscall.RESIZE: ("resizes {}",),
    Syscall.FREE: ("frees {}",),
    Sync.INIT: ("initialises {}",),
    Sync.DESTROY: ("destroys {}",),
    Sync.LOCK: ("locks {}", "waits to lock {}", "tries again to lock {}"),
    Sync.READ_LOCK: ("read-locks {}", "waits to read-lock {}", "tries again to read-lock {}"),
    Sync.UNLOCK: ("unlocks {}",),
    Sync.WAIT: ("waits on {}", "waits on {}", "wakes from waiting on {}"),
    Sync.SIGNAL: ("signals {}",),
    Sync.BROADCAST: ("broadcasts on {}",),
    Sync.SEM_WAIT: ("takes from {}", "waits on {}", "tries again to take from {}"),
    Sync.SEM_POST: ("posts {}",),
    Sync.SEM_VALUE: ("reads the count of {}",),
    Sync.BARRIER: ("arrives at {}", "waits at {}", "passes {}"),
    Sync.START: ("starts {}",),
    Sync.JOIN: ("joins {}", "waits to join {}", "joins {}"),
    Sync.DETACH: ("detaches {}",),
    Sync.THREAD_EXIT: ("ends",),
}


def tell(notes: Sequence[Note], recording: Recording) -> Iterator[StoryLine]:
    waiting: set[int] = set()  # threads whose next step finishes the call in which they left
    for note, following in zip_longest(notes, notes[1:]):
        if note.kind in _REMARKS:
            continue
        if note.kind == NoteKind.GAP:
            steps = f"{note.value:,} other step{'s' * (note.value != 1)}"
            yield StoryLine(note.thread, f"... {steps}")
            waiting.discard(note.thread)
            continue
        if note.kind == NoteKind.REPEATS:
            yield StoryLine(note.thread, "... the same steps repeat")
            continue
        if note.kind == NoteKind.LAST:
            yield _last_line(note, recording)
            continue
        action = _action(note, recording, is_back=note.thread in waiting)
        remark = _remark(note, following) if following and following.kind in _REMARKS else ""
        if note.kind != NoteKind.OVERDUE:
            waiting.discard(note.thread)
        if note.kind == NoteKind.LEAVES and len(_forms(note.what)) > 2:
            waiting.add(note.thread)
        file, line = recording.symbols.place(note.pc)
        is_preemption = note.kind in (NoteKind.PREEMPTED, NoteKind.OVERDUE)
        source = source_line(recording, file, line)
        is_unusual = note.kind in _UNUSUAL or bool(remark)
        told = note.thread, action + remark, is_preemption, file, line, source, is_unusual
        if note.is_access and note.kind == NoteKind.STEP:
            operation = "write" if note.what & Hook.WRITE else "read"
            value = _value(note) if note.has_value else None
            yield StoryLine(*told, operation, _name(note, recording), value)
        else:
            yield StoryLine(*told)


def with_sources(lines: Sequence[Line]) -> Iterator[StoryLine]:
    """A command's recording has no sources, so they are read from where it was compiled."""
    linecache.checkcache()
    for each in lines:
        is_here = each.file and os.path.isfile(each.file)  # noqa: PTH113 - any name is safe
        source = linecache.getline(each.file or "", each.line or 0).strip() if is_here else ""
        yield StoryLine(*each, source or None)


def _last_line(note: Note, recording: Recording) -> StoryLine:
    outcome = recording.summary.outcome
    file, line = (outcome.file, outcome.line) if outcome.file else recording.symbols.place(note.pc)
    source = source_line(recording, file, line)
    # Run-time 1 tells only the start of a run that reaches the step limit.
    thread = note.thread if outcome.thread is None else outcome.thread
    return StoryLine(thread, outcome.description, False, file, line, source)


def _action(note: Note, recording: Recording, *, is_back: bool) -> str:
    match note.kind:
        case NoteKind.PREEMPTED:
            return f"is switched out before it {_deed(note, recording, 0)}"
        case NoteKind.SPINS:
            return "spins, and gives way"
        case NoteKind.SLICE:
            return "has had its turn, and gives way"
        case NoteKind.OVERDUE:
            return "runs out its time while the others are held up"
        case NoteKind.LEAVES:
            return _deed(note, recording, 1)
        case NoteKind.SPURIOUS if note.is_access:
            return f"{_deed(note, recording, 0)}, and fails spuriously"
        case NoteKind.SPURIOUS:
            return f"{_deed(note, recording, 2)}, spuriously"
        case NoteKind.SKIPS:
            longer = f"{note.value} longer waiter{'s' * (note.value != 1)}"
            return f"{_deed(note, recording, 0)}, passing over {longer}"
        case NoteKind.REUSES:
            return "gets a block that was just freed"
    return _deed(note, recording, 2 if is_back else 0)


def _deed(note: Note, recording: Recording, form: int) -> str:
    name = _name(note, recording)
    if not note.is_access:
        forms = _forms(note.what)
        subject = (
            f"thread {note.address}" if is_sync(note.what) and note.what >= Sync.START else name
        )
        return forms[min(form, len(forms) - 1)].format(subject)
    if note.what & Hook.FENCE:
        return "passes a fence"
    if not note.what & (Hook.READ | Hook.WRITE):
        return "goes on"
    if note.what & Hook.READ and note.what & Hook.WRITE:
        verb = "compares and swaps" if note.what & Hook.COMPARE else "updates"
        return f"{verb} {name}, now {_value(note)}" if note.has_value else f"{verb} {name}"
    verb = "writes" if note.what & Hook.WRITE else "reads"
    return f"{verb} {name} = {_value(note)}" if note.has_value else f"{verb} {name}"


def _name(note: Note, recording: Recording) -> str:
    size = note.what >> _HOOK_SIZE_SHIFT if note.is_access else object_size(note.what)
    return recording.namer.name(note.address, Access(size), [note.pc])


def _remark(access: Note, newest: Note) -> str:
    """What a weak access passed over."""
    rival, value = f"thread {newest.thread}", _value(newest) if newest.has_value else "a new value"
    if newest.kind == NoteKind.OVERTAKEN:
        return f", but {rival}'s store of {value} counts as later"
    again = " again" * (newest.has_value and access.value == newest.value)
    return f", though {rival} has stored {value}{again}"


def _forms(call: int) -> tuple[str, ...]:
    if call < LINUX_CALLS:
        return _CALLS.get(call, ("goes on",))
    name = syscall_name(call)
    name += " on {}" if name == "futex" else ""
    return f"calls {name}", f"waits in {name}", f"comes back from {name}"


def _value(note: Note) -> str:
    """The type is not known, so small numbers are taken as signed and large ones as bits."""
    bits = 8 * (note.what >> _HOOK_SIZE_SHIFT)
    signed = note.value - (note.value >> bits - 1 << bits)
    return str(signed) if abs(signed) < 1 << 22 else f"{note.value:#x}"
