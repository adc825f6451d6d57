"""Shares a search's rounds out among QEMUs, here or on a cluster, and adds up what they find.

Rounds are independent and are added up in order, so how they are shared out changes nothing. Only a
search that is stopped early counts the rounds that were ahead of the others.
"""

import functools
import queue
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from ringprint.base.halt import Halt, Halted
from ringprint.base.progress import Progress, silent
from ringprint.engines.searching import Findings, Round, Searcher, Stop
from ringprint.pool import CheckCancelled, PoolChoice

_HERE = PoolChoice()
_TICK_S = 0.1
_GRACE_S = 5  # for a cluster's tasks to come back, once the time is up


class _Tally:
    def __init__(self, schedules: int, keep_going: bool) -> None:
        self._schedules, self._keep_going = schedules, keep_going
        # How many rounds in a row are over, and their sum. Ctrl-C cannot come between the two.
        self._settled = 0, Findings()
        self._ahead: dict[int, Round] = {}

    @property
    def is_over(self) -> bool:
        _, total = self._settled
        return total.schedules == self._schedules or (bool(total.hits) and not self._keep_going)

    def add(self, news: Round) -> None:
        self._ahead[news.number] = news
        number, total = self._settled
        while not self.is_over and number in self._ahead and self._ahead[number].is_over:
            self._settled = number + 1, total.then(self._ahead[number].findings)
            del self._ahead[number]
            number, total = self._settled

    def so_far(self, stopped: Stop | None = None) -> Findings:
        number, total = self._settled
        if self.is_over:
            return total
        for later in sorted(self._ahead.keys() - {number - 1}):
            total = total.then(self._ahead[later].findings)
        hits = total.hits if self._keep_going else total.hits[:1]
        return replace(total, hits=hits, stopped=stopped)


def search(
    searcher: Searcher,
    schedules: int,
    where: PoolChoice = _HERE,
    progress: Progress = silent,
    time_limit_s: float | None = None,
) -> Findings:
    """After Ctrl-C, or when the time is up, returns what there is, with the reason in `stopped`."""
    tally = _Tally(schedules, searcher.terms.keep_going)
    goal = f" of {schedules:,}" if time_limit_s is None else ""

    def on_news(news: Round) -> bool:
        tally.add(news)
        total = tally.so_far()
        if total.schedules or not news.first_steps:
            progress(f"{total.schedules:,}{goal} schedules")
        else:
            progress(f"{news.first_steps:,} steps into the first schedule")
        return tally.is_over

    progress(f"0{goal} schedules")
    try:
        if where.cluster is None:
            jobs = min(where.jobs or 1, schedules)
            shares = [range(job, schedules, jobs) for job in range(jobs)]
            _search_here(searcher, schedules, shares, time_limit_s, on_news)
        else:
            _search_cluster(searcher, schedules, where, progress, time_limit_s, on_news)
    except KeyboardInterrupt:
        return tally.so_far("interrupt")
    return tally.so_far("time")


def _search_here(
    searcher: Searcher,
    schedules: int,
    shares: list[range],
    time_limit_s: float | None,
    on_news: Callable[[Round], bool],
) -> None:
    """Runs a QEMU for each share of the rounds, until all have ended or `on_news` says so."""
    news: queue.SimpleQueue[Round | Future[None]] = queue.SimpleQueue()
    with ThreadPoolExecutor(len(shares)) as threads, Halt(time_limit_s) as halt:
        for share in shares:
            job = threads.submit(searcher.search, share, schedules, news.put, halt)
            job.add_done_callback(news.put)
        running = len(shares)
        while running:
            with suppress(queue.Empty, Halted):
                # A signal that another thread took waits no longer than this.
                item = news.get(timeout=_TICK_S)
                if not isinstance(item, Round):
                    running -= 1
                    item.result()
                elif on_news(item):
                    return


def _search_round(
    searcher: Searcher,
    schedules: int,
    task: tuple[int, float | None],
    check_cancelled: CheckCancelled,
) -> Round:
    number, time_limit_s = task
    latest = Round(number, Findings())

    def on_news(news: Round) -> bool:
        nonlocal latest
        check_cancelled(latest := news)
        return False

    _search_here(searcher, schedules, [range(number, number + 1)], time_limit_s, on_news)
    return latest


def _search_cluster(
    searcher: Searcher,
    schedules: int,
    where: PoolChoice,
    progress: Progress,
    time_limit_s: float | None,
    on_news: Callable[[Round], bool],
) -> None:
    work = functools.partial(_search_round, searcher, schedules)
    with where.open(progress) as pool:
        started = time.monotonic()
        submitted = running = 0
        is_past_end = False
        while True:
            left_s = None if time_limit_s is None else started + time_limit_s - time.monotonic()
            if left_s is not None and left_s <= (-_GRACE_S if running else 0):
                return
            while pool.has_room and not is_past_end and (left_s is None or left_s > 0):
                pool.submit(work, (submitted, left_s))
                submitted, running = submitted + 1, running + 1
                is_past_end = submitted == schedules
            for task in pool.wait():
                running -= 1
                news = task.result()
                is_past_end |= news.is_over and not news.findings.schedules
                if on_news(news):
                    return
