"""QMP through qemu.qmp, as blocking calls with a deadline."""

import asyncio
import logging
import socket
import threading
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from qemu.qmp import ExecuteError, QMPClient, QMPError

from ringprint.base.errors import NoAnswer
from ringprint.qemu.process import QemuProcess

_TIMEOUT_S = 30

Result = TypeVar("Result")

# It logs every lost connection, which is reported here as an error of ringprint's own.
logging.getLogger("qemu.qmp").setLevel(logging.CRITICAL)


class Monitor:
    """Lives as long as `process`. Its loop has a thread, since the caller's may be running one."""

    def __init__(self, process: QemuProcess, connection: socket.socket) -> None:
        self._process = process
        # No interrupt strikes in another thread. A loop that is half made prints a traceback.
        with ThreadPoolExecutor(1) as other:
            self._loop = other.submit(asyncio.new_event_loop).result()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._client = QMPClient()
        process.callback(self._close)
        self._wait(self._client.connect(connection))

    def execute(self, command: str, arguments: dict[str, object] | None = None) -> Any:
        return self._wait(self._client.execute(command, arguments))

    def _wait(self, work: Coroutine[Any, Any, Result]) -> Result:
        limited = asyncio.wait_for(work, _TIMEOUT_S)
        try:
            return asyncio.run_coroutine_threadsafe(limited, self._loop).result()
        except ExecuteError as error:
            raise NoAnswer(f"QEMU refused a command: {error}") from None
        except (QMPError, OSError, EOFError):
            raise self._process.failure("QEMU's monitor stopped answering.") from None

    def _close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._disconnect(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _disconnect(self) -> None:
        with suppress(QMPError, OSError, EOFError):
            await asyncio.wait_for(self._client.disconnect(), 1)
        pending = asyncio.all_tasks() - {asyncio.current_task()}
        for task in pending:
            task.cancel()
        await asyncio.gather(*pending, return_exceptions=True)
