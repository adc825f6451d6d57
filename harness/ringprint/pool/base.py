"""What all pools share: which task goes to which worker, and what happens when one is lost."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar

from ringprint.base.errors import NoAnswer

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work calls this now and then, with anything. It raises if the result is no longer wanted.
CheckCancelled = Callable[[object], None]
Work = Callable[[Item, CheckCancelled], Result]

TRIES = 3
_TICK_S = 0.25


@dataclass(frozen=True)
class Worker:
    name: str
    host: str


@dataclass(eq=False)
class Task(Generic[Result]):
    work: Work[Any, Result]
    item: object
    away_from: Worker | None
    worker: Worker = Worker("", "")  # the last to be given it
    tries: int = 0
    outcome: Result | Exception | None = None

    def result(self) -> Result:
        """Of a finished task: returns what its work returned, or raises what it raised."""
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome  # type: ignore[return-value]


class Lost(NoAnswer):
    """The outcome of a task whose worker went away."""


class Pool(ABC):
    """A context manager, whose end abandons the tasks under way.

    Work, items and results must pickle. Work is sent to a worker once, however many tasks share
    it, so it is the place for what is large. Each task finishes exactly once: one whose worker is
    lost starts again on another.
    """

    def __init__(self, *, most_at_once: int | None = None, tries: int = TRIES) -> None:
        self._most_at_once, self._tries = most_at_once, tries
        self._slots: dict[Worker, int] = {}
        self._hosts: Counter[str] = Counter()
        self._free: deque[Worker] = deque()  # an entry for each slot, the longest idle first
        self._waiting: list[Task[Any]] = []
        self._running: set[Task[Any]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def slots(self) -> int:
        """How many tasks can run at a time, as things stand."""
        slots = len(self._free) + len(self._running)
        return min(slots, self._most_at_once or slots)

    @property
    def has_room(self) -> bool:
        """Whether a slot is idle, and not too many tasks wait for another one."""
        return max(len(self._running), len(self._waiting)) < self.slots

    def submit(
        self, work: Work[Item, Result], item: Item, *, away_from: Worker | None = None
    ) -> Task[Result]:
        """The task waits for another host than `away_from`'s or, if none, for another worker."""
        task = Task(work, item, away_from)
        self._waiting.append(task)
        self._place()
        return task

    def wait(self) -> list[Task[Any]]:
        """The tasks that have finished. After a moment without any, returns none."""
        finished, again = [], []
        for task, outcome in self._collect(_TICK_S):
            self._running.remove(task)
            if task.worker in self._slots:
                self._free.append(task.worker)
            if isinstance(outcome, Lost) and task.tries < self._tries:
                again.append(task)
            else:
                task.outcome = outcome
                finished.append(task)
        self._waiting[:0] = again
        self._place()
        return finished

    def map(self, work: Work[Item, Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yields the result for each item, in order."""
        ahead = deque[Task[Result]]()
        finished: set[Task[Result]] = set()
        for item in items:
            while not self.has_room:
                finished.update(self.wait())
                yield from _leading(ahead, finished)
            ahead.append(self.submit(work, item))
        while ahead:
            finished.update(self.wait())
            yield from _leading(ahead, finished)

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _start(self, task: Task[Any]) -> None:
        """Hands the task to `task.worker`."""

    @abstractmethod
    def _collect(self, timeout_s: float) -> Iterable[tuple[Task[Any], object]]:
        """Each started task once, with its result, its exception or a `Lost`."""

    def _add(self, worker: Worker, slots: int = 1) -> None:
        self._slots[worker] = slots
        self._hosts[worker.host] += 1
        self._free += [worker] * slots

    def _remove(self, worker: Worker) -> None:
        del self._slots[worker]
        self._hosts -= Counter([worker.host])
        self._free = deque(each for each in self._free if each != worker)

    def _place(self) -> None:
        blocked: set[Worker | None] = set()
        for task in list(self._waiting):
            if len(self._running) >= self.slots:
                return
            if task.away_from in blocked or not (worker := self._free_worker(task.away_from)):
                blocked.add(task.away_from)
                continue
            self._free.remove(worker)
            self._waiting.remove(task)
            self._running.add(task)
            task.worker = worker
            task.tries += 1
            self._start(task)

    def _free_worker(self, away_from: Worker | None) -> Worker | None:
        free: Iterable[Worker] = self._free
        if away_from and len(self._hosts) > 1:
            free = (worker for worker in free if worker.host != away_from.host)
        elif away_from and len(self._slots) > 1:
            free = (worker for worker in free if worker != away_from)
        return next(iter(free), None)


def _leading(tasks: deque[Task[Result]], finished: set[Task[Result]]) -> Iterator[Result]:
    while tasks and tasks[0] in finished:
        finished.remove(tasks[0])
        yield tasks.popleft().result()


def attempt(
    work: Work[Item, Result], item: Item, check_cancelled: CheckCancelled
) -> Result | Exception:
    try:
        return work(item, check_cancelled)
    except Exception as error:
        return error
