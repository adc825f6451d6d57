"""A Dask client on a thread of its own. Its blocking calls have no deadline, so none is used."""

import asyncio
import concurrent.futures
import logging
import threading
import warnings
from collections.abc import Coroutine, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import distributed

from ringprint.base.errors import NoAnswer

Pending = concurrent.futures.Future[Any]

_CLOSING_S = 2
_LOGGERS = ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio")


@dataclass(frozen=True)
class Connection:
    client: Any  # for use only in what is spawned
    loop: asyncio.AbstractEventLoop

    def spawn(self, coroutine: Coroutine[Any, Any, Any]) -> Pending:
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)


@contextmanager
def connect(address: str, wait_s: float) -> Iterator[Connection]:
    """At the end, whatever was spawned is cancelled, and the scheduler drops its tasks."""
    opened, ended = Pending(), Pending()
    thread = threading.Thread(
        target=asyncio.run, args=[_hold(address, wait_s, opened, ended)], daemon=True
    )
    with _quiet_dask():
        thread.start()
        try:
            if error := opened.exception():
                raise NoAnswer(
                    f"Cannot reach a Dask scheduler at {address}: {reason(error)}. Check that "
                    "`dask scheduler` runs there and, for tls://, that Dask's configuration names "
                    "the certificates."
                )
            yield opened.result()
        finally:
            ended.set_result(None)
            thread.join(2 * _CLOSING_S)


async def _hold(address: str, wait_s: float, opened: Pending, ended: Pending) -> None:
    client: Any = None
    try:
        client = distributed.Client(  # type: ignore[no-untyped-call]
            address, timeout=wait_s, asynchronous=True, set_as_default=False
        )
        # Dask's own timeout has the better message, but misses a peer that accepts and is silent.
        starting, ending = asyncio.ensure_future(client), asyncio.wrap_future(ended)
        await asyncio.wait([starting, ending], timeout=wait_s + 1, return_when="FIRST_COMPLETED")
        if not starting.done():
            raise TimeoutError("it does not answer")
        starting.result()
        opened.set_result(Connection(client, asyncio.get_running_loop()))
        await ending
    except Exception as error:
        opened.set_exception(error)
    finally:
        with suppress(Exception):  # the scheduler may be gone
            if client is not None:
                await asyncio.wait_for(client.close(), _CLOSING_S)


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask logs tracebacks for what the pool deals with, or raises as an error of its own."""
    with ExitStack() as stack, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="distributed")
        for logger in map(logging.getLogger, _LOGGERS):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        yield


def reason(error: BaseException) -> str:
    """The first cause of one of Dask's errors, without the connection that it describes."""
    while error.__cause__:
        error = error.__cause__
    return str(error).rpartition(">: ")[2].rstrip(".")[:300] or type(error).__name__
