"""What runs on a Dask worker. Only bytes and text go in and out, so a scheduler needs no ringprint.

Other releases call `introduce` to learn that they differ from this one: keep its name and its keys.
"""

import functools
import importlib.metadata
import pickle
import socket
import threading
from pathlib import Path

from ringprint.base.errors import NoAnswer, RingprintError
from ringprint.base.resources import GUEST
from ringprint.build.cache import key_of, tree_key
from ringprint.pool.base import attempt
from ringprint.qemu.find import find_qemu

ABANDONED = b""
_PACKAGE = Path(__file__).resolve().parents[1]
_IMPORTING = threading.Lock()


class _Unwanted(BaseException):
    pass


@functools.cache
def release() -> str:
    """The version, and a digest of the sources, which tells two checkouts of one version apart."""
    modules = sorted(set(_PACKAGE.rglob("*.py")) - set(_PACKAGE.glob("data/**/*.py")))
    digest = key_of(tree_key(GUEST), *(path.read_bytes() for path in modules))
    return f"{importlib.metadata.version('ringprint')} (sources {digest[:12]})"


def introduce() -> dict[str, str]:
    try:
        find_qemu()
        problem = ""
    except NoAnswer as error:
        problem = str(error)
    return {"release": release(), "host": socket.gethostname(), "problem": problem}


def perform(expected_release: str, work: bytes, item: bytes) -> bytes:
    """The pickle of the result or of the error, or ABANDONED."""
    from distributed import Status, get_worker

    if release() != expected_release:  # it was restarted at the same address
        raise RuntimeError(f"it now has ringprint {release()}")
    worker = get_worker()
    key = worker.get_current_task()

    def check_cancelled(_: object) -> None:
        # Dask cannot stop a thread. It only marks the task, when its client cancels it or dies.
        task = worker.state.tasks.get(key)
        if not task or task.state == "cancelled" or worker.status == Status.closing:
            raise _Unwanted

    with _IMPORTING:  # two threads that import a package from different ends can deadlock
        loaded = pickle.loads(work), pickle.loads(item)
    try:
        outcome = attempt(*loaded, check_cancelled)
    except _Unwanted:
        return ABANDONED
    if isinstance(outcome, Exception) and not isinstance(outcome, RingprintError):
        outcome = NoAnswer(f"{type(outcome).__name__}: {outcome}")
    return pickle.dumps(outcome)
