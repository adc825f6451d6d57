"""The story of every planted bug names its cause, alone and after a million harmless steps."""

import pytest
from support import PROGRAMS
from support.models import MODELS, WEAKENINGS
from support.searches import failures
from support.stories import C_CAUSES, CXX_CAUSES, check_story, check_weak_story

PHASE = f"--cflags=-include {PROGRAMS / 'explore/harmless_phase.h'}"
IN_THREADS = PHASE, "--cflags=-DIN_THREADS"


@pytest.mark.parametrize("phase", [(PHASE,), IN_THREADS], ids=["one thread", "two threads"])
@pytest.mark.parametrize("bug", C_CAUSES)
def test_in_c(bug, phase):
    (failure,) = failures(PROGRAMS / f"bugs/{bug}.c", *phase)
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
