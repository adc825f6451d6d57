"""Runs a shrunk schedule once more, and makes a story of the plugin's notes on it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, takewhile

from ringprint.engines.interleaved.machine import Stop
from ringprint.engines.interleaved.search.bench import Bench, Trial
from ringprint.engines.interleaved.search.notes import Event, Note, Notes, Point
from ringprint.engines.interleaved.search.wording import Deed, Frames, deed_at
from ringprint.engines.interleaved.steering import CLOCK, Guide
from ringprint.engines.searching import Line
from ringprint.recording.ending import Modules, Thread, is_users, read_ending

_TOLD_EDGE = 8  # lines at each end of a long turn of one thread's
_NEAR = 6  # accesses on each side of a preemption, whose memory is at stake if others touch it
_TOLD_FRAMES = 8
_OUTERMOST = ("_start", "__libc_start_main", "__libc_start_call_main")


class Teller:
    def __init__(self, modules: Modules) -> None:
        self._modules, self._notes = modules, Notes()
        self._at_stake: set[int] = set()  # the addresses whose order a preemption changed
        self._overtakers: set[int] = set()  # the first event to touch one, for each preemption
        self._last_deeds: dict[int, Deed] = {}  # by tid

    def tell(self, bench: Bench, guide: Guide) -> tuple[tuple[Line, ...], int]:
        """The lines, and how many came before them.

        Reading a process's mappings takes time in the guest, so another run is made for that.
        """
        notes = self._notes
        bench.run(replace(guide, tells=True, surveys=True), notes.on_survey)
        trial = bench.run(replace(guide, tells=True), notes.on_note)
        deeds = [self._deed(event) for event in notes.events]
        has_lines = any(deed and deed.file for deed in deeds)
        users = {at for at, deed in enumerate(deeds) if deed and _is_users(deed, has_lines)}
        for at, event in enumerate(notes.events):
            if event.note == Note.PREEMPT and event.instead != CLOCK:
                self._find_stakes(at, users)
        lines = (self._line(at, deed, has_lines=has_lines) for at, deed in enumerate(deeds))
        told = list(_shortened(list(_without_printing(filter(None, lines)))))
        return tuple(self._with_ending(told, trial)), notes.left_out

    def _deed(self, event: Event) -> Deed | None:
        mappings, tids = self._notes.mappings.get(event.thread, []), self._notes.tids.values()
        return deed_at(event.point, mappings, self._modules, tids) if event.point else None

    def _find_stakes(self, preemption: int, users: set[int]) -> None:
        """A step that is not one of `users` counts only if the thread was switched out at it."""
        events = self._notes.events
        thread = events[preemption].thread
        own = [
            at for at, each in enumerate(events) if (each.note, each.thread) == (Note.STEP, thread)
        ]
        before, after = [at for at in own if at < preemption], [at for at in own if at > preemption]
        around = [at for at in before[-_NEAR:] + after[:_NEAR] if at in users]
        near = list(filter(None, (events[at].access for at in around + after[:1])))
        overtakers = {
            at: access.address
            for at in range(preemption, after[0] if after else len(events))
            if (access := events[at].access) and any(_conflict(access, each) for each in near)
        }
        self._at_stake.update(overtakers.values())
        self._overtakers.update(list(overtakers)[:1])

    def _line(self, at: int, deed: Deed | None, *, has_lines: bool) -> Line | None:
        event = self._notes.events[at]
        tid = self._notes.tids.get(event.thread, 0)
        if event.note == Note.FREE:
            return Line(tid, "... from here on, all threads run at once", operation="gap")
        if event.note == Note.PREEMPT and event.instead == CLOCK:
            return Line(tid, "... time passes, while threads that could run are held up", True)
        if not deed:
            return None
        self._last_deeds[tid] = deed
        has_waited = bool(event.point and event.point.has_waited)
        words = deed.words + deed.sequel
        if has_waited and event.note == Note.STEP and deed.sequel:
            words = f"waits in {deed.operation}".removesuffix("_call")
        elif event.note == Note.RETURN and not deed.sequel:
            return None
        line = Line(tid, words, False, deed.file, deed.line, moment=event.moment)
        if event.note == Note.PREEMPT:
            words = f"is switched out before it {deed.intent or deed.words}"
            line = line._replace(action=words, is_preemption=True, operation="switch")
            return line._replace(is_key=True, stack=deed.frames)
        if event.note == Note.YIELD:
            return None if has_lines and not deed.file else line._replace(action="gives way")
        if deed.variable:
            is_at_stake = event.point and event.point.address in self._at_stake
            is_told = (deed.file or not has_lines) and (is_at_stake or not deed.is_inner)
        else:
            is_told = not (deed.is_inner and has_lines)
        if not tid or deed.is_routine or not is_told:
            return None
        line = line._replace(operation=deed.operation, variable=deed.variable, value=deed.value)
        return line._replace(is_key=True, stack=deed.frames) if at in self._overtakers else line

    def _with_ending(self, told: list[Line], trial: Trial) -> list[Line]:
        ending, last = read_ending(trial.report, self._modules), told[-1].thread if told else 0
        if not ending:
            words = "is still running" if trial.stop == Stop.COUNT else "ends with the kernel"
            return [*told, Line(last, words, operation="end")]
        if ending.kind == "deadlock":
            return [*told, *map(self._stuck, ending.threads)]
        # After a thread's crash, the others go on only until the kernel has stopped them.
        tids, events = self._notes.tids, self._notes.events
        if own := [each.moment[1] for each in events if tids.get(each.thread, 0) == ending.thread]:
            told = list(takewhile(lambda line: not line.moment or line.moment[1] <= own[-1], told))
        end = Line(
            ending.thread or last, ending.description, False, ending.file, ending.line, "end"
        )
        if ending.thread and ending.threads:
            end = end._replace(is_key=True, stack=self._stack_of(ending.threads[0]))
        return [*told, end]

    def _stuck(self, thread: Thread) -> Line:
        names = [each.function for each in thread.frames if each.function]
        names = [name for name in names if name not in _OUTERMOST]
        names[_TOLD_FRAMES:] = ["..."] * (len(names) > _TOLD_FRAMES)
        words = "waits for ever" + (f", in {' < '.join(names)}" if names else "")
        line = Line(thread.tid, words, False, thread.file, thread.line, "end")
        return line._replace(is_key=True, stack=self._stack_of(thread))

    def _stack_of(self, thread: Thread) -> Frames:
        """With lines, if the thread is still where it was last seen."""
        deed = self._last_deeds.get(thread.tid)
        outer = [frame.pc for frame in thread.frames[1:]]
        if deed and outer and [call.pc for call in deed.calls[1:]] == outer:
            return deed.frames
        return tuple((frame.function, None, None) for frame in thread.frames)


def _is_users(deed: Deed, has_lines: bool) -> bool:
    return is_users(deed.calls[0].path) and bool(deed.file or not has_lines)


def _conflict(one: Point, other: Point) -> bool:
    return bool(one.verb) and one.address == other.address and {one.verb, other.verb} != {"reads"}


def _without_printing(lines: Iterable[Line]) -> Iterator[Line]:
    """A run-time writes a message in many pieces, of which the first will do."""
    for (_, is_piece), group in groupby(
        lines, lambda at: (at.thread, at.operation == "write_call" and not at.file)
    ):
        turn = list(group)
        yield from turn[:1] if is_piece and len(turn) > _TOLD_EDGE // 2 else turn


def _shortened(lines: list[Line]) -> Iterator[Line]:
    for (thread, is_key), group in groupby(lines, lambda at: (at.thread, at.is_key)):
        turn = list(group)
        if len(turn) > 2 * _TOLD_EDGE + 1 and not is_key:
            gap = Line(thread, "... other steps", operation="gap")
            middle = turn[_TOLD_EDGE:-_TOLD_EDGE]
            calls = [each for each in middle if not each.variable]
            turn[_TOLD_EDGE:-_TOLD_EDGE] = [gap, *calls[:_TOLD_EDGE], gap] if calls else [gap]
        yield from turn
