"""Records one run of a scenario."""

from pathlib import Path

from ringprint.base.files import PathLike
from ringprint.base.progress import Progress, silent
from ringprint.operations.execution import Execution, execute, writer_for
from ringprint.operations.prepare import prepare, resolve
from ringprint.recording import Recording, check_destination
from ringprint.scenario import Scenario


def record(
    scenario: Scenario | PathLike,
    output: PathLike,
    *,
    force: bool = False,
    progress: Progress = silent,
    **options: object,
) -> Execution:
    """Writes a recording to the folder `output`, however the program ends.

    `options` replace keys of [program], [machine] and [record], as in `cpus=2`.
    """
    return Execution.of(*make_recording(resolve(scenario, options), Path(output), force, progress))


def make_recording(
    scenario: Scenario, output: Path, force: bool, progress: Progress
) -> tuple[Recording, float]:
    check_destination(output, overwrite=force)  # before the work of building
    progress(f"building {scenario.name}")
    prepared = prepare(scenario)
    writer = writer_for(
        prepared.boot, output, prepared.sources, scenario.to_toml(), overwrite=force
    )
    return execute(prepared.boot, writer, progress)
