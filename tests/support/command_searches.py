"""Searches of Linux commands that repeat, for the short tests and the long ones."""

import ringprint

CLOCK = "2030-01-01T00:00:00Z"


def explore(program, folder, *args, **options):
    options = {"schedules": 1000, "clock": CLOCK, **options}
    return ringprint.explore(program, folder / "found", args=list(args), force=True, **options)


def replayed_failure(program, folder, *args, **options):
    (failure,) = explore(program, folder, *args, **options).failures
    assert ringprint.replay(failure.recording).verdict == "match"
    return failure


def preempted_lines(failure):
    return [(line.file, line.line) for line in failure.story if line.is_preemption]
