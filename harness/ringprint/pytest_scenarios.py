"""A scenario file as pytest's tests. pytest_plugin.py loads this when it is asked to."""

import fcntl
import functools
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from ringprint.base.errors import RingprintError
from ringprint.base.files import write_file
from ringprint.base.text import distinct, printable
from ringprint.scenario import Scenario
from ringprint.scenario.grid import Grid
from ringprint.scenario.load import load_scenario, looks_like_scenario

_NOTE = "ringprint note"


class Verdict(NamedTuple):
    failure: str  # empty if the test passes
    note: str = ""


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    is_scenario = looks_like_scenario(file_path)
    return ScenarioFile.from_parent(parent, path=file_path) if is_scenario else None


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """Notes are no warnings, which a project may have turned into failures."""
    for report in terminalreporter.getreports("passed"):
        for name, value in getattr(report, "user_properties", ()):
            if name == _NOTE:
                terminalreporter.write_line(f"note: {value}")


class ScenarioFile(pytest.File):
    """A test for [expect] and one for each case, which share a single recording.

    A sweep has a test for each combination, which runs only if it is selected.
    """

    def collect(self) -> Iterator[pytest.Item]:
        try:
            self.scenario = load_scenario(self.path)
        except RingprintError as error:
            raise self.CollectError(printable(error, lines=True)) from None
        if self.scenario.sweep:
            combinations = list(Grid(self.scenario))
            names = _names([each.title for each in combinations])
            for name, each in zip(names, combinations, strict=True):
                verdict = functools.partial(_judge_whole, each.scenario)
                yield ScenarioTest.from_parent(self, name=name, verdict=verdict)
            return
        titles = _names([case.title for case in self.scenario.cases])
        for number, name in enumerate(["expectations", *titles]):
            yield ScenarioTest.from_parent(
                self, name=name, verdict=lambda n=number: self.verdicts[n]
            )

    @functools.cached_property
    def verdicts(self) -> list[Verdict]:
        return _once_for_all_workers(self.config, str(self.path), lambda: _judge(self.scenario))


class ScenarioTest(pytest.Item):
    def __init__(self, *, verdict: Callable[[], Verdict], **arguments: Any) -> None:
        super().__init__(**arguments)
        self._verdict = verdict

    def runtest(self) -> None:
        failure, note = self._verdict()
        if note:
            self.user_properties.append((_NOTE, note))
        if failure:
            pytest.fail(failure, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{printable(self.path.name)}: {self.name}"


def _names(titles: list[str]) -> list[str]:
    """On pytest's command line, :: would end a name."""
    return distinct([re.sub(":{2,}", ":", printable(each)) for each in titles], {"expectations"})


def _judge_whole(scenario: Scenario) -> Verdict:
    verdicts = _judge(scenario)
    failures = dict.fromkeys(each.failure for each in verdicts if each.failure)
    return Verdict("\n".join(failures), verdicts[0].note)


def _judge(scenario: Scenario) -> list[Verdict]:
    """The verdict on [expect], and then one on each case."""
    from ringprint.api.scenarios import run_all  # collecting has no need of it

    (result,) = run_all([scenario])
    failures = [result.unmet_expectations] if result.recorded else []
    failures += [case.failure for case in result.cases]
    failures += [[str(result.error)]] * (1 + len(scenario.cases) - len(failures))
    texts = ["\n".join([*lines, *result.reproduction]) if lines else "" for lines in failures]
    first, *rest = (printable(text, lines=True) for text in texts)
    note = result.recorded.note if result.recorded else None
    return [Verdict(first, printable(note or "")), *map(Verdict, rest)]


def _once_for_all_workers(
    config: pytest.Config, key: str, judge: Callable[[], list[Verdict]]
) -> list[Verdict]:
    """Under xdist, the first worker to come does the work, and the others wait for its verdicts."""
    own_folder = config.getoption("basetemp", None)  # which a worker on another host lacks
    if not (hasattr(config, "workerinput") and own_folder):
        return judge()
    name = hashlib.sha256(os.fsencode(config.workerinput["testrunuid"] + key)).hexdigest()
    shared = Path(own_folder).parent / f"ringprint-{name}.json"
    with shared.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not shared.exists():
            write_file(shared, json.dumps(judge()).encode())
    return [Verdict(*each) for each in json.loads(shared.read_bytes())]
