"""Temporary folders go away wherever an interrupt strikes."""

import itertools
import os
import subprocess
import sys

import pytest
from ringprint.base import scratch as janitors
from ringprint.base.scratch import scratch_folder
from support import DEADLINE_S
from support.clusters import until


def is_interrupted_in_the_clean_up(nth):
    """Python acts on a signal where a function begins, or one in C returns: here, at the nth."""
    points = itertools.count()

    def strike(frame, event, _):
        is_finaliser = frame.f_code.co_name == "__del__" or frame.f_back.f_code.co_name == "__del__"
        if event in ("call", "c_return") and not is_finaliser and next(points) == nth:
            raise KeyboardInterrupt

    try:
        with scratch_folder() as folder:
            (folder / "inner").mkdir()
            (folder / "inner/file").touch()
            sys.setprofile(strike)
        sys.setprofile(None)
    except KeyboardInterrupt:
        return True
    return False


@pytest.mark.filterwarnings(
    "ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning"
)
def test_an_interrupt_in_the_clean_up_leaves_nothing(scratch):
    for nth in itertools.count():
        is_interrupted = is_interrupted_in_the_clean_up(nth)
        until(lambda: not list(scratch.iterdir()))
        if not is_interrupted:
            break
    assert nth > 20


def test_a_kill_removes_what_is_in_use_whatever_its_name_and_nothing_that_was_kept(tmp_path):
    script = """
import os, sys
from pathlib import Path
from ringprint.base.scratch import removed_afterwards
kept, doomed = map(Path, sys.argv[1:])
with removed_afterwards(kept, lambda: True), removed_afterwards(kept, lambda: True):
    kept.touch()
with removed_afterwards(doomed):
    doomed.mkdir()
    if not os.fork():  # whose janitors are its own
        with removed_afterwards(Path(f"{kept}.forked")):
            Path(f"{kept}.forked").touch()
            os.kill(os.getpid(), 9)
    os.wait()
    os.kill(os.getpid(), 9)
"""
    kept, doomed = tmp_path / "kept", tmp_path / os.fsdecode(b" -a\\c \\n$(x)*%s\xff1\n")
    done = subprocess.run([sys.executable, "-c", script, kept, doomed], timeout=DEADLINE_S)
    assert done.returncode == -9
    until(lambda: list(tmp_path.iterdir()) == [kept])


def test_janitors_are_used_again_and_one_that_has_died_is_replaced(scratch):
    with scratch_folder():
        pass
    janitor = janitors._idle[-1]
    with scratch_folder() as folder:
        assert janitor not in janitors._idle
        (folder / "link").symlink_to(scratch)
        (scratch / "other").touch()
    assert (janitors._idle[-1], list(scratch.iterdir())) == (janitor, [scratch / "other"])
    janitor.kill()
    janitor.wait()
    with scratch_folder():
        pass
    assert janitor not in janitors._idle


def test_only_the_entries_to_keep_stay(scratch):
    with scratch_folder(lambda path: path.name == "kept") as folder:
        for name in ("kept", "other"):
            (folder / name).mkdir()
        (folder / "file").touch()
    assert list(scratch.glob("*/*")) == [folder / "kept"]
