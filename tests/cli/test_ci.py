"""Many scenarios at once, as a CI job runs them: JUnit, --jobs and the pytest plugin."""

import runpy
import subprocess
import sys
from types import SimpleNamespace

import pytest
import ringprint
from junitparser import Error, Failure, JUnitXml
from ringprint.api.junit import prepare_junit, write_junit
from support import DEADLINE_S, PYTEST, ROOT, answer, cli, write
from support.sweeps import sweep_file

HOSTILE = r"<b>&]]>[red]\u001b[2J"
KEPT = {"same", "same.case-2", "same.case-2.html", "same-2", "same-2.html"}
PRINTING = r"""
    #include <stdio.h>
    int main(void) { printf("<i>]]>\033[2J\377\1"); }
"""


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """A scenario that passes, one with a case that fails, and one with the wrong output."""
    folder = tmp_path_factory.mktemp("suite")
    write(folder / "printing.c", PRINTING)
    program = '[program]\nsources = ["printing.c"]\n'
    write(folder / "a.toml", f'name = "{HOSTILE}"\n{program}')
    cases = '[[case]]\nname = "control"\n[[case]]\nperturb = "io"\nverdict = "match"'
    write(folder / "b.toml", f'name = "../same"\n{program}{cases}')
    write(folder / "c.toml", f'name = "../same"\n{program}[expect]\noutput = "other"')
    write(folder / "other.toml", "[tool.other]")
    return folder


def outcomes(path):
    return [
        (suite.name, case.name, [type(result) for result in case.result])
        for suite in JUnitXml.fromfile(str(path))
        for case in suite
    ]


@pytest.mark.parametrize("jobs", [1, 2])
def test_junit_has_a_test_for_each_case(suite, tmp_path, jobs, monkeypatch):
    monkeypatch.chdir(suite)
    junit, kept = tmp_path / "reports" / "junit.xml", tmp_path / "kept"
    ran = answer("run", suite, "--junit", junit, "--jobs", jobs, "-o", kept, status=1)
    assert [scenario["passed"] for scenario in ran["scenarios"]] == [True, False, False]
    assert outcomes(junit) == [
        (r"<b>&]]>[red]\x1b[2J", "replay", []),
        ("../same (b.toml)", "control", []),
        ("../same (b.toml)", "io", [Failure]),
        ("../same (c.toml)", "expectations", [Failure]),
        ("../same (c.toml)", "replay", []),
    ]
    report = JUnitXml.fromfile(str(junit))
    assert (report.tests, report.failures, report.errors) == (5, 2, 0)
    assert f"ringprint replay {kept / 'same'} --perturb io" in junit.read_text()
    assert {path.name for path in kept.iterdir()} > KEPT
    reports = [str(kept / "same.case-2.html"), str(kept / "same-2.html")]
    named = [each["report"] for s in ran["scenarios"] for each in (s, *s["cases"])]
    assert list(filter(None, named)) == reports
    failures = [failure for tests in report for test in tests for failure in test.result]
    for failure, path in zip(failures, reports, strict=True):
        assert f"Report: {path}\n" in failure.text


def test_junit_through_a_link_leaves_no_stale_results(tmp_path):
    link, target = tmp_path / "link.xml", write(tmp_path / "junit.xml", '<testsuites name="old"/>')
    link.symlink_to(target)
    prepare_junit(link)
    assert target.read_text() == ""
    write_junit([], link)
    assert 'name="ringprint"' in target.read_text()


def test_no_two_tests_have_one_name_in_junit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cases = "".join(f'[[case]]\nname = "{name}"\n' for name in ("x", "x", "x (1)", "expectations"))
    for folder in (tmp_path, tmp_path / "sub"):
        write(folder / "p.c", PRINTING)
        write(folder / "a.toml", f'[program]\nsources = ["p.c"]\n{cases}')
    scenarios = map(ringprint.load_scenario, ["a.toml", "sub/a.toml", "a.toml"])
    write_junit([ringprint.ScenarioResult(each) for each in scenarios], tmp_path / "junit.xml")
    names = [(suite, name) for suite, name, _ in outcomes(tmp_path / "junit.xml")]
    assert len(set(names)) == 12
    assert ("a (sub/a.toml)", "expectations (4)") in names


def test_an_error_in_one_scenario_does_not_stop_the_others(suite, tmp_path):
    broken, junit = write(tmp_path / "broken.c", "int main( {"), tmp_path / "junit.xml"
    ran = answer("run", broken, suite / "a.toml", "--junit", junit, status=2)
    assert "broken.c:1" in ran["error"]["message"]
    assert [scenario["passed"] for scenario in ran["scenarios"]] == [False, True]
    assert [results for *_, results in outcomes(junit)] == [[Error], []]


