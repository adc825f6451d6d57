"""Chooses the run-time for a scenario that pins a fingerprint and does not say whose it is."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ringprint.base.errors import BadInput
from ringprint.base.progress import Progress
from ringprint.base.scratch import scratch_folder
from ringprint.build.runtimes import CURRENT, RELEASED
from ringprint.engines.choice import prepare
from ringprint.engines.interface import Boot, Run
from ringprint.engines.runs import record
from ringprint.recording.context import Context
from ringprint.scenario import Scenario


def record_as_pinned(scenario: Scenario, path: Path, *, overwrite: bool, progress: Progress) -> Run:
    """Under the current run-time, unless only a released one gives the pinned fingerprint."""
    try:
        boot = prepare(scenario, progress)
    except BadInput:
        if not (released := _released_with_pin(scenario, progress)):
            raise
        return record(released, scenario, path, overwrite=overwrite, progress=progress)
    run = record(boot, scenario, path, overwrite=overwrite, progress=progress)
    is_pinned = run.recording.fingerprint == scenario.expect.fingerprint
    if not is_pinned and (released := _released_with_pin(scenario, progress)):
        return record(released, scenario, path, overwrite=True, progress=progress)
    return run


def prepare_as_pinned(scenario: Scenario, progress: Progress) -> Boot:
    """The boot that `record_as_pinned` would settle on."""
    try:
        boot = prepare(scenario, progress)
    except BadInput:
        if not (released := _released_with_pin(scenario, progress)):
            raise
        return released
    if not _has_open_pin(scenario) or _gives_pin(boot, scenario, progress):
        return boot
    return _released_with_pin(scenario, progress) or boot


def released_boots(scenario: Scenario) -> Iterator[Boot]:
    """Under each released run-time that can build it, if the scenario names none."""
    for number in RELEASED if _is_open(scenario) else ():
        with contextlib.suppress(BadInput):
            yield prepare(scenario.with_options(runtime=number))


def pin_note(scenario: Scenario, context: Context) -> str | None:
    """For a run under a released run-time that the scenario did not ask for."""
    if not _has_open_pin(scenario) or context.runtime == CURRENT:
        return None
    return (
        f"The fingerprint that {scenario.name} pins comes from an earlier release, so it ran under "
        f"run-time {context.runtime}. To keep to that one, add runtime = {context.runtime} under "
        f"[program]. To pin it anew, record with --runtime {CURRENT} and expect that fingerprint."
    )


def _is_open(scenario: Scenario) -> bool:
    return scenario.program is not None and scenario.program.runtime is None


def _has_open_pin(scenario: Scenario) -> bool:
    """Only the seeded scheduler repeats a fingerprint, so no other run is tried again."""
    is_seeded = scenario.record.scheduler == "seeded"
    return _is_open(scenario) and is_seeded and scenario.expect.fingerprint is not None


def _released_with_pin(scenario: Scenario, progress: Progress) -> Boot | None:
    boots = released_boots(scenario) if _has_open_pin(scenario) else ()
    return next((boot for boot in boots if _gives_pin(boot, scenario, progress)), None)


def _gives_pin(boot: Boot, scenario: Scenario, progress: Progress) -> bool:
    with scratch_folder() as folder:
        run = record(boot, scenario, folder / "trial", progress=progress)
        return run.recording.fingerprint == scenario.expect.fingerprint
