"""Stops work that waits in other threads, at once or when its time is up."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self


class Halted(Exception):
    """Raised by work that a `Halt` has stopped."""


class Halt:
    """A context manager. It strikes after `after_s` seconds, or at the end of the block."""

    def __init__(self, after_s: float | None = None) -> None:
        self.has_struck = False
        self._lock = threading.Lock()
        self._wakers: set[Callable[[], None]] = set()
        self._timer = None if after_s is None else threading.Timer(after_s, self.strike)

    def __enter__(self) -> Self:
        if self._timer:
            self._timer.daemon = True
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._timer:
            self._timer.cancel()
        self.strike()

    def strike(self) -> None:
        with self._lock:
            self.has_struck = True
            for wake in self._wakers:
                wake()

    @contextmanager
    def waking(self, wake: Callable[[], None]) -> Iterator[None]:
        """Calls `wake` if it strikes during the block, which then has to raise `Halted`."""
        with self._lock:
            if self.has_struck:
                raise Halted
            self._wakers.add(wake)
        try:
            yield
        finally:
            with self._lock:
                self._wakers.remove(wake)
