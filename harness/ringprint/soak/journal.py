"""What a soak remembers: its counts, and a note on each run that it keeps."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from ringprint.recording.context import U64, Digest, Record

VERSION = 1
Verdict = Literal["match", "diverged", "no_answer"]


class Place(Record):
    """Where a recording or a replay was made."""

    worker: str
    host: str
    qemu: str | None  # None if the worker gave no answer


class Difference(Record):
    """The first divergence, as `diff` reports it."""

    cpu: int
    id: int
    thread: int | None
    field: str
    recorded: str | None
    replayed: str | None
    file: str | None
    line: int | None


class Run(Record):
    """One recording and its replays."""

    version: int = VERSION
    number: int = Field(ge=1)  # the scenarios take turns
    scenario: str
    seed: U64
    verdict: Verdict
    events: int = 0
    recorded_on: Place
    replayed_on: Place | None = None
    parallel: bool = False  # of the replay that diverged
    differs: tuple[str, ...] = ()
    first_divergence: Difference | None = None
    error: str | None = None


class _Counts(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Tally(_Counts):
    """One scenario's runs."""

    name: str
    digest: Digest
    matched: int = 0
    diverged: int = 0
    unanswered: int = 0
    events: U64 = 0

    @property
    def runs(self) -> int:
        return self.matched + self.diverged + self.unanswered


class Host(_Counts):
    name: str
    qemu: str
    recorded: int = 0
    replayed: int = 0


class Apart(_Counts):
    """Runs by where they were replayed, seen from the worker that recorded them."""

    another_host: int = 0
    another_worker: int = 0
    same_worker: int = 0


class Journal(_Counts):
    """Its size does not grow with the runs."""

    format: Literal["ringprint-soak"] = "ringprint-soak"
    version: int = VERSION
    scenarios: list[Tally] = Field(min_length=1)
    hosts: list[Host] = []
    replayed_on: Apart = Field(default_factory=Apart)
    elapsed_ms: int = 0
    highest: int = 0  # every run up to this one is counted,
    unfinished: list[int] = []  # but for these

    def is_counted(self, number: int) -> bool:
        return number <= self.highest and number not in self.unfinished

    def count(self, run: Run) -> None:
        assert not self.is_counted(run.number)
        if run.number <= self.highest:
            self.unfinished.remove(run.number)
        self.unfinished += range(self.highest + 1, run.number)
        self.highest = max(self.highest, run.number)

        tally = self.scenarios[(run.number - 1) % len(self.scenarios)]
        tally.matched += run.verdict == "match"
        tally.diverged += run.verdict == "diverged"
        tally.unanswered += run.verdict == "no_answer"
        tally.events += run.events
        if run.verdict != "no_answer" and run.replayed_on:
            self._count_places(run.recorded_on, run.replayed_on)

    def _count_places(self, recorder: Place, replayer: Place) -> None:
        self._host(recorder).recorded += 1
        self._host(replayer).replayed += 1
        if recorder.host != replayer.host:
            self.replayed_on.another_host += 1
        elif recorder.worker != replayer.worker:
            self.replayed_on.another_worker += 1
        else:
            self.replayed_on.same_worker += 1

    def _host(self, place: Place) -> Host:
        for host in self.hosts:
            if host.name == place.host and host.qemu == place.qemu:
                return host
        self.hosts.append(Host(name=place.host, qemu=place.qemu or ""))
        return self.hosts[-1]
