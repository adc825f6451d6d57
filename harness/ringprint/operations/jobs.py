"""Spreads independent work over local processes."""

import functools
from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

from ringprint.pool import Pulse, local_pool

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_processes(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Generator[Result, None, None]:
    """Yields work(item) for each item, in order. `work`, items and results must pickle.

    Closing the generator interrupts the work under way and waits for it to clean up. Work whose
    process dies is not tried again, since it may have written half of its files.
    """
    with local_pool(jobs, tries=1) as pool:
        yield from pool.map(functools.partial(_without_pulse, work), items)


def _without_pulse(work: Callable[[Item], Result], item: Item, _: Pulse) -> Result:
    return work(item)
