"""A pool of a Dask cluster's workers.

Each task is pinned to a worker that has been checked. Left to itself, Dask would give tasks to any
worker that joins, and could move a replay back to the worker that recorded.
"""

import concurrent.futures
import operator
import pickle
import pkgutil
import queue
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import distributed
from dask.task_spec import Task as Call

from ringprint.base.errors import NoAnswer
from ringprint.pool import remote
from ringprint.pool.base import Lost, Pool, Task, Work, Worker
from ringprint.pool.connection import Pending, Versions, connect, reason

_ROLL_CALL_S = 0.5
_GLANCE_S = 0.02
_INSTALL = "Install the same ringprint here and on every worker, and restart the workers."


class Cluster(Pool):
    def __init__(
        self, address: str, jobs: int | None, wait_s: float, progress: Callable[[str], None]
    ) -> None:
        super().__init__(most_at_once=jobs)
        self._address, self._wait_s, self._progress = address, wait_s, progress
        self._workers: dict[str, Worker] = {}  # by address, as are the next
        self._joining: dict[str, tuple[str, int, Pending]] = {}  # name, threads, introduction
        self._addresses: dict[Worker, str] = {}
        self._works: dict[Work[Any, Any], Any] = {}  # their pickles, as the cluster holds them
        self._pending: dict[Task[Any], Pending] = {}
        self._ended: queue.SimpleQueue[tuple[Task[Any], Pending]] = queue.SimpleQueue()
        self._roll_call: Pending | None = None
        self._called_at = self._staffed_at = 0.0
        self._versions = Versions()
        with self._explaining(), ExitStack() as stack:
            connection = stack.enter_context(connect(address, wait_s, self._versions))
            self._client, self._spawn = connection.client, connection.spawn
            self._gather_workers()
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except NoAnswer as error:
            raise self._versions.explain(error) from None

    def _gather_workers(self) -> None:
        """Waits for one worker at least, and for all that are there to be checked."""
        started = self._staffed_at = time.monotonic()
        while not self._workers or (self._joining and not self._is_overdue(started)):
            time.sleep(_GLANCE_S)
            self._follow_workers()

    def _start(self, task: Task[Any]) -> None:
        pending = self._spawn(self._perform(task, self._addresses[task.worker]))
        self._pending[task] = pending
        pending.add_done_callback(lambda _: self._ended.put((task, pending)))

    def _collect(self, timeout_s: float) -> Iterator[tuple[Task[Any], object]]:
        with self._explaining(), suppress(queue.Empty):
            self._follow_workers()
            ended = [self._ended.get(timeout=timeout_s)]
            ended += (self._ended.get() for _ in range(self._ended.qsize()))
            for task, pending in ended:
                del self._pending[task]
                yield task, _outcome(task.worker, pending)

    def _follow_workers(self) -> None:
        now = time.monotonic()
        if self._roll_call is None and now - self._called_at >= _ROLL_CALL_S:
            known = {*self._workers, *self._joining}
            self._roll_call, self._called_at = self._spawn(self._call_roll(known)), now
        if self._roll_call and self._roll_call.done():
            answer, self._roll_call = self._roll_call, None
            if answer.cancelled() or answer.exception():
                raise self._silence()
            self._update(*answer.result())
        elif self._roll_call and self._is_overdue(self._called_at):
            raise self._silence()
        for address in [address for address, each in self._joining.items() if each[2].done()]:
            self._admit(address, *self._joining.pop(address))
        if self._workers:
            self._staffed_at = now
            return
        self._progress(f"waiting for a worker at {self._address}")
        if self._is_overdue(self._staffed_at) and not self._roll_call:  # or it may be the scheduler
            raise NoAnswer(
                f"The cluster at {self._address} has had no worker to use for {self._wait_s:g} s. "
                f"Start one with `dask worker {self._address}`, or raise --cluster-wait."
            )

    def _update(self, present: set[str], new: dict[str, Any]) -> None:
        for address in self._joining.keys() - present:
            self._joining.pop(address)[2].cancel()
        for address in self._workers.keys() - present:
            worker = self._workers.pop(address)
            del self._addresses[worker]
            self._remove(worker)
        for task, pending in self._pending.items():
            if task.worker not in self._addresses:
                pending.cancel()
        for address, facts in new.items():
            name = address if facts["name"] == address else f"{facts['name']} ({address})"
            introduction = self._spawn(self._introduce(address, name))
            self._joining[address] = name, facts["nthreads"], introduction

    def _admit(self, address: str, name: str, threads: int, introduction: Pending) -> None:
        if introduction.cancelled():
            return  # the next roll call finds it again, if it is still there
        if error := introduction.exception():
            raise NoAnswer(f"The worker {name} cannot load ringprint: {reason(error)}. {_INSTALL}")
        facts = introduction.result()
        if facts["release"] != remote.release():
            raise NoAnswer(
                f"The worker {name} on {facts['host']} has another version of ringprint: "
                f"{facts['release']}, and this is {remote.release()}. {_INSTALL}"
            )
        if facts["problem"]:
            raise NoAnswer(f"The worker {name} on {facts['host']} cannot run: {facts['problem']}")
        worker = self._workers[address] = Worker(name, facts["host"])
        self._addresses[worker] = address
        self._add(worker, threads)

    def _is_overdue(self, since: float) -> bool:
        return time.monotonic() - since > self._wait_s

    def _silence(self) -> NoAnswer:
        return NoAnswer(
            f"The Dask scheduler at {self._address} has stopped answering. "
            "Check its log, and start it again."
        )

    async def _call_roll(self, known: set[str]) -> tuple[set[str], dict[str, Any]]:
        """The addresses of all workers, and the scheduler's facts on those that are new."""
        present = set(await self._client.nthreads())
        if present <= known:
            return present, {}
        workers = (await self._client.scheduler.identity())["workers"]
        return set(workers), {address: workers[address] for address in workers.keys() - known}

    async def _introduce(self, address: str, name: str) -> Any:
        """The version comes first, since a task can be the end of a worker of another."""
        question = {"msg": {"op": "versions"}, "workers": [address], "on_error": "ignore"}
        answers = await self._client.scheduler.broadcast(**question)
        self._versions.note(f"the worker {name}", answers.get(address))
        return await self._call(address, "introduce", priority=1)

    async def _perform(self, task: Task[Any], address: str) -> Any:
        if task.work not in self._works or self._works[task.work].status in ("cancelled", "error"):
            # Unlike scattered data, the result of a task outlives the workers that hold it.
            pickled = pickle.dumps(task.work)
            self._works[task.work] = self._client.submit(bytes, pickled, key=_key("work"))
        arguments = remote.release(), self._works[task.work], pickle.dumps(task.item)
        return await self._call(address, "perform", *arguments)

    async def _call(self, address: str, name: str, *arguments: object, priority: int = 0) -> Any:
        """Calls a function of `remote`, which is looked up only on the worker."""
        function = Call(None, pkgutil.resolve_name, f"{remote.__name__}:{name}")
        future = self._client.submit(
            operator.call, function, *arguments, key=_key(name), workers=address, priority=priority
        )
        try:
            return await future
        finally:
            future.release()


def _outcome(worker: Worker, pending: Pending) -> object:
    gone = (distributed.KilledWorker, concurrent.futures.CancelledError, OSError)
    try:
        if (answer := pending.result()) != remote.ABANDONED:
            return pickle.loads(answer)
    except gone:
        pass
    except Exception as error:
        raise NoAnswer(
            f"The worker {worker.name} failed: {reason(error)}. Check its log."
        ) from None
    return Lost(
        f"One worker after another was lost over a task, the last being {worker.name}. "
        "Check its log, and whether it ran out of memory."
    )


def _key(name: str) -> str:
    return f"ringprint-{name}-{uuid.uuid4().hex}"
