"""Results as JUnit XML: a suite for each scenario, and a test for its recording and each case."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from ringprint.api.scenarios import ScenarioResult
from ringprint.base.errors import BadInput
from ringprint.base.files import make_folder
from ringprint.base.text import printable

_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def prepare_junit(path: Path) -> None:
    """Fails before the work is done if it has to, and removes results that would be stale."""
    make_folder(path.parent)
    if path.is_dir():
        raise BadInput(f"{path} is a folder. Name a file for --junit.")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if b"<testsuite" not in file.read(4096):
                raise BadInput(f"{path} exists and is not a JUnit file. Choose another name.")
        path.unlink()


def write_junit(results: Sequence[ScenarioResult], path: Path) -> None:
    root = Element("testsuites", name="ringprint")
    root.extend([_suite(result) for result in results])
    _add_totals(root)
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _suite(result: ScenarioResult) -> Element:
    suite = Element("testsuite", name=printable(result.scenario.name))
    recorded, error = result.recorded, result.error
    again = result.reproduction

    # Only if it fails is the recording a test of its own, so that there is one test for each case.
    if unmet := result.unmet_expectations:
        _add(_test(suite, "expectations", 0), "failure", [*unmet, *again], unmet[0])
    for done in result.cases:
        test = _test(suite, done.case.title, done.seconds)
        if failure := done.failure:
            _add(test, "failure", [*failure, *again], failure[0])
    for number, case in enumerate(result.scenario.cases[len(result.cases) :]):
        test = _test(suite, case.title, 0)
        if number == 0:
            _add(test, "error", [str(error), *again], str(error).partition("\n")[0])
        else:
            _add(test, "skipped", [], "an earlier error ended the scenario")

    if recorded:
        _add(suite, "system-out", [recorded.output])
        _add(suite, "system-err", [recorded.stderr])
    _add_totals(suite)
    suite.set("time", f"{result.seconds + sum(done.seconds for done in result.cases):.3f}")
    return suite


def _test(suite: Element, name: str, seconds: float) -> Element:
    return SubElement(
        suite,
        "testcase",
        classname=suite.attrib["name"],
        name=printable(name),
        time=f"{seconds:.3f}",
    )


def _add(parent: Element, tag: str, lines: Sequence[str], message: str | None = None) -> None:
    element = SubElement(parent, tag, {"message": printable(message)} if message else {})
    element.text = printable("\n".join(lines), lines=True)


def _add_totals(element: Element) -> None:
    for name, tag in _TOTALS.items():
        element.set(name, str(sum(1 for _ in element.iter(tag))))
