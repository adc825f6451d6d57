"""A Dask client on a thread of its own. Its blocking calls have no deadline, so none is used."""

import asyncio
import concurrent.futures
import importlib.metadata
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

_CLOSING_S, _ASKING_S = 2, 10
_OWN_VERSION = importlib.metadata.version("distributed")
_LOGGERS = ("distributed", "distributed.client", "tornado", "tornado.application", "asyncio")


class Versions:
    """Dask's releases often cannot work together, and fail in ways that do not say so.

    Some can, so a difference is refused only as the explanation of a failure.
    """

    def __init__(self) -> None:
        self._others: dict[str, str] = {}  # by who has it

    def note(self, who: str, answer: object) -> None:
        """Takes what Dask's `versions` call returns."""
        match answer:
            case {"packages": {"distributed": str(version)}} if version != _OWN_VERSION:
                self._others[who] = version

    def explain(self, error: NoAnswer) -> NoAnswer:
        if not self._others:
            return error
        who, version = next(iter(self._others.items()))
        return type(error)(
            f"The versions of Dask differ: {who} has {version}, and this machine has "
            f"{_OWN_VERSION}. Install the same one everywhere, as with `pip install "
            f"distributed=={_OWN_VERSION}`, and restart the scheduler and the workers."
        )


@dataclass(frozen=True)
class Connection:
    client: Any  # for use only in what is spawned
    loop: asyncio.AbstractEventLoop

    def spawn(self, coroutine: Coroutine[Any, Any, Any]) -> Pending:
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)


@contextmanager
def connect(address: str, wait_s: float, versions: Versions) -> Iterator[Connection]:
    """At the end, whatever was spawned is cancelled, and the scheduler drops its tasks."""
    opened, ended = Pending(), Pending()
    thread = threading.Thread(
        target=asyncio.run, args=[_hold(address, wait_s, versions, opened, ended)], daemon=True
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


async def _hold(
    address: str, wait_s: float, versions: Versions, opened: Pending, ended: Pending
) -> None:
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
        if not isinstance(starting.exception(), OSError):
            await asyncio.wait_for(_ask_version(address, client, versions), _ASKING_S)
        starting.result()
        opened.set_result(Connection(client, asyncio.get_running_loop()))
        await ending
    except Exception as error:
        opened.set_exception(error)
    finally:
        with suppress(Exception):  # the scheduler may be gone
            if client is not None:
                await asyncio.wait_for(client.close(), _CLOSING_S)


async def _ask_version(address: str, client: Any, versions: Versions) -> None:
    """Over a connection of its own, since a client that has failed to start has none."""
    call: Any = distributed.rpc
    async with call(address, connection_args=client.connection_args) as scheduler:
        versions.note("the scheduler", await scheduler.versions())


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
