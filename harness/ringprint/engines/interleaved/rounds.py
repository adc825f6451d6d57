"""What the searches of a command and of an image share: rounds, limits and random sizes."""

import time
from collections.abc import Callable, Iterator
from random import Random
from typing import Protocol, TypeVar

from ringprint.base.errors import NoAnswer
from ringprint.engines.searching import (
    INSTRUCTIONS_PER_MS,
    STEPS_PER_MS,
    Findings,
    Hit,
    Round,
    SearchTerms,
)

ROUND_SCHEDULES = 250

_NEWS_S = 0.1
_LIMIT_FACTOR = 20  # of the first run's length, where no timeout was given


class _Bench(Protocol):
    limit: int  # of a run, in instructions


class _Trial(Protocol):
    @property
    def instructions(self) -> int: ...


Trial = TypeVar("Trial", bound=_Trial)


def run_rounds(
    rounds: range,
    schedules: int,
    terms: SearchTerms,
    run_each: Callable[[range], Iterator[Findings]],
    on_news: Callable[[Round], None],
) -> None:
    """`run_each` is given the schedules of one round, and yields what each came to."""
    for number in rounds:
        start = number * ROUND_SCHEDULES
        if start >= schedules:
            return on_news(Round(number, Findings(), is_over=True))
        findings, told_at = Findings(), 0.0
        for latest in run_each(range(start, min(start + ROUND_SCHEDULES, schedules))):
            findings = findings.then(latest)
            if latest.hits and not terms.keep_going:
                return on_news(Round(number, findings, is_over=True))
            if latest.hits or time.monotonic() > told_at + _NEWS_S:
                on_news(Round(number, findings))
                told_at = time.monotonic()
        on_news(Round(number, findings, is_over=True))
    return None


def run_first(
    bench: _Bench, terms: SearchTerms, run: Callable[[], Trial], is_at_work: Callable[[Trial], bool]
) -> Trial:
    """Where no timeout was given, the first run's length sets the limit of all the others.

    `is_at_work` tells whether that run was cut short though it was getting on.
    """
    if not terms.step_ceiling:
        return run()
    usual, bench.limit = bench.limit, terms.step_ceiling // STEPS_PER_MS * INSTRUCTIONS_PER_MS
    trial = run()
    if is_at_work(trial):
        raise NoAnswer(
            f"The first schedule was still at work after {bench.limit:,} instructions, which is "
            "too long to search. Run a smaller part of the test, or set the limit with --timeout: "
            f"it allows {INSTRUCTIONS_PER_MS // 1000} million instructions for each second."
        )
    if trial.instructions < bench.limit:
        ample = _LIMIT_FACTOR * trial.instructions // INSTRUCTIONS_PER_MS * INSTRUCTIONS_PER_MS
        bench.limit = max(usual, ample)
    return trial


def in_steps(limit: int) -> int:
    return limit // INSTRUCTIONS_PER_MS * STEPS_PER_MS


def random_for(seed: int, schedule: int) -> Random:
    return Random(seed << 64 | schedule)


def any_size(limit: int, random: Random) -> int:
    """Below `limit`, and as often a small number as a large one, since runs vary in length."""
    return random.randrange(min(limit, 2 << random.randrange(limit.bit_length())))


def unrepeated(hit: Hit) -> NoAnswer:
    return NoAnswer(
        f"Schedule {hit.schedule + 1} failed in the search, but not in the same way when it was "
        "run again. That is a fault of ringprint's own: please report it, with the scenario."
    )
