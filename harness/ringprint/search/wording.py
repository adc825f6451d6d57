"""Puts one step of a run into words, with the source's names for its data."""

import errno
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ringprint.build.accesses import Hook
from ringprint.elf.data import Datum
from ringprint.elf.expressions import Access, by_pointer
from ringprint.engines.notes import Note, NoteKind, Notes, Trait
from ringprint.recording import Recording
from ringprint.recording.events import ON_THREADS, SyscallEntry, is_sync, object_size, syscall_name
from ringprint.recording.layout import LINUX_CALLS, Sync, Syscall
from ringprint.recording.naming import HEAP, MAPS, NULL_PAGES, STACKS, bare_address
from ringprint.recording.story import StoryBlock, StoryFrame, StoryLine
from ringprint.search.conflicts import (
    FUTEX,
    ON_DESCRIPTORS,
    ON_FILES,
    OPENS,
    Block,
    Conflicts,
    access_size,
)

_SHOWN_BYTES = 24
_MOST_POINTERS = 2  # through which a name is traced
_STREAMS = {0: "standard input", 1: "standard output", 2: "standard error"}
# What a thread does in a call: as a step, when it has to leave the CPU, and when it comes back.
_CALLS: dict[int, tuple[str, ...]] = {
    Syscall.EXIT: ("exits",),
    Syscall.WRITE: ("writes to {}", "waits to write to {}", "writes to {}"),
    Syscall.READ: ("reads from {}", "waits to read from {}", "reads from {}"),
    Syscall.OPEN: ("opens a file",),
    Syscall.CLOSE: ("closes {}",),
    Syscall.SEEK: ("seeks in {}",),
    Syscall.SPAWN: ("creates a thread",),
    Syscall.SLEEP: ("sleeps", "sleeps", "wakes from its sleep"),
    Syscall.YIELD: ("yields",),
    Syscall.ALLOCATE: ("allocates a block",),
    Syscall.RESIZE: ("resizes {}",),
    Syscall.FREE: ("frees {}",),
    Sync.INIT: ("initialises {}",),
    Sync.DESTROY: ("destroys {}",),
    Sync.LOCK: ("locks {}", "waits to lock {}", "locks {}"),
    Sync.READ_LOCK: ("read-locks {}", "waits to read-lock {}", "read-locks {}"),
    Sync.UNLOCK: ("unlocks {}",),
    Sync.WAIT: ("waits on {}", "waits on {}", "wakes from waiting on {}"),
    Sync.SIGNAL: ("signals {}",),
    Sync.BROADCAST: ("broadcasts on {}",),
    Sync.SEM_WAIT: ("takes from {}", "waits on {}", "takes from {}"),
    Sync.SEM_POST: ("posts {}",),
    Sync.SEM_VALUE: ("reads the count of {}",),
    Sync.BARRIER: ("arrives at {}", "waits at {}", "passes {}"),
    Sync.START: ("starts {}",),
    Sync.JOIN: ("joins {}", "waits to join {}", "joins {}"),
    Sync.DETACH: ("detaches {}",),
    Sync.THREAD_EXIT: ("ends",),
    FUTEX: ("calls futex on {}", "waits in futex on {}", "comes back from futex on {}"),
}
_FORMS = {NoteKind.LEAVES: 1, NoteKind.STUCK: 1, NoteKind.RETURNS: 2}


@dataclass
class Learned:
    """What the failing run has shown, which serves the words on the passing one too."""

    # By start, thread and step. They are numbered in the order in which the story mentions them.
    blocks: dict[tuple[int, int, int], StoryBlock] = field(default_factory=dict)
    data: dict[tuple[int, int, int], Datum] = field(default_factory=dict)  # by block, address, size
    paths: dict[tuple[int, int, int], list[str]] = field(
        default_factory=dict
    )  # by thread, step, pc


