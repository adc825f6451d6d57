"""Takes runs through a pool: each is recorded, replayed elsewhere, and judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ringprint.base.errors import BadEvidence, RingprintError
from ringprint.base.text import printable
from ringprint.compare import compare
from ringprint.pool import Pool, Task, Worker
from ringprint.recording.parcel import Parcel, unpack
from ringprint.soak.folder import RECORDED, REPLAYED, SoakFolder
from ringprint.soak.journal import Difference, Place, Run
from ringprint.soak.tasks import Replays, Subject, replay_both_ways

_MOST_ERROR_CHARACTERS = 4000


@dataclass
class _UnderWay:
    subject: Subject
    facts: dict[str, Any]  # of the Run that it will be
    parcel: Parcel | None = None  # once it is recorded
    fingerprint: str = ""


class Runs:
    """The runs under way. One that does not match is in the folder by the time it is returned."""

    def __init__(self, subjects: Sequence[Subject], pool: Pool, folder: SoakFolder) -> None:
        self._subjects, self._pool, self._folder = subjects, pool, folder
        self._tasks: dict[Task[Any], _UnderWay] = {}

    def __len__(self) -> int:
        return len(self._tasks)

    def start(self, number: int) -> None:
        turn, index = divmod(number - 1, len(self._subjects))
        subject = self._subjects[index]
        seed = subject.seed_of(turn)
        facts = {"number": number, "scenario": subject.scenario.name, "seed": seed}
        self._tasks[self._pool.submit(subject.record, seed)] = _UnderWay(subject, facts)

    def advance(self, task: Task[Any]) -> Run | None:
        """Takes a finished task, and returns its run if that is now over."""
        run = self._tasks.pop(task)
        side = "recorded_on" if run.parcel is None else "replayed_on"
        run.facts[side] = _place(task.worker, None)
        if isinstance(task.outcome, RingprintError | OSError):
            return self._unanswered(run, task.outcome)
        try:
            if run.parcel is not None:
                return self._judge(run, run.parcel, task)
            self._pass_on(run, task)
        except RingprintError as error:
            return self._unanswered(run, error)
        return None

    def _pass_on(self, run: _UnderWay, task: Task[Parcel]) -> None:
        with self._folder.workspace() as workspace:
            recording = unpack(task.result(), workspace / RECORDED)
        if recording.manifest.replay_of or not run.subject.made(recording, run.facts["seed"]):
            raise BadEvidence("What came back is not a recording of this run.")
        run.parcel, run.fingerprint = task.result(), recording.fingerprint
        run.facts["events"] = recording.total_events
        run.facts["recorded_on"] = _place(task.worker, recording.context.qemu)
        self._tasks[self._pool.submit(replay_both_ways, run.parcel, away_from=task.worker)] = run

    def _judge(self, run: _UnderWay, parcel: Parcel, task: Task[Replays]) -> Run:
        replays = task.result()
        run.facts["replayed_on"] = _place(task.worker, replays.qemu)
        if replays.diverged is None:
            if replays.fingerprint != run.fingerprint:
                raise BadEvidence("The replay is said to match, but has another fingerprint.")
            return Run(verdict="match", **run.facts)
        with self._folder.workspace() as workspace:
            recording = unpack(parcel, workspace / RECORDED)
            replay = unpack(replays.diverged, workspace / REPLAYED)
            comparison = compare(recording, replay)
            if replay.manifest.replay_of != run.fingerprint or comparison.verdict == "match":
                raise BadEvidence("What came back is not a replay that diverged from this run.")
            first = comparison.first_divergence
            keys = {key: getattr(first, key, None) for key in Difference.model_fields}
            diverged = Run(
                verdict="diverged",
                parallel=replays.parallel,
                differs=comparison.differs,
                first_divergence=Difference(**keys) if first else None,
                **run.facts,
            )
            self._folder.keep(workspace, diverged)
        return diverged

    def _unanswered(self, run: _UnderWay, error: Exception) -> Run:
        why = printable(str(error)[:_MOST_ERROR_CHARACTERS], lines=True)
        unanswered = Run(verdict="no_answer", error=why, **run.facts)
        with self._folder.workspace() as workspace:
            if run.parcel is not None:
                unpack(run.parcel, workspace / RECORDED)
            self._folder.keep(workspace, unanswered)
        return unanswered


def _place(worker: Worker, qemu: str | None) -> Place:
    return Place(worker=printable(worker.name), host=printable(worker.host), qemu=qemu)
