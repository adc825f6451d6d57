"""The pool that a user asks for."""

import importlib.util
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.pool.base import Pool
from ringprint.pool.local import local_pool
from ringprint.scenario.values import MAX_DURATION_S, parse_seconds

_WAIT_S = 20
_MAX_LOCAL_JOBS = 256
_ADDRESS = re.compile(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[\w:.%]+\]):(\d{1,5})", re.ASCII)


@dataclass(frozen=True)
class PoolChoice:
    """Checked when it is made, so that a mistake is reported before anything is built."""

    jobs: int | None = None  # by default one, or all that a cluster has
    cluster: str | None = None  # the address of a Dask scheduler
    wait_s: float = _WAIT_S  # for that scheduler to answer, and for it to have a worker

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise BadInput(f"--jobs cannot be {self.jobs}. Ask for 1 or more.")
        if self.cluster is None:
            if (self.jobs or 1) > _MAX_LOCAL_JOBS:
                raise BadInput(
                    f"Without --cluster, --jobs can be {_MAX_LOCAL_JOBS} at most. Ask for fewer."
                )
        elif not (found := _ADDRESS.fullmatch(self.cluster)) or not 0 < int(found[1]) < 1 << 16:
            raise BadInput(
                f"{self.cluster!r} is not the address of a Dask scheduler. "
                "Write tcp://HOST:PORT or tls://HOST:PORT, as `dask scheduler` prints it."
            )
        elif importlib.util.find_spec("distributed") is None:
            raise NoAnswer(
                "--cluster needs Dask, which is not installed. Install ringprint with its extra: "
                "`pip install 'ringprint[cluster]'`, or `pip install '.[cluster]'` in a checkout."
            )

    @classmethod
    def of(cls, jobs: int | None, cluster: str | None, wait: float | str | None) -> Self:
        return cls(jobs, cluster, _WAIT_S if wait is None else duration("--cluster-wait", wait))

    def open(self, progress: Callable[[str], None]) -> Pool:
        if self.cluster is None:
            return local_pool(self.jobs or 1)
        progress(f"connecting to {self.cluster}")
        from ringprint.pool.cluster import Cluster  # Dask is slow to import

        return Cluster(self.cluster, self.jobs, self.wait_s, progress)


def duration(option: str, value: float | str) -> float:
    """In seconds, from a number of them or from text such as "8h"."""
    with suppress(ValueError):
        if 0 < (seconds := parse_seconds(value)) <= MAX_DURATION_S:
            return seconds
    raise BadInput(
        f"{option} cannot be {value!r}. Write a duration such as 90s, 30m or 8h: "
        "more than 0, and a year at most."
    )
