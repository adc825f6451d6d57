"""One combination. Its work needs only its argument, so it can run on any machine."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from ringprint.api.scenarios import ScenarioResult, judge
from ringprint.base.scratch import scratch_folder
from ringprint.build.cache import key_of
from ringprint.engines import Boot, engine_of
from ringprint.engines.pinned import pin_note
from ringprint.engines.runs import Execution, record
from ringprint.pool import CheckCancelled
from ringprint.recording import Recording
from ringprint.recording.parcel import Parcel, pack, unpack
from ringprint.recording.recording import seconds_to_fingerprint
from ringprint.scenario import Scenario
from ringprint.scenario.measures import Cost
from ringprint.soak.tasks import Subject

_MOST_MEASURED_BYTES = 64 << 20


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    boot: Boot
    measures: dict[str, str | Cost]
    place: Path  # of the recording, on the machine that asks
    keeps: bool  # the recording, even if it passes
    is_remote: bool

    @property
    def digest(self) -> str:
        return key_of(Subject(self.scenario, self.boot).digest, repr(self.measures))


@dataclass(frozen=True)
class Tried:
    result: ScenarioResult  # with no reports yet
    measured: dict[str, str | None]
    parcels: dict[str, Parcel] = field(default_factory=dict)  # recordings, by their folders' names

    def unpacked_in(self, folder: Path) -> ScenarioResult:
        """The result, once the recordings that came from another machine are in this folder."""

        def moved(run: Execution) -> Execution:
            if run.path is None or run.path.name not in self.parcels:
                return run
            return replace(
                run, path=unpack(self.parcels[run.path.name], folder / run.path.name).path
            )

        cases = tuple(
            replace(case, replayed=replace(case.replayed, execution=moved(case.replayed.execution)))
            for case in self.result.cases
        )
        recorded = self.result.recorded
        return replace(self.result, recorded=recorded and moved(recorded), cases=cases)


def try_one(trial: Trial, check_cancelled: CheckCancelled) -> Tried:
    if not trial.is_remote:
        return _try_at(trial, trial.place, check_cancelled)
    with scratch_folder() as folder:
        tried = _try_at(trial, folder / trial.place.name, check_cancelled)
        return replace(tried, parcels={path.name: pack(path) for path in folder.iterdir()})


def _try_at(trial: Trial, path: Path, check_cancelled: CheckCancelled) -> Tried:
    scenario, engine = trial.scenario, engine_of(trial.boot.context)
    boot = replace(trial.boot, context=engine.on_this_host(trial.boot.context))
    measured: dict[str, str | None] = dict.fromkeys(trial.measures)

    def make() -> tuple[Recording, Execution]:
        run = record(boot, scenario, path, overwrite=True, progress=check_cancelled)
        output = run.recording.start_of_output(_MOST_MEASURED_BYTES) if trial.measures else b""
        text = output.decode(errors="backslashreplace").replace("\r", "")
        for name, how in trial.measures.items():
            if isinstance(how, str):
                found = re.search(how, text, re.MULTILINE)
                measured[name] = found[1] if found else None
            else:
                measured[name] = f"{_seconds(how, boot, *run, check_cancelled):.4g}"
        return run.recording, Execution.of(*run, pin_note(scenario, boot.context))

    result = judge(scenario, path, make, keep=trial.keeps, force=True, progress=check_cancelled)
    return Tried(result, measured)


def _seconds(
    cost: Cost, boot: Boot, recording: Recording, guest_s: float, check_cancelled: CheckCancelled
) -> float:
    if cost.seconds == "run":
        return guest_s
    if cost.seconds == "dump":
        return engine_of(boot.context).time_dumps(boot, check_cancelled)
    # A comparison takes two fingerprints, as it takes two dumps.
    return sum(seconds_to_fingerprint(recording) for _ in range(2))
