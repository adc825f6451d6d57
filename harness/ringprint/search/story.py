"""Tells a shrunk schedule: the steps that matter, and the nearest schedule that passes."""

import linecache
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ringprint.engines.notes import ANSWERS, PREEMPTIONS, Note, NoteKind, Notes
from ringprint.engines.searching import Detoured, Line, Shrunk
from ringprint.recording import Recording
from ringprint.recording.checkpoints import event_after
from ringprint.recording.layout import Sync
from ringprint.recording.story import PassingSchedule, Story, StoryFrame, StoryLine
from ringprint.search.conflicts import TAKEN, Conflicts
from ringprint.search.detours import Proposal, proposals
from ringprint.search.relevance import Relevance
from ringprint.search.wording import Learned, Wording

_LEAST_GAP = 1000  # steps
_MOST_GAPS = 4
_USUAL = {
    NoteKind.SPURIOUS: "with no spurious event",
    NoteKind.SKIPS: "and wakes the longest waiter",
    NoteKind.REUSES: "and gets one that was not just freed",
    NoteKind.STALE: "and sees the newest store",
    NoteKind.OVERTAKEN: "and its store counts as the latest",
}


def tell(shrunk: Shrunk, recording: Recording) -> Story:
    if shrunk.notes is None:
        return Story(tuple(_with_sources(shrunk.lines, recording)))
    if recording.context.runtime == 1:
        return Story(tuple(_as_chosen(shrunk.notes, recording)))
    return _Teller(shrunk.notes, recording).tell(shrunk)


