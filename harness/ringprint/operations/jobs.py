"""Spreads independent work over local processes."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import TypeVar

from ringprint.errors import NoAnswer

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
    worker.start()
    theirs.close()
    workers[ours] = worker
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
    signal.signal(signal.SIGINT, _ignore)  # the parent decides what Ctrl-C means
    signal.signal(signal.SIGTERM, _interrupt)
    threading.Thread(target=_follow_parent, daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt, EOFError, ConnectionError):
        while True:
            item = pipe.recv()
            try:
                result: Result | Exception = work(item)
            except Exception as error:
                result = error
            pipe.send(result)
    signal.signal(signal.SIGTERM, _ignore)


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.pthread_kill(threading.main_thread().ident or os.getpid(), signal.SIGTERM)


def _interrupt(*_: object) -> None:
    signal.signal(signal.SIGTERM, _ignore)
    raise KeyboardInterrupt


def _ignore(*_: object) -> None:
    """Unlike SIG_IGN, this is not passed on to the programs that a worker starts."""
