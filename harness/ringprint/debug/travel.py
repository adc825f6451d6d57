"""Moves through a run on a tape, forwards and backwards: by a step, or on to a point."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

from ringprint.base.errors import NoAnswer
from ringprint.debug.interface import Ended, Interrupted, Scene, Stop, Timeline, never_stop
from ringprint.engines import Observed
from ringprint.engines.tape import (
    EVERYWHERE,
    Lookout,
    Point,
    PointKind,
    Poll,
    Position,
    Sighting,
    Tape,
)
from ringprint.recording import Event, Recording

_LONGEST_BLOCK = 512  # instructions that QEMU runs in one straight line
_TRAIL = 128  # more instructions that are listed, since gdb is likely to step back again
_ONE_INSTRUCTION = 2  # as a distance between positions
_FORWARDS, _BACKWARDS = 1, -1


class _Skipped(NamedTuple):
    """A stretch of the run, up to where the tape is, whose points have not been looked for."""

    direction: int
    origin: Position
    thread: int  # that was stepped, and so has met no breakpoint


class Travel(Timeline):
    """A subclass knows what was recorded: its threads, its files and where its events are."""

    goes_back = True

    def __init__(self, recording: Recording, tape: Tape) -> None:
        self.recording, self.tape = recording, tape
        self.first, self.last = tape.start, tape.end  # of the part of the run that gdb is shown
        self.process = 0
        self._skipped: _Skipped | None = None
        # All that a thread ran from the first of these sightings up to the position.
        self._trail: tuple[Lookout, list[Sighting], Position] = Lookout(), [], 0

    @abstractmethod
    def _look(self, tape_thread: int | None) -> Scene:
        """At the tape as it stands. The current thread is the given one, or else who runs."""

    @abstractmethod
    def _reach(self, name: str, event: Event, poll: Poll) -> Scene:
        """Winds the tape to an event. `name` tells `start` and `end` from any other."""

    def go_to(self, name: str, poll: Poll) -> None:
        event = self.recording.find_event(name)
        self._skipped = None
        try:
            self._scene, self.event = self._reach(name, event, poll), event
        except Interrupted:
            self._halt()

    def conclude(self) -> Observed:
        self._scene = self.event = None
        self.tape.finish()
        return self.tape.replay

    def run(self, points: Sequence[Point], poll: Poll) -> Stop:
        return self._move(_FORWARDS, self._run, points, poll)

    def run_back(self, points: Sequence[Point], poll: Poll) -> Stop:
        return self._move(_BACKWARDS, self._run_back, points, poll)

    def step(self, thread: int, points: Sequence[Point], poll: Poll, *, is_alone: bool) -> Stop:
        return self._move(_FORWARDS, partial(self._step, thread), points, poll, thread * is_alone)

    def step_back(
        self, thread: int, points: Sequence[Point], poll: Poll, *, is_alone: bool
    ) -> Stop:
        action = partial(self._step_back, thread)
        return self._move(_BACKWARDS, action, points, poll, thread * is_alone)

    def forget_skipped(self) -> None:
        self._skipped = None

    def _move(
        self,
        direction: int,
        action: Callable[[Lookout, Poll], Stop],
        points: Sequence[Point],
        poll: Poll,
        lone_thread: int = 0,
    ) -> Stop:
        own = self.scene.tape_thread(lone_thread or self.scene.current)
        lookout, here = Lookout(points, self.process), self.tape.position
        skipped = self._skipped if self._skipped and self._skipped.direction == direction else None
        self.event = self._skipped = None
        try:
            if not lone_thread:
                return (skipped and self._catch_up(skipped, lookout, poll)) or action(lookout, poll)
            stop = action(Lookout((), self.process), poll)
            if skipped or abs(self.tape.position - here) > _ONE_INSTRUCTION:
                self._skipped = skipped or _Skipped(direction, here, own)
                return stop
            watches = Lookout([p for p in points if p.kind != PointKind.BREAK], self.process)
            return self._catch_up(_Skipped(direction, here, own), watches, poll) or stop
        except Interrupted:
            self._halt()
            return Stop("interrupt")

    def _catch_up(self, skipped: _Skipped, lookout: Lookout, poll: Poll) -> Stop | None:
        """Stops at the first point that was passed on the way here, or else stays."""
        if not lookout.points:
            return None
        here = self.tape.position
        if skipped.direction == _BACKWARDS:
            passed = self._behind(lookout, skipped.origin, here, poll)
        else:
            self.tape.go_to(skipped.origin, poll)
            passed = chain.from_iterable(self._ahead(lookout, here, poll))
        for seen in passed:
            if _is_access(seen) or seen.thread != skipped.thread:
                return self._stop_at(seen, skipped.direction, poll)
        self.tape.go_to(here, poll)
        return None

    def _halt(self) -> None:
        self.event = None
        self._arrive(min(max(self.tape.position & -2, self.first), self.last), None, never_stop)

    def _arrive(self, position: Position, tape_thread: int | None, poll: Poll) -> None:
        self.tape.go_to(position, poll)
        self._scene = self._look(tape_thread)

    def _stop_at(self, seen: Sighting, direction: int, poll: Poll) -> Stop:
        """A watchpoint stops beyond its instruction, whichever way the replay is going."""
        self._arrive(seen.position + direction * _is_access(seen), seen.thread, poll)
        return Stop("point", seen.point) if seen.point else Stop("step")

    def _ahead(self, lookout: Lookout, end: Position, poll: Poll) -> Iterator[list[Sighting]]:
        """All that is seen of one instruction after another, but for a breakpoint right here."""
        here = self.tape.position
        while batch := self.tape.first(lookout, end, poll):
            batch = [s for s in batch if s.position > here or not s.point or _is_access(s)]
            for _, sightings in groupby(batch, key=lambda seen: seen.position):
                yield list(sightings)
            self.tape.go_to(self.tape.position + self.tape.position % 2, poll)

    def _behind(
        self, lookout: Lookout, end: Position, floor: Position, poll: Poll
    ) -> Iterator[Sighting]:
        """From the latest back."""
        while end > floor:
            start = max(self.tape.shortcut_before(end), floor & -2)
            self.tape.go_to(start, poll)
            batch = [s for s in self.tape.last(lookout, end, poll) if s.position >= floor]
            yield from reversed(batch)
            end = batch[0].position if batch else start

    def _run(self, lookout: Lookout, poll: Poll) -> Stop:
        for seen, *_ in self._ahead(lookout, self.last, poll):
            return self._stop_at(seen, _FORWARDS, poll)
        raise Ended

    def _run_back(self, lookout: Lookout, poll: Poll) -> Stop:
        if lookout.points:
            for seen in self._behind(lookout, self.tape.position, self.first, poll):
                return self._stop_at(seen, _BACKWARDS, poll)
        self._go_to_start(poll)
        return Stop("start")

    def _go_to_start(self, poll: Poll) -> None:
        self._arrive(self.first, None, poll)

    def _step(self, thread: int, lookout: Lookout, poll: Poll) -> Stop:
        scene = self.scene
        own, pc, within = scene.tape_thread(thread), scene.pc(thread), scene.resumes_within(thread)
        lookout = replace(lookout, thread=own, within=within)
        while sightings := next(self._ahead(lookout, self.last, poll), None):
            seen = sightings[0]
            if seen.thread != own or seen.pc != pc:
                return self._stop_at(seen, _FORWARDS, poll)
            if _is_access(sightings[-1]):
                return self._stop_at(sightings[-1], _FORWARDS, poll)
            # The instruction may have entered the kernel, and is done only when that returns.
            self._arrive(seen.position + 1, own, poll)
            if self.scene.is_running(thread):
                return Stop("step")
            lookout = replace(lookout, within=EVERYWHERE)
        raise Ended

    def _step_back(self, thread: int, lookout: Lookout, poll: Poll) -> Stop:
        scene, here = self.scene, self.tape.position
        own, within = scene.tape_thread(thread), scene.left_within(thread)
        pc = scene.pc(thread) if within == EVERYWHERE else None
        footsteps = self._footsteps(Lookout((), self.process, own, within), here, poll)
        # An earlier attempt at the same instruction only faulted, unless that one repeats.
        earlier = (s for s in footsteps if s.pc != pc or here - s.position <= _ONE_INSTRUCTION)
        goal = next(earlier, None)
        if goal:
            self._arrive(goal.position, own, poll)
        if not goal or self.scene.current != thread:  # which is an earlier one with its stack
            self._arrive(here, own, poll)
            return Stop("start")
        if here - goal.position <= _ONE_INSTRUCTION:
            lookout = Lookout(
                [p for p in lookout.points if p.kind != PointKind.BREAK], self.process
            )
        return self._catch_up(_Skipped(_BACKWARDS, here, own), lookout, poll) or Stop("step")

    def _footsteps(self, lookout: Lookout, end: Position, poll: Poll) -> Iterator[Sighting]:
        """A thread's instructions from the latest back."""
        traced, trail, trail_end = self._trail
        if traced == lookout and trail and trail[0].position < end <= trail_end:
            yield from (seen for seen in reversed(trail) if seen.position < end)
            end = trail[0].position
        coarse = replace(lookout, is_coarse=True)
        while block := next(self._behind(coarse, end, self.first, poll), None):
            start = max(block.position - 2 * _TRAIL, self.first) & -2
            self.tape.go_to(start, poll)
            trail = self.tape.last(lookout, min(end, block.position + 2 * _LONGEST_BLOCK), poll)
            self._trail = lookout, trail, end
            yield from reversed(trail)
            end = trail[0].position if trail else start

    def _last_where(self, holds: Callable[[], bool], poll: Poll) -> None:
        """Winds the tape to the last count at which something holds that then never does again."""
        tape = self.tape
        low, high = tape.position & -2, tape.end
        tape.go_to(low, poll)
        while not holds():
            if low == tape.start:
                raise NoAnswer("The replay never reaches that event. Choose a later one.")
            low, high = tape.shortcut_before(low), low
            tape.go_to(low, poll)
        reach = 1 << 12  # it doubles, so that a near goal is found without going far
        while high - low > 2:
            middle = low + min(reach, (high - low) // 4 * 2)
            tape.go_to(middle, poll)
            low, high, reach = (middle, high, 2 * reach) if holds() else (low, middle, reach)
        tape.go_to(low, poll)


def _is_access(seen: Sighting) -> bool:
    return seen.point is not None and seen.point.kind != PointKind.BREAK


def diverged_before(event: Event) -> NoAnswer:
    return NoAnswer(
        f"The replay diverged, and ended before event {event.cpu}:{event.id}. "
        "`ringprint replay` says where. Choose an earlier event."
    )
