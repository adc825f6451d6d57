"""Keeps each test's temporary files and terminal settings to itself."""

import signal
import tempfile

import pytest

pytest.register_assert_rewrite("support")
# A shell's background job starts with Ctrl-C ignored, and tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def scratch(tmp_path_factory, monkeypatch):
    """The folder for ringprint's temporary files, where `run --json` also leaves recordings."""
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    return folder
