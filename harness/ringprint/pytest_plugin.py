"""Lets pytest collect scenario files as tests, when it is asked to.

pytest loads this module in every project that has ringprint installed, so it imports little.
"""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import ringprint
from ringprint.base.errors import RingprintError
from ringprint.base.text import printable

if TYPE_CHECKING:
    from ringprint import ScenarioResult

_NOTE = "ringprint note"


def pytest_addoption(parser: pytest.Parser) -> None:
    text = "Collect ringprint's scenario files as tests."
    parser.getgroup("ringprint").addoption("--ringprint", action="store_true", help=text)
    parser.addini("ringprint", text, type="bool", default=False)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    config = parent.config
    if file_path.suffix.lower() != ".toml":
        return None
    if not (config.getoption("--ringprint") or config.getini("ringprint")):
        return None
    from ringprint.scenario.load import looks_like_scenario

    is_scenario = looks_like_scenario(file_path)
    return ScenarioFile.from_parent(parent, path=file_path) if is_scenario else None


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """Notes are no warnings, which a project may have turned into failures."""
    for report in terminalreporter.getreports("passed"):
        for name, value in getattr(report, "user_properties", ()):
            if name == _NOTE:
                terminalreporter.write_line(f"note: {value}")


class ScenarioFile(pytest.File):
    """A test for [expect] and one for each case, which share a single recording."""

    def collect(self) -> Iterator[pytest.Item]:
        try:
            self.scenario = ringprint.load_scenario(self.path)
        except RingprintError as error:
            raise self.CollectError(printable(error, lines=True)) from None
        yield ScenarioTest.from_parent(self, name="expectations", case=None)
        titles = [printable(case.title) for case in self.scenario.cases]
        for number, title in enumerate(titles):
            is_unique = titles.count(title) == 1 and title != "expectations"
            name = title if is_unique else f"{title} ({number + 1})"
            yield ScenarioTest.from_parent(self, name=name, case=number)

    @functools.cached_property
    def result(self) -> "ScenarioResult":
        from ringprint.api.scenarios import run_all

        (result,) = run_all([self.scenario])
        return result


class ScenarioTest(pytest.Item):
    def __init__(self, *, case: int | None, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case = case

    def runtest(self) -> None:
        assert isinstance(self.parent, ScenarioFile)
        result = self.parent.result
        if self.case is None and result.recorded:
            lines = result.unmet_expectations
            if result.recorded.note:
                self.user_properties.append((_NOTE, printable(result.recorded.note)))
        elif self.case is not None and self.case < len(result.cases):
            lines = result.cases[self.case].failure
        else:
            lines = [str(result.error)]
        if lines:
            pytest.fail(printable("\n".join([*lines, *result.reproduction]), lines=True), False)

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, f"{printable(self.path.name)}: {self.name}"
