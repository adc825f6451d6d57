"""Keeps each test's temporary files and terminal settings to itself."""

import gc
import os
import signal
import tempfile

import pytest

pytest.register_assert_rewrite("support")
# A shell's background job starts with Ctrl-C ignored, and tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
# So does nohup with a hang-up. A handler, unlike SIG_IGN, is not passed on to what the tests start.
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)

# As the command does for itself, since most tests run it in this process.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    """The folder for ringprint's temporary files, where `run --json` also leaves recordings."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    return folder