class Wording:
    def __init__(
        self,
        notes: Notes,
        run: Conflicts | None,
        recording: Recording,
        learned: Learned,
        *,
        is_recorded: bool = True,
    ) -> None:
        """Run-time 1 has no `run`. Unless `is_recorded`, the notes are of another schedule."""
        self._notes, self._run, self._recording, self._learned = notes, run, recording, learned
        self._is_recorded = is_recorded and run is not None
        self._data: dict[tuple[int, int], Datum | None] = {}

    def learn_names(self, steps: list[int]) -> None:
        """A name that one line gives to a part of a block serves the lines that give it none."""
        for at in steps:
            self._datum(at, note := self._notes.at(at))
            if note.call in ON_FILES:
                self._with_details(note, "")

    def line(self, at: int, answer: Note | None = None) -> StoryLine:
        """`answer` is the note on an unusual choice that was made at this step."""
        note = self._notes.at(at)
        stack = self.stack(note)
        place = next(((each.file, each.line) for each in stack if each.file), None)
        file, line = place or self._recording.symbols.place(note.pc)
        is_switch = note.kind in (NoteKind.PREEMPTED, NoteKind.OVERDUE)
        action, operation = self._action(at, note, answer), _operation(note)
        subject, block = self._subject(at, note)
        return StoryLine(
            note.thread,
            action,
            is_switch,
            file,
            line,
            self._recording.namer.source(file, line),
            is_unusual=answer is not None,
            operation=operation,
            variable=subject,
            value=self._value(at, note, note.value) if _has_value(note) else None,
            before_event=note.next_event if self._is_recorded else None,
            stack=stack,
            block=block,
        )

    def stack(self, note: Note) -> tuple[StoryFrame, ...]:
        frames = self._recording.namer.frames(self._notes.pcs(note)) if self._run else ()
        return tuple(StoryFrame(*each) for each in frames)

    def deed(self, at: int) -> str:
        """What the step does, without how that turns out."""
        note = self._notes.at(at)
        return self._deed(at, note._replace(traits=note.traits & ~Trait.VALUE), 0)

    def _action(self, at: int, note: Note, answer: Note | None) -> str:
        match note.kind:
            case NoteKind.PREEMPTED:
                return f"is switched out before it {self.deed(at)}{self._within(note)}"
            case NoteKind.PENDING:
                return f"could go on, and next {self.deed(at)}"
            case NoteKind.SLICE:
                return f"has had its turn, and gives way before it {self.deed(at)}"
            case NoteKind.SPINS:
                return "spins, and gives way"
            case NoteKind.OVERDUE:
                ends = "its sleep ends" if note.call == Syscall.SLEEP else "its wait times out"
                return f"wakes, as {ends} before the others go on"
        deed = self._deed(at, note, _FORMS.get(note.kind, 0))  # type: ignore[call-overload]
        return self._with_answer(at, note, deed, answer) if answer else deed + self._within(note)

    def _within(self, note: Note) -> str:
        function = self._called(note) if note.is_access else None
        return f", in {function}" if function and "atomic" not in function else ""

    def _with_answer(self, at: int, note: Note, deed: str, answer: Note) -> str:
        match answer.kind:
            case NoteKind.SPURIOUS if note.is_access:
                return f"compares and swaps {self._named(at, note)}, and fails spuriously"
            case NoteKind.SPURIOUS:
                return f"{deed}, spuriously"
            case NoteKind.SKIPS:
                return (
                    f"{deed}, passing over {answer.value} longer waiter{'s' * (answer.value != 1)}"
                )
            case NoteKind.REUSES:
                return "gets a block that was just freed"
        rival = f"thread {answer.argument}"
        value = self._value(at, note, answer.value) if _has_value(note) else "a new value"
        if answer.kind == NoteKind.OVERTAKEN:
            return f"{deed}, but {rival}'s store of {value} counts as later"
        again = " again" * (_has_value(note) and note.value == answer.value)
        return f"{deed}, though {rival} has stored {value}{again}"

    def _deed(self, at: int, note: Note, form: int) -> str:
        if note.is_access:
            return self._access(at, note)
        if note.traits & Trait.INTERNAL:
            return f"{('calls', 'waits in', 'goes on in')[form]} {self._called(note) or 'libc'}"
        name = syscall_name(note.what)
        on = " on {}" * (note.what in ON_DESCRIPTORS)
        of_linux = f"calls {name}{on}", f"waits in {name}{on}", f"comes back from {name}{on}"
        forms = _CALLS.get(note.what, of_linux if note.what >= LINUX_CALLS else ("goes on",))
        words = forms[min(form, len(forms) - 1)].format(self._named(at, note))
        words = self._with_details(note, words) if note.what in ON_FILES else words
        if note.result is None:
            return words
        if note.result == -errno.ETIMEDOUT:
            return f"{forms[min(1, len(forms) - 1)].format(self._named(at, note))}, and times out"
        if note.result == -errno.EBUSY and note.what in (Sync.LOCK, Sync.READ_LOCK, Sync.SEM_WAIT):
            return f"tries {self._named(at, note)}, and finds it taken"
        error = errno.errorcode.get(-note.result) if note.what != Syscall.ALLOCATE else None
        return f"{words}, which fails with {error}" if error else words

    def _with_details(self, note: Note, words: str) -> str:
        """The recording has the call's paths and bytes."""
        cpu, number = note.next_event
        events = self._recording.events_of(cpu, number, number + 1)
        event = next(events, None) if self._is_recorded and note.result is not None else None
        entry = event and event.entry
        key, data = (note.thread, note.own_step, note.pc), b""
        paths = self._learned.paths.get(key, [])
        if event and isinstance(entry, SyscallEntry) and entry.number == note.what:
            texts = dict.fromkeys([entry.text, *(each.text for each in entry.asked)])
            paths = [repr(text)[1:] for text in texts if text and note.what not in ON_DESCRIPTORS]
            self._learned.paths[key] = paths
            data = b"".join(piece for _, piece in event.io)
        count = -1 if note.result is None else note.result
        if note.what in (Syscall.READ, Syscall.WRITE) and count >= 0:
            start = repr(data[:_SHOWN_BYTES])[1:] + "..." * (count > _SHOWN_BYTES)
            is_text = data and data[:_SHOWN_BYTES].isascii() and "\\x" not in start
            moved = start if is_text else f"{count:,} byte{'s' * (count != 1)}"
            return words.replace(" ", f" {moved} ", 1)
        if note.what == Syscall.SEEK and count >= 0:
            return f"seeks to byte {count:,} of {_descriptor(note.address)}"
        if note.what in OPENS and paths:
            return f"opens {paths[0]}" + f" as descriptor {count}" * (count >= 0)
        return f"{words} on {' and '.join(paths)}" if paths else words

    def _access(self, at: int, note: Note) -> str:
        if note.what & Hook.FENCE:
            return "passes a fence"
        if not note.what & (Hook.READ | Hook.WRITE):
            return "goes on"
        name, has_value = self._named(at, note), _has_value(note)
        value = self._value(at, note, note.value) if has_value else ""
        if note.what & Hook.READ and note.what & Hook.WRITE:
            verb = "compares and swaps" if note.what & Hook.COMPARE else "updates"
            before = (
                f" from {self._value(at, note, note.argument)}" if has_value and self._run else ""
            )
            words = f"{verb} {name}" + f"{before} to {value}" * has_value
        elif note.what & Hook.COMPARE:
            words = f"fails to swap {name}" + f", which is {value}" * has_value
        else:
            words = (
                f"{'writes' if note.what & Hook.WRITE else 'reads'} {name}"
                + f" = {value}" * has_value
            )
        return words

    def _called(self, note: Note) -> str | None:
        """The library's function that the step is in, as the program called it."""
        stack = self.stack(note)
        return stack[0].function if len(stack) > 1 and not stack[0].file else None

    def _named(self, at: int, note: Note) -> str:
        subject, block = self._subject(at, note)
        datum, size = self._datum(at, note), access_size(note)
        if not datum:
            return subject or ""
        extent = f"{size:,} bytes at " * (size > 8 and not datum.type)
        element = "" if datum.element is None else f"element {datum.element:,} of "
        return f"{extent}{subject}" + f" (in {element}{block})" * bool(block)

    def _subject(self, at: int, note: Note) -> tuple[str | None, str | None]:
        """What a step acts on, and the block that this lies in."""
        if note.call in ON_DESCRIPTORS:
            return _descriptor(note.address) if self._run else "a descriptor", None
        if note.call in ON_THREADS:
            return f"thread {note.address}", None
        if not _is_on_memory(note):
            return None, None
        datum, block = self._datum(at, note), self._block(at, note.address)
        label = block and self._label(block)
        if datum or not block:
            return datum.name if datum else _nameless(note), label
        offset, size = note.address - block.start, access_size(note)
        if note.call in (Syscall.FREE, Syscall.RESIZE) or size == block.size:
            return label, label
        part = f"bytes {offset:,} to {offset + size - 1:,}" if size > 1 else f"byte {offset:,}"
        return f"{part} of {label}", label

    def _datum(self, at: int, note: Note, depth: int = 0) -> Datum | None:
        if (at, depth) not in self._data:
            self._data[at, depth] = self._find_datum(at, note, depth)
        block, size = self._block(at, note.address), access_size(note)
        key = self._notes.at(block.allocation).pc if block else 0, note.address, size
        datum = self._data[at, depth]
        if datum and block:
            self._learned.data.setdefault(key, datum)
        return datum or self._learned.data.get(key)

    def _find_datum(self, at: int, note: Note, depth: int) -> Datum | None:
        if not _is_on_memory(note) or note.call in (Syscall.FREE, Syscall.RESIZE):
            return None
        size = access_size(note) if note.is_access else object_size(note.what)
        is_plain = note.is_access and not note.what & Hook.ATOMIC
        access = Access(size, bool(note.what & Hook.WRITE) if is_plain else None)
        if block := self._block(at, note.address):
            access = access._replace(offset=note.address - block.start, block_size=block.size)
        owner = (note.owner_pc, note.owner_offset, 8 * note.frame_words) if note.owner_pc else None
        datum = self._recording.namer.datum(note.address, access, self._notes.pcs(note), owner)
        is_vague = not datum or datum.name.startswith("(")
        if self._run and block and is_vague and depth < _MOST_POINTERS:
            for each in self._run.pointers_to(block, at):
                pointer = self._datum(each, self._notes.at(each), depth + 1)
                is_used = each < at and self._notes.at(each).thread == note.thread
                with suppress(Exception):  # as a broken file's types may cause
                    if pointer and (found := by_pointer(pointer, access, is_used=is_used)):
                        return datum if datum and found.name.startswith("(") else found
        return datum

    def _block(self, at: int, address: int) -> Block | None:
        return self._run.block_at(address, at) if self._run else None

    def _label(self, block: Block) -> str:
        made, told = self._notes.at(block.allocation), self._learned.blocks
        key = block.start, made.thread, made.own_step
        if key not in told:
            stack = self.stack(made)
            file, line = next(((f.file, f.line) for f in stack if f.file), (None, None))
            told[key] = StoryBlock(
                f"block {len(told) + 1}", block.size, made.thread, file, line, stack
            )
        return told[key].name

    def _value(self, at: int, note: Note, value: int) -> str:
        size, datum = access_size(note), self._datum(at, note) or Datum("")
        value %= 1 << 8 * size
        if not datum.type and size == 8 and self._block(at, value):
            return self._target(at, value)
        return datum.show(value, size, lambda pointer: self._target(at, pointer))

    def _target(self, at: int, pointer: int) -> str:
        symbols = self._recording.symbols
        if block := self._block(at, pointer) or self._block(at, pointer - 1):
            return self._label(block) + f" + {pointer - block.start:,}" * (pointer > block.start)
        if STACKS <= pointer < MAPS:
            return "an address on a stack"
        if symbols.function_start(pointer) == pointer:
            return symbols.function(pointer) or hex(pointer)
        datum = symbols.datum(pointer, 1) if pointer < HEAP else None
        if datum and "+" not in (symbols.variable(pointer) or ""):
            datum = replace(datum, name=datum.name.partition("[")[0].partition(".")[0])
        return f"&{datum.name}" if datum and datum.name else bare_address(pointer)


