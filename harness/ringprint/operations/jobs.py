"""Spreads independent work over local processes."""

import contextlib
import multiprocessing
import signal
import threading
from collections.abc import Callable, Generator, Iterable
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import TypeVar

from ringprint.errors import NoAnswer
from ringprint.interrupts import Interrupts

Item = TypeVar("Item")
Result = TypeVar("Result")

_GRACE_S = 30


def in_processes(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Generator[Result, None, None]:
    """Yields work(item) for each item, in order. `work`, items and results must pickle.

    Closing the generator interrupts the work under way and waits for it to clean up, which the
    standard library's pools cannot do. Workers also stop when this process dies.
    """
    if jobs == 1:
        yield from map(work, items)
        return
    workers: dict[Connection, BaseProcess] = {}
    idle: list[Connection] = []
    busy: dict[Connection, int] = {}
    done: dict[int, Result | Exception] = {}
    waiting, turn = enumerate(items), 0
    try:
        while True:
            while len(busy) < jobs and (task := next(waiting, None)):
                pipe = idle.pop() if idle else _start(work, workers)
                pipe.send(task[1])
                busy[pipe] = task[0]
            while turn in done:
                if isinstance(result := done.pop(turn), Exception):
                    raise result
                yield result
                turn += 1
            if not busy:
                return
            ready = wait(list(busy))
            for pipe in [pipe for pipe in busy if pipe in ready]:
                done[busy.pop(pipe)] = pipe.recv()
                idle.append(pipe)
    except (EOFError, ConnectionError):
        raise NoAnswer("A worker process died. If memory ran out, lower --jobs.") from None
    finally:
        _stop(workers)


def _start(work: Callable[[Item], Result], workers: dict[Connection, BaseProcess]) -> Connection:
    context = multiprocessing.get_context("spawn")  # forking a process with threads is unsafe
    ours, theirs = context.Pipe()
    worker = context.Process(target=_serve, args=(work, theirs), daemon=True)
    resource_tracker.ensure_running()  # which would unblock the signal
    # The worker inherits the mask, so Ctrl-C cannot catch it before it has its handlers.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        worker.start()
        workers[ours] = worker
    finally:
        theirs.close()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return ours


def _stop(workers: dict[Connection, BaseProcess]) -> None:
    for worker in workers.values():
        worker.terminate()
    for pipe, worker in workers.items():
        worker.join(_GRACE_S)
        worker.kill()
        worker.join()
        pipe.close()


def _serve(work: Callable[[Item], Result], pipe: Connection) -> None:
    # The parent decides what Ctrl-C means. SIG_IGN would be passed on to the programs started here.
    signal.signal(signal.SIGINT, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    endings = contextlib.suppress(KeyboardInterrupt, EOFError, ConnectionError)
    with endings, Interrupts(signal.SIGTERM) as interrupts:
        threading.Thread(target=_follow_parent, args=[interrupts], daemon=True).start()
        while True:
            item = pipe.recv()
            try:
                result: Result | Exception = work(item)
            except Exception as error:
                result = error
            pipe.send(result)


def _follow_parent(interrupts: Interrupts) -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        interrupts.send()
