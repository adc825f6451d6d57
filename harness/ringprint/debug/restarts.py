"""Moves through an image's run on a reel, where every way back begins with a new boot.

Entering a handler executes no instruction, so a count can stand for several moments. The registers
tell them apart, and also show whether a new boot has repeated the run.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ringprint.base.errors import BadInput
from ringprint.debug.image import ImageScene, describe_end, kernel_description, kernel_files
from ringprint.debug.interface import Ended, Files, Interrupted, Stop, Timeline
from ringprint.engines import Observed
from ringprint.engines.tape import Point, PointKind, Poll, Reel, left_the_reel
from ringprint.recording import Recording
from ringprint.recording.checkpoints import checkpoint_count, cpu_state
from ringprint.recording.contents import GENERAL

_TRAIL = 48  # instructions that are stepped through at once, since gdb is likely to go back again
_CROWD = 16  # hits, after which a search for the last one leaps ahead


class _Moment(NamedTuple):
    instructions: int
    registers: tuple[int, ...] = ()  # none if the count says it all


class _Hit(NamedTuple):
    moment: _Moment  # before a breakpoint's instruction, and after a watchpoint's
    point: Point | None


def checkpoint_named(recording: Recording, name: str) -> int | None:
    """Such a run has no events, so 0:N is a checkpoint. `start` and `end` are none."""
    if name in ("start", "end"):
        return None
    found, count = re.fullmatch(r"0:([0-9]{1,10})", name), checkpoint_count(recording)
    if not found or int(found[1]) >= count:
        raise BadInput(
            f"{name!r} is no place in this run, which has checkpoints and no events. "
            f"Write start, end, or one of the checkpoints 0:0 to 0:{count - 1}."
        )
    return int(found[1])


class Restarts(Timeline):
    goes_back = True

    def __init__(self, recording: Recording, reel: Reel) -> None:
        self.recording, self._reel = recording, reel
        self.description = kernel_description(recording)
        self._trail: tuple[Sequence[Point], list[_Hit]] = (), []  # steps, under these watchpoints

    def files(self) -> Files:
        return kernel_files(self.recording)

    def describe(self) -> str:
        count = self._reel.instructions
        if count >= self._reel.end:
            return describe_end(self.recording)
        if count == self._reel.start:
            return "At the start."
        return f"After {count:,} instructions since power-on."

    def go_to(self, name: str, poll: Poll) -> None:
        number = checkpoint_named(self.recording, name)
        count = self._reel.start if name == "start" else self._reel.end
        if number is not None:
            count = int(cpu_state(self.recording, number)["instructions"])
        try:
            self._wind(count, poll)
        except Interrupted:
            self._halt()
        self._scene = ImageScene(self._reel, 1)

    def conclude(self) -> Observed:
        self._scene = None
        self._reel.finish()
        return self._reel.replay

    def run(self, points: Sequence[Point], poll: Poll) -> Stop:
        def action() -> Stop:
            if point := self._reel.run(self._reel.end, points, poll):
                return Stop("point", point)
            raise Ended

        return self._move(action)

    def step(self, thread: int, points: Sequence[Point], poll: Poll, *, is_alone: bool) -> Stop:
        if self._reel.instructions >= self._reel.end:
            raise Ended
        return self._move(lambda: _after_step(self._reel.step(points)))

    def run_back(self, points: Sequence[Point], poll: Poll) -> Stop:
        def action() -> Stop:
            hit = self._last_hit(points, poll) if points else None
            if hit is None:
                self._wind(self._reel.start, poll)
                return Stop("start")
            is_break = hit.point and hit.point.kind == PointKind.BREAK
            self._reach(hit.moment if is_break else self._before(hit.moment, points, poll)[0], poll)
            return Stop("point", hit.point)

        return self._move(action)

    def step_back(
        self, thread: int, points: Sequence[Point], poll: Poll, *, is_alone: bool
    ) -> Stop:
        def action() -> Stop:
            if self._reel.instructions == self._reel.start:
                return Stop("start")
            moment, point = self._before(self._now(), points, poll)
            self._reach(moment, poll)
            return _after_step(point)

        return self._move(action)

    def _move(self, action: Callable[[], Stop]) -> Stop:
        if self.has_ended:
            raise Ended
        try:
            stop = action()
        except Interrupted:
            stop = Stop("interrupt")
            self._halt()
        self._scene = ImageScene(self._reel, 1)
        return stop

    def _halt(self) -> None:
        """At a moment that steps can find again."""
        if self._reel.instructions < self._reel.end:
            self._reel.step(())

    def _now(self) -> _Moment:
        (cpu,) = self._reel.cpus()
        if cpu["instructions"] >= self._reel.end:
            return _Moment(self._reel.end)
        return _Moment(int(cpu["instructions"]), tuple(int(cpu[n]) for n in (*GENERAL, "rip")))

    def _wind(self, count: int, poll: Poll) -> None:
        count = max(count, self._reel.start)
        if count < self._reel.instructions:
            self._reel.restart()
        self._reel.run(count, (), poll)

    def _steps_to(self, goal: _Moment, points: Sequence[Point], poll: Poll) -> list[_Hit]:
        steps = [_Hit(self._now(), None)]
        while steps[-1].moment != goal:
            if steps[-1].moment.instructions >= min(goal.instructions + 1, self._reel.end):
                raise left_the_reel()
            poll()
            point = self._reel.step(points)
            steps.append(_Hit(self._now(), point))
        return steps

    def _reach(self, moment: _Moment, poll: Poll) -> None:
        if self._reel.instructions >= moment.instructions:
            self._reel.restart()
        self._wind(moment.instructions - 1, poll)
        self._steps_to(moment, (), poll)

    def _before(self, moment: _Moment, points: Sequence[Point], poll: Poll) -> _Hit:
        """The moment one step earlier, and the watchpoint that this step meets."""
        watches = [point for point in points if point.kind != PointKind.BREAK]
        known, trail = self._trail
        if known != watches or moment not in (hit.moment for hit in trail[2:]):
            self._wind(moment.instructions - _TRAIL, poll)
            trail = self._steps_to(moment, watches, poll)
            self._trail = watches, trail
        at = [hit.moment for hit in trail].index(moment)
        return _Hit(trail[at - 1].moment, trail[at].point)

    def _last_hit(self, points: Sequence[Point], poll: Poll) -> _Hit | None:
        """Each hit takes milliseconds, so it leaps over crowds, and returns if it leapt too far."""
        reel, last = self._reel, None
        low, high = reel.start, reel.instructions
        while low < high:
            self._wind(low, poll)
            leapt_to = 0
            for number, last in enumerate(self._hits(points, high, poll), 1):
                low, leapt_to = last.moment.instructions - 1, 0
                if number % _CROWD == 0 and high - low > 2 * _CROWD:
                    reel.run(middle := (low + high) // 2, (), poll)
                    leapt_to = middle + 1
            high = leapt_to
        return last

    def _hits(self, points: Sequence[Point], count: int, poll: Poll) -> Iterator[_Hit]:
        """Those of the instructions before this count."""
        reel = self._reel
        # It runs one further, since QEMU may not report a watchpoint where it stops anyway.
        point = reel.run(count + 1, points, poll)
        while point:
            now, is_break = self._now(), point.kind == PointKind.BREAK
            if now.instructions + is_break > count:
                return
            yield _Hit(now, point)
            poll()
            is_in_the_way = is_break and self._now() == now
            point = reel.step(points) if is_in_the_way else None
            point = point or reel.run(count + 1, points, poll)


def _after_step(point: Point | None) -> Stop:
    return Stop("point", point) if point else Stop("step")
