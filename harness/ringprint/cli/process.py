"""The `ringprint` process: its signals, its streams and its exit."""

import gc
import io
import os
import signal
import sys
from typing import NoReturn

from ringprint.base.interrupts import Interrupts


def main() -> NoReturn:
    hang_up = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # nohup
    interrupts = Interrupts(signal.SIGTERM, signal.SIGINT, *hang_up)
    interrupts.hold()  # until there is code that can report one
    start_lean()
    from ringprint.cli.app import execute

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    status = execute(sys.argv[1:], interrupts)
    try:
        sys.stdout.flush()
    except OSError:
        # Python would flush again on its way out, and change the status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    # Once an interrupt has passed through an `exec`, `python -m` dies of SIGINT at its exit,
    # whatever the status. Another `exec` makes it forget.
    exec("")
    gc.freeze()  # or the way out walks every object of every library, twice
    sys.exit(status)


def start_lean() -> None:
    """Spares the libraries work that ringprint has no use for, before they are imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, on the vCPUs' cores
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    gc.set_threshold(100_000)
