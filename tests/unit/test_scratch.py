"""Temporary folders go away wherever an interrupt strikes."""

import itertools
import sys

import pytest
from ringprint.base.scratch import scratch_folder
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


def test_only_the_entries_to_keep_stay(scratch):
    with scratch_folder(lambda path: path.name == "kept") as folder:
        for name in ("kept", "other"):
            (folder / name).mkdir()
        (folder / "file").touch()
    assert list(scratch.glob("*/*")) == [folder / "kept"]
