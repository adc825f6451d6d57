"""The story of every planted bug names its cause, alone and after a million harmless steps."""

import pytest
from support import PROGRAMS
from support.models import MODELS, WEAKENINGS
from support.searches import failures
from support.stories import C_CAUSES, CXX_CAUSES, check_story, check_weak_story

PHASE = f"--cflags=-include {PROGRAMS / 'explore/harmless_phase.h'}"
# A phase in two threads is repeated in every schedule, so it goes only with bugs that take few.
SOON_FOUND = (
    *("lost_update", "lock_order", "missing_join", "missing_barrier", "wait_holding_lock"),
    *("write_under_read_lock", "double_release", "early_slot_release", "forgotten_unlock"),
    *("reused_argument", "use_before_init", "null_after_check"),
)


@pytest.mark.parametrize("bug", C_CAUSES)
def test_in_c(bug):
    (failure,) = failures(PROGRAMS / f"bugs/{bug}.c", PHASE)
    check_story(failure, C_CAUSES[bug])


@pytest.mark.parametrize("bug", SOON_FOUND)
def test_in_c_after_a_phase_in_two_threads(bug):
    (failure,) = failures(PROGRAMS / f"bugs/{bug}.c", f"{PHASE} -DIN_THREADS")
    check_story(failure, C_CAUSES[bug])


@pytest.mark.parametrize("bug", CXX_CAUSES)
def test_in_cxx(bug):
    (failure,) = failures(PROGRAMS / "cxx/bugs.cpp", PHASE, "--", bug)
    check_story(failure, CXX_CAUSES[bug])


@pytest.mark.parametrize("phase", [(), (PHASE,)], ids=["alone", "one thread"])
@pytest.mark.parametrize(("name", "order"), WEAKENINGS)
def test_under_weak_memory(name, order, phase):
    options = "--cflags=-O1", "--memory-model=c11", "--check=all", "--schedules=25000"
    (failure,) = failures(MODELS / "structures.c", *phase, *options, "--", name, order)
    check_weak_story(failure)
