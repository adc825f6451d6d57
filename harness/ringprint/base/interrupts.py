"""Turns signals into KeyboardInterrupt, in a process that is ringprint's own."""

import signal
import sys
import threading
import time
from typing import Self

_CLEAN_UP_S = 5  # for this long, a second signal cannot cut the clean-up of the first short
_RETRY_S = 0.01


class Interrupts:
    """Within the block the signals interrupt the main thread. After it they are ignored."""

    def __init__(self, *numbers: int) -> None:
        self._numbers = numbers
        self._deaf_until = 0.0
        self.has_struck = False

    def __enter__(self) -> Self:
        sys.unraisablehook = self._rescue
        for number in self._numbers:
            signal.signal(number, self._raise)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, self._numbers)
        return self

    def __exit__(self, *_: object) -> None:
        for number in self._numbers:
            signal.signal(number, signal.SIG_IGN)

    def hold(self) -> None:
        """Keeps the signals pending until the block begins."""
        signal.pthread_sigmask(signal.SIG_BLOCK, self._numbers)

    def send(self) -> None:
        """Interrupts the main thread, even in a system call, from any other."""
        signal.pthread_kill(threading.main_thread().ident or 0, self._numbers[0])

    def _raise(self, *_: object) -> None:
        if time.monotonic() >= self._deaf_until:
            self._deaf_until = time.monotonic() + _CLEAN_UP_S
            self.has_struck = True
            raise KeyboardInterrupt

    def _rescue(self, lost: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that strikes in a finaliser or a callback from C."""
        if lost.exc_type is KeyboardInterrupt:
            self._deaf_until = 0
            threading.Timer(_RETRY_S, self.send).start()
        else:
            sys.__unraisablehook__(lost)