def test_only_failures_are_kept_and_told_in_full(suite, scratch):
    finished = cli("run", suite)
    assert finished.status == 1
    assert "1 of 3 scenarios passed" in finished.stdout
    assert finished.stdout.count("First divergence") == 1
    assert "-other" in finished.stdout
    assert {path.name for path in scratch.glob("*/*")} == KEPT
    for report in scratch.glob("*/*.html"):
        assert f"Report: {report}\n" in finished.stdout


def test_a_report_is_replaced_only_when_asked_and_never_left_stale(suite, tmp_path):
    earlier = write(tmp_path / "printing.case-1.html", "earlier")
    refused = answer("run", suite / "printing.c", "-o", tmp_path, status=2)
    assert "--force" in refused["error"]["message"]
    assert earlier.read_text() == "earlier"
    answer("run", suite / "printing.c", "-o", tmp_path, "--force")
    assert [path.name for path in tmp_path.iterdir()] == ["printing"]


def test_names_stay_text_in_a_failure(tmp_path):
    folder = tmp_path / "<i>&[red]\x1b[2J\udcff"
    write(folder / "printing.c", PRINTING)
    case = f'[[case]]\nname = "{HOSTILE}"\nperturb = "io"\nverdict = "match"'
    text = f'name = "{HOSTILE}"\n[program]\nsources = ["printing.c"]\n{case}'
    junit = tmp_path / "junit.xml"
    finished = cli("run", write(folder / "a.toml", text), "-o", folder / "kept", "--junit", junit)
    assert finished.status == 1
    ((test,),) = JUnitXml.fromfile(str(junit))
    assert test.name == r"<b>&]]>[red]\x1b[2J"
    assert test.name in finished.stdout
    for shown in (finished.stdout, test.result[0].text):
        assert rf"Report: {tmp_path}/<i>&[red]\x1b[2J\xff/kept/" in shown
        assert "\x1b" not in shown
    assert r"<i>]]>\x1b[2J" in junit.read_text().replace("&lt;", "<").replace("&gt;", ">")


def run_pytest(folder, *options):
    command = [*PYTEST, "-v", "-p", "no:cacheprovider", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=DEADLINE_S)


def test_pytest_collects_scenarios_only_when_asked(suite, scratch):
    assert run_pytest(suite).returncode == pytest.ExitCode.NO_TESTS_COLLECTED
    assert "7 tests" in run_pytest(suite, "-o", "ringprint=true", "--collect-only").stdout
    # Both workers get tests of b.toml and c.toml, and each is still recorded and reported once.
    finished = run_pytest(suite, "--ringprint", "--numprocesses=2", "--dist=each")
    assert "4 failed, 10 passed" in finished.stdout
    for words in ("FAILED b.toml::io", "FAILED c.toml::expectations", "First divergence at CPU"):
        assert words in finished.stdout
    reports = list(scratch.glob("*/*.html"))
    assert len(reports) == 2
    assert all(f"Report: {report}" in finished.stdout for report in reports)


def test_each_combination_of_a_sweep_is_a_test(tmp_path):
    sweep_file(tmp_path, '"expect.status" = [0, 1]\n"program.args" = ["5"]')
    finished = run_pytest(tmp_path, "--ringprint")
    assert "grid.toml::status=0,args=5 PASSED" in finished.stdout
    assert "grid.toml::status=1,args=5 FAILED" in finished.stdout


def test_a_scenario_s_test_can_be_selected_and_skipped(tmp_path):
    write(tmp_path / "p.c", PRINTING)
    write(tmp_path / "a.toml", '[program]\nsources = ["p.c"]\n[[case]]\nname = "Queue::push"')
    skipping = """
        def pytest_itemcollected(item):
            item.add_marker("skip")
    """
    write(tmp_path / "conftest.py", skipping)
    finished = run_pytest(tmp_path, "--ringprint", "a.toml::Queue:push")
    assert (finished.returncode, "1 skipped" in finished.stdout) == (0, True)


def test_the_plugin_needs_nothing_that_pytest_6_lacks(monkeypatch):
    old = SimpleNamespace(__version__="6.2.5", UsageError=pytest.UsageError)
    monkeypatch.setitem(sys.modules, "pytest", old)
    plugin = runpy.run_path(ROOT / "harness" / "ringprint" / "pytest_plugin.py")
    # Others, such as pytest_collect_file, had other arguments then.
    hooks = {name for name in plugin if name.startswith("pytest_")}
    assert hooks == {"pytest_addoption", "pytest_configure"}
    plugin["pytest_configure"](SimpleNamespace(getoption=lambda _: False, getini=lambda _: False))
    with pytest.raises(pytest.UsageError, match="need pytest 7 or later"):
        plugin["pytest_configure"](SimpleNamespace(getoption=lambda _: True))
