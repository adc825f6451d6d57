"""Pools on this machine.

A task here goes to a worker that the pool names, so that a soak replays away from where it
recorded, and interrupted work cleans up after itself. concurrent.futures, loky and Pebble all hand
tasks to whichever process is free.
"""

import contextlib
import multiprocessing
import signal
import socket
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from ringprint.base.interrupts import Interrupts
from ringprint.pool.base import TRIES, Lost, Pool, Task, Work, Worker, attempt

_GRACE_S = 30


def local_pool(jobs: int, *, tries: int = TRIES) -> Pool:
    return _ThisProcess() if jobs == 1 else _Processes(jobs, tries)


def _ignore(*_: object) -> None:
    """Local work is cancelled by a signal, so it has nothing to check."""


class _ThisProcess(Pool):
    def __init__(self) -> None:
        super().__init__()
        self._add(Worker("job 1", socket.gethostname()))

    def close(self) -> None:
        pass

    def _start(self, task: Task[Any]) -> None:
        pass

    def _collect(self, timeout_s: float) -> list[tuple[Task[Any], object]]:
        return [(task, attempt(task.work, task.item, _ignore)) for task in self._running]


@dataclass
class _Child:
    process: BaseProcess
    pipe: Connection
    works: dict[Work[Any, Any], int] = field(default_factory=dict)  # that it has, numbered


class _Processes(Pool):
    """A process starts with its first task, and stops when the pool closes or this one dies."""

    def __init__(self, jobs: int, tries: int) -> None:
        super().__init__(tries=tries)
        self._children: dict[Worker, _Child] = {}
        self._unsent: list[Task[Any]] = []
        for number in range(1, jobs + 1):
            self._add(Worker(f"job {number}", socket.gethostname()))

    def close(self) -> None:
        for child in self._children.values():
            child.process.terminate()
        for worker in list(self._children):
            self._reap(worker)

    def _start(self, task: Task[Any]) -> None:
        if task.worker in self._children:
            self._send(task)
        else:
            self._spawn(task.worker)
            self._unsent.append(task)  # sending would wait for its imports, and hold up the others

    def _send(self, task: Task[Any]) -> None:
        child = self._children[task.worker]
        new = None if task.work in child.works else task.work
        number = child.works.setdefault(task.work, len(child.works))
        with contextlib.suppress(ConnectionError):  # which `_collect` meets too
            child.pipe.send((number, new, task.item))

    def _collect(self, timeout_s: float) -> Iterator[tuple[Task[Any], object]]:
        while self._unsent:
            self._send(self._unsent.pop(0))
        busy = {self._children[task.worker].pipe: task for task in self._running}
        ready = wait(list(busy), timeout_s)
        for pipe in (pipe for pipe in busy if pipe in ready):
            try:
                outcome = pipe.recv()
            except (EOFError, OSError):
                self._reap(busy[pipe].worker)
                outcome = Lost("A worker process died. If memory ran out, lower --jobs.")
            yield busy[pipe], outcome

    def _spawn(self, worker: Worker) -> None:
        context = multiprocessing.get_context("spawn")  # forking a process with threads is unsafe
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=[theirs], daemon=True)
        resource_tracker.ensure_running()  # which would unblock the signal
        # The worker inherits the mask, so Ctrl-C cannot catch it before it has its handlers.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            process.start()
            self._children[worker] = _Child(process, ours)
        finally:
            theirs.close()
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _reap(self, worker: Worker) -> None:
        child = self._children.pop(worker)
        child.process.join(_GRACE_S)
        child.process.kill()
        child.process.join()
        child.pipe.close()


def _serve(pipe: Connection) -> None:
    # The parent decides what Ctrl-C means. SIG_IGN would be passed on to the programs started here.
    signal.signal(signal.SIGINT, _ignore)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    works: dict[int, Work[Any, Any]] = {}
    endings = contextlib.suppress(KeyboardInterrupt, EOFError, OSError)
    with endings, Interrupts(signal.SIGTERM) as interrupts:
        threading.Thread(target=_follow_parent, args=[interrupts], daemon=True).start()
        while True:
            number, work, item = pipe.recv()
            pipe.send(attempt(works.setdefault(number, work), item, _ignore))


def _follow_parent(interrupts: Interrupts) -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        interrupts.send()