class _Teller:
    def __init__(self, notes: Notes, recording: Recording) -> None:
        self._recording, self._learned = recording, Learned()
        self._run = Conflicts(notes, recording.symbols.marks)
        self._words = Wording(notes, self._run, recording, self._learned)

    def tell(self, shrunk: Shrunk) -> Story:
        run, recording = self._run, self._recording
        relevance = Relevance(run, recording.summary.outcome, recording.symbols)
        costs = relevance.chosen()
        proposed = proposals(run, costs) if shrunk.try_detours else []
        found = Detoured()
        if shrunk.try_detours and proposed:
            found = shrunk.try_detours([each.detour for each in proposed])
        passed = proposed[found.passing] if found.notes else None
        pair = tuple(at for at in (passed.step, passed.other) if at is not None) if passed else ()
        if any(costs.get(at) != 0 for at in pair):
            costs = relevance.chosen(pair)
        steps = sorted(costs)
        self._words.learn_names(steps)
        lines = self._lines(steps, {each for at in pair for each in (at, *run.same_step(at))})
        passing = self._passing(passed, found, steps) if passed else None
        blocks = tuple(self._learned.blocks.values())
        return Story(lines, passing, found.tried, blocks=blocks)

    def _lines(self, steps: list[int], decisive: set[int]) -> tuple[StoryLine, ...]:
        run, answers = self._run, {}
        for at in run.of_kind(*ANSWERS):
            if same := run.same_step(at):
                answers[same[-1 if run.kinds[at] == NoteKind.SPURIOUS else 0]] = run.note(at)
        times = [0, *(run.note(at).step for at in steps)]
        # A sleep counts as up to a thousand steps, in which nothing happens.
        lengths, noted = np.diff(times), np.diff([0, *steps])
        lengths[(noted < _LEAST_GAP // 4) & (lengths < 100 * _LEAST_GAP)] = 0
        gaps = dict(zip(steps, lengths.tolist(), strict=True))
        told_gaps = sorted(steps, key=lambda at: -gaps[at])[:_MOST_GAPS]
        lines: list[StoryLine] = []
        numbers: dict[int, int] = {}  # of the steps' lines
        for at in steps:
            if at in told_gaps and gaps[at] > _LEAST_GAP:
                lines.append(_gap(run.note(at).thread, gaps[at] - 1))
            line = self._words.line(at, answers.get(at))
            if run.kinds[at] == NoteKind.LAST:
                line = _ending(line, self._recording)
            rivals = {run.threads[each]: each for each in numbers if run.conflict(each, at)}
            conflicts = tuple(sorted(numbers[each] for each in rivals.values()))
            is_key = (
                at in decisive or at in answers or run.kinds[at] in (*PREEMPTIONS, NoteKind.LAST)
            )
            waits = run.kinds[run.same_step(at)[-1:]].tolist() == [NoteKind.STUCK]
            numbers[at] = len(lines)
            lines.append(replace(line, conflicts=conflicts, is_key=bool(is_key or waits)))
        return tuple(lines)

    def _passing(self, passed: Proposal, found: Detoured, told: list[int]) -> PassingSchedule:
        assert found.notes
        run = Conflicts(found.notes, self._recording.symbols.marks)
        words = Wording(found.notes, run, self._recording, self._learned, is_recorded=False)
        note = self._run.note(passed.step)
        own = _step_like(run, note.thread, note.own_step, note.pc)
        own = own or _step_like(run, note.thread, passed.detour.own_step)
        first = [] if passed.detour.is_answer else _step_like(run, found.other, found.other_step)
        deed = f"thread {note.thread} {words.deed(own[0]) if own else 'goes on'}"
        if passed.detour.is_answer:
            description = f"{deed}, {_USUAL[NoteKind(note.kind)]}"
        else:
            description = (
                f"thread {found.other} {words.deed(first[0]) if first else 'goes on'} before {deed}"
            )
        steps = sorted({*first[:1], *own[:1], *self._other_outcome(run, told)})
        return PassingSchedule(description, tuple(map(words.line, steps)), found.plan)

    def _other_outcome(self, run: Conflicts, told: list[int]) -> list[int]:
        """The passing run's counterpart of the read that the failure came from, if it differs."""
        reads = [
            at for at in told[-3:] if self._run.reads[at] and self._run.kinds[at] == NoteKind.STEP
        ]
        for note in map(self._run.note, reads[::-1]):
            same = _step_like(run, note.thread, note.own_step, note.pc) if note.is_access else []
            if same and run.note(same[0]).value != note.value:
                return same
        return []


def _step_like(run: Conflicts, thread: int, own_step: int, pc: int | None = None) -> list[int]:
    """The notes on a thread's step of this number, if that is at this instruction."""
    steps = run.of_thread(thread)
    rows = run.notes.steps[steps]
    is_one = (rows["own_step"] == own_step) & np.isin(rows["kind"], TAKEN[:3])
    return list(steps[is_one if pc is None else is_one & (rows["pc"] == pc)].tolist())


def _gap(thread: int, steps: int) -> StoryLine:
    return StoryLine(thread, f"... {steps:,} other step{'s' * (steps != 1)}", operation="gap")


def _ending(line: StoryLine, recording: Recording) -> StoryLine:
    outcome = recording.summary.outcome
    file, number = (outcome.file, outcome.line) if outcome.file else (line.file, line.line)
    # Run-time 1 tells only the start of a run that reaches the step limit.
    thread = line.thread if outcome.thread is None else outcome.thread
    place = file, number, recording.namer.source(file, number)
    return StoryLine(
        thread,
        outcome.description,
        False,
        *place,
        False,
        "end",
        before_event=line.before_event,
        stack=line.stack,
    )


def _as_chosen(notes: Notes, recording: Recording) -> Iterator[StoryLine]:
    """The kernel of run-time 1 has chosen the steps."""
    steps, waiting = notes.steps.copy(), set()  # threads that are in a call in which they left
    words = Wording(replace(notes, steps=steps), None, recording, Learned())
    for at in range(len(steps)):
        note: Note = notes.at(at)
        if note.kind == NoteKind.STEP and note.thread in waiting:
            steps["kind"][at] = NoteKind.RETURNS
        if note.kind != NoteKind.OVERDUE:
            waiting.discard(note.thread)
        if note.kind == NoteKind.LEAVES and Sync.LOCK <= note.call <= Sync.JOIN:
            waiting.add(note.thread)
        if note.kind == NoteKind.GAP:
            yield _gap(note.thread, note.value)
        else:
            yield (
                _ending(words.line(at), recording) if note.kind == NoteKind.LAST else words.line(at)
            )


def _with_sources(lines: Sequence[Line], recording: Recording) -> Iterator[StoryLine]:
    """A command's recording has no sources, so they are read from where it was compiled."""
    linecache.checkcache()
    for each in lines:
        is_here = each.file and os.path.isfile(each.file)  # noqa: PTH113 - any name is safe
        source = linecache.getline(each.file or "", each.line or 0).strip() if is_here else ""
        stack = tuple(StoryFrame(*frame) for frame in each.stack)
        fields = each._asdict()
        fields["stack"], moment = stack, fields.pop("moment")
        event = event_after(recording, *moment) if moment else None
        yield StoryLine(**fields, source=source or None, before_event=event)
