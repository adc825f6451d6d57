"""Runs a shrunk variation again, and makes a story of who touched what the held vCPUs were to."""

from collections.abc import Iterator

from ringprint.elf.kernel_symbols import KernelSymbols
from ringprint.elf.symbols import Symbols
from ringprint.engines.interface import Boot
from ringprint.engines.interleaved.holds import Note, NoteKind
from ringprint.engines.interleaved.image_search.bench import Bench, Trial
from ringprint.engines.searching import Line
from ringprint.recording.context import Variation
from ringprint.recording.recording import MOST_DWARF_BYTES

_TOLD_EDGE = 5  # accesses on each side of a hold's start or end


def tell(bench: Bench, variation: Variation, boot: Boot) -> tuple[tuple[Line, ...], int, Trial]:
    """The lines, how many holds came about, and the run. A first run finds the addresses."""
    trial = bench.run(variation, told=())
    if addresses := [note.address for note in trial.notes if note.kind == NoteKind.HELD_ACCESS]:
        trial = bench.run(variation, told=addresses)
    holds = sum(note.kind == NoteKind.HELD for note in trial.notes)
    if not holds:
        words = f"... no vCPU is held, and all take turns of about {variation.slice:,} instructions"
        return (Line(0, words, operation="gap"),), 0, trial
    wording = _Wording(boot.image.get("symbols", boot.kernel))
    return tuple(wording.lines(trial.notes)), holds, trial


class _Wording:
    def __init__(self, symbol_file: bytes) -> None:
        self._names = KernelSymbols(symbol_file)
        self._places = Symbols(symbol_file if len(symbol_file) <= MOST_DWARF_BYTES else b"")

    def lines(self, notes: list[Note]) -> Iterator[Line]:
        marks = [at for at, note in enumerate(notes) if note.kind != NoteKind.ACCESS]
        near = {at + step for at in marks for step in range(-_TOLD_EDGE, _TOLD_EDGE + 1)}
        last = 0
        for at in sorted(near.intersection(range(len(notes)))):
            note = notes[at]
            if at > last + 1:
                yield Line(note.cpu, "... other accesses", operation="gap")
            last = at
            if note.kind == NoteKind.HELD:
                later = (each for each in notes[at:] if each.kind == NoteKind.HELD_ACCESS)
                yield self._hold(note, next((each for each in later if each.cpu == note.cpu), None))
            elif note.kind != NoteKind.RELEASED:
                variable, value = self._variable(note), _value(note)
                words = f"{note.verb} {variable}" + (f" = {value}" if value else "")
                line = self._line(note, words)
                yield line._replace(operation=note.verb[:-1], variable=variable, value=value)

    def _hold(self, note: Note, access: Note | None) -> Line:
        words = "is held to the end"
        if access:
            value = _value(access) if access.verb == "writes" else None
            words = f"is held before it {access.verb} {self._variable(access)}"
            words += f" = {value}" if value else ""
        return self._line(note, words)._replace(is_preemption=True, operation="switch")

    def _variable(self, note: Note) -> str:
        return self._names.name(note.address) or hex(note.address)

    def _line(self, note: Note, words: str) -> Line:
        file, line = self._places.place(note.pc)
        within = "" if file else f" in {self._names.name(note.pc) or hex(note.pc)}"
        return Line(
            note.cpu, words + within, False, file, line, moment=(note.cpu, note.instructions)
        )


def _value(note: Note) -> str | None:
    """A small kernel's addresses are small numbers."""
    if note.size > 8:
        return None
    return str(note.value) if note.value < 1 << 16 else hex(note.value)