def _is_on_memory(note: Note) -> bool:
    if note.is_access:
        return bool(note.what & (Hook.READ | Hook.WRITE) and not note.what & Hook.FENCE)
    is_on_object = (
        is_sync(note.what) and note.what < Sync.START and not note.traits & Trait.INTERNAL
    )
    return is_on_object or note.what in (FUTEX, Syscall.FREE, Syscall.RESIZE)


def _has_value(note: Note) -> bool:
    return note.is_access and bool(note.traits & Trait.VALUE)


def _nameless(note: Note) -> str:
    if note.address < NULL_PAGES:
        return "through a null pointer"
    if note.address < HEAP:
        return "a constant" if not note.what & Hook.WRITE else hex(note.address)
    is_own = STACKS <= note.address < MAPS and note.traits & Trait.OWN_STACK
    return "its own stack" if is_own else bare_address(note.address)


def _descriptor(number: int) -> str:
    return _STREAMS.get(number, f"descriptor {number - (number >> 63 << 64)}")


def _operation(note: Note) -> str:
    if note.kind in (
        NoteKind.PREEMPTED,
        NoteKind.OVERDUE,
        NoteKind.SLICE,
        NoteKind.SPINS,
        NoteKind.PENDING,
    ):
        return "switch"
    if not note.is_access:
        name = Sync.label_of(note.what) if is_sync(note.what) else syscall_name(note.what)
        return f"{name}_call" if name in ("read", "write") else name
    if note.what & Hook.READ and note.what & Hook.WRITE:
        return "update"
    return "write" if note.what & Hook.WRITE else "read" if note.what & Hook.READ else "fence"
