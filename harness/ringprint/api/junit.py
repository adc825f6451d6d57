"""Results as JUnit XML: a suite for each scenario, and a test for its recording and each case.

A sweep has a test for each combination.
"""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ringprint.api.scenarios import ScenarioResult
from ringprint.api.sweeps import Sweep
from ringprint.base.errors import BadInput
from ringprint.base.files import write_output
from ringprint.base.text import distinct, printable
from ringprint.recording.destinations import make_output_folder
from ringprint.scenario import Scenario

_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def prepare_junit(path: Path) -> None:
    """Fails before the work is done if it has to, and removes results that would be stale."""
    make_output_folder(path.parent)
    if path.is_dir():
        raise BadInput(f"{path} is a folder. Name a file for --junit.")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if b"<testsuite" not in file.read(4096):
                raise BadInput(f"{path} exists and is not a JUnit file. Choose another name.")
        if path.is_symlink():  # which has to stay, since `write_output` writes through it
            write_output(path, b"")
        else:
            path.unlink()


def write_junit(results: Sequence[ScenarioResult | Sweep], path: Path) -> None:
    root = Element("testsuites", name="ringprint")
    names = _suite_names([result.scenario for result in results])
    for name, result in zip(names, results, strict=True):
        root.append(_sweep(name, result) if isinstance(result, Sweep) else _suite(name, result))
    _add_totals(root)
    indent(root)
    write_output(path, tostring(root, encoding="utf-8", xml_declaration=True))


def _suite_names(scenarios: Sequence[Scenario]) -> list[str]:
    """GitLab merges tests that have one name. A path, unlike a number, is the same in every run."""
    counts = Counter(each.name for each in scenarios)
    names = (
        f"{each.name} ({os.path.relpath(each.path)})" if counts[each.name] > 1 else each.name
        for each in scenarios
    )
    return distinct([printable(name) for name in names])


def _suite(name: str, result: ScenarioResult) -> Element:
    suite = Element("testsuite", name=name)
    titles = distinct([printable(case.title) for case in result.scenario.cases], {"expectations"})
    recorded, error = result.recorded, result.error
    again = result.reproduction

    # Only if it fails is the recording a test of its own, so that there is one test for each case.
    if unmet := result.unmet_expectations:
        _add(_test(suite, "expectations", 0), "failure", [*unmet, *again], unmet[0])
    for title, done in zip(titles, result.cases, strict=False):
        test = _test(suite, title, done.seconds)
        if failure := done.failure:
            _add(test, "failure", [*failure, *again], failure[0])
    for number, title in enumerate(titles[len(result.cases) :]):
        test = _test(suite, title, 0)
        if number == 0:
            _add(test, "error", [str(error), *again], str(error).partition("\n")[0])
        else:
            _add(test, "skipped", [], "an earlier error ended the scenario")

    if recorded:
        end = ["…", recorded.output_end] if recorded.output_end else []
        _add(suite, "system-out", [recorded.output, *end])
        _add(suite, "system-err", [recorded.stderr])
    _add_totals(suite)
    suite.set("time", f"{result.seconds + sum(done.seconds for done in result.cases):.3f}")
    return suite


def _sweep(name: str, sweep: Sweep) -> Element:
    suite = Element("testsuite", name=name)
    for title, row in zip(
        distinct([printable(row.name) for row in sweep.rows]), sweep.rows, strict=True
    ):
        test = _test(suite, title, row.seconds)
        if row.failure:
            tag = "error" if row.error_kind else "failure"
            _add(test, tag, row.failure, row.failure[0].partition("\n")[0])
    _add_totals(suite)
    suite.set("time", f"{sum(row.seconds for row in sweep.rows):.3f}")
    return suite


def _test(suite: Element, name: str, seconds: float) -> Element:
    classname = suite.attrib["name"]
    return SubElement(suite, "testcase", classname=classname, name=name, time=f"{seconds:.3f}")


def _add(parent: Element, tag: str, lines: Sequence[str], message: str | None = None) -> None:
    element = SubElement(parent, tag, {"message": printable(message)} if message else {})
    element.text = printable("\n".join(lines), lines=True)


def _add_totals(element: Element) -> None:
    for name, tag in _TOTALS.items():
        element.set(name, str(sum(1 for _ in element.iter(tag))))
