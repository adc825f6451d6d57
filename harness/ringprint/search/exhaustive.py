"""A search of every schedule that differs, and what may be said once it is over."""

from collections.abc import Iterator
from dataclasses import replace

from ringprint.base.errors import BadInput
from ringprint.base.halt import Halt, Halted
from ringprint.base.progress import Progress
from ringprint.elf.symbols import Symbols
from ringprint.elf.warnings import warnings_in
from ringprint.engines import Boot
from ringprint.engines.searching import (
    MAX_EXHAUSTIVE_MOVES,
    MAX_EXHAUSTIVE_THREADS,
    Coverage,
    Findings,
    Gap,
    Searcher,
)

DEFAULT_SCHEDULES = 200_000
MAX_PREEMPTIONS = MAX_EXHAUSTIVE_MOVES

_GAPS = {
    Gap.LENGTH: (
        f"A run reached the step limit, or took more than {MAX_EXHAUSTIVE_MOVES:,} steps beside "
        "other threads. Give the threads less to do, and let each of them end or wait."
    ),
    Gap.THREADS: f"A run made more than {MAX_EXHAUSTIVE_THREADS} threads. Use fewer.",
    Gap.LOOP: (
        "A loop{place} was not followed to its end. It waits or works for hundreds of rounds that "
        "are not all alike, as when it counts its tries. Give it a small bound, or drop the count."
    ),
    Gap.CLOCK: (
        "The program reads the clock, and has a loop that waits, which can take any time. "
        "Leave out one of the two."
    ),
    Gap.UNSTOPPABLE: (
        "Another thread{place} uses a thread-local variable that its owner hands to the C library, "
        "where the owner is never switched out. Make it an ordinary variable."
    ),
    Gap.SET_UP: (
        "A choice before the first thread was made, such as a spurious wake-up, was only tried one "
        "way. Leave out the check that asks it."
    ),
}


def check_request(strategy: str, preemptions: int | None, cluster: str | None) -> None:
    if strategy != "exhaustive":
        if preemptions is not None:
            raise BadInput(
                "Only an exhaustive search has --preemptions. Add --strategy exhaustive."
            )
    elif preemptions is not None and not 0 <= preemptions <= MAX_PREEMPTIONS:
        raise BadInput(f"--preemptions is {preemptions}. Give 0 to {MAX_PREEMPTIONS:,}.")
    elif cluster is not None:
        raise BadInput("An exhaustive search runs in one QEMU. Leave out --cluster.")


def check_boot(boot: Boot) -> None:
    context = boot.context
    if context.runtime == 1:
        raise BadInput("Run-time 1 has no exhaustive search. Remove program.runtime.")
    if context.memory_model != "sc":
        raise BadInput(
            f"The memory model {context.memory_model} is beyond an exhaustive search, which covers "
            "sc. Use --memory-model sc, or another --strategy."
        )
    if context.order != "memory":
        raise BadInput("An exhaustive search has to see every access. Leave out --order sync.")


def exhaust(
    searcher: Searcher, schedules: int, progress: Progress, time_limit_s: float | None
) -> Findings:
    """After Ctrl-C, or when the time is up, returns what there is, with the reason in `stopped`."""
    latest = Findings(coverage=Coverage())

    def on_news(findings: Findings) -> None:
        nonlocal latest
        latest = findings
        progress(f"{findings.schedules:,} schedules, and there are more")

    progress("0 schedules")
    try:
        with Halt(time_limit_s) as halt:
            searcher.exhaust(schedules, on_news, halt)
    except Halted:
        return replace(latest, stopped="time")
    except KeyboardInterrupt:
        return replace(latest, stopped="interrupt")
    return latest


def gaps_in(coverage: Coverage, boot: Boot) -> Iterator[str]:
    """Why schedules may have been left out, even if the search came to its end."""
    for gap in coverage.gaps:
        file, line = Symbols(boot.program).place(coverage.gap_pc)
        yield _GAPS[gap].format(place=f" at {file}:{line}" if file else "")
    if warnings_in(boot.program):
        yield "Some assembly may touch memory unseen, so its order was not varied."
