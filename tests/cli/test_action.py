"""The GitHub action and the sample workflow."""

import os
import subprocess
import sys

import pytest
import yaml
from support import DEADLINE_S, PROGRAMS, ROOT, replay, write

ACTION, WORKFLOW = ROOT / "action.yml", ROOT / "docs" / "github-actions.yml"
FIRST_ON_NODE_24 = {"actions/checkout": 5, "actions/setup-python": 6, "actions/upload-artifact": 6}


@pytest.mark.parametrize(("path", "schema"), [(ACTION, "actions"), (WORKFLOW, "workflows")])
def test_it_fits_github_s_schema(path, schema):
    checker = [sys.executable, "-m", "check_jsonschema", "--builtin-schema"]
    subprocess.run([*checker, f"vendor.github-{schema}", path], check=True)


def steps_of(path):
    top = yaml.safe_load(path.read_text())
    return [
        step for job in top.get("jobs", {"": top.get("runs")}).values() for step in job["steps"]
    ]


def test_no_step_needs_node_20_or_pastes_an_input_into_a_script():
    for step in (*steps_of(ACTION), *steps_of(WORKFLOW)):
        assert "${{" not in step.get("run", "")
        if "uses" in step:
            name, version = step["uses"].split("@v")
            assert int(version) >= FIRST_ON_NODE_24[name]


@pytest.fixture
def search(tmp_path):
    """Runs the action's own step, with a `docker` that runs the container's command here."""
    tools, outputs = tmp_path / "bin", tmp_path / "outputs"
    scripts = {
        "docker": 'while [ "$1" != search-tests ]; do shift; done; exec "$@"',
        "search-tests": f'exec "{ROOT}/scripts/search-tests.sh" "$@"',
        "ringprint": f'exec "{sys.executable}" -m ringprint "$@"',
        "nproc": "echo 1",
    }
    for name, script in scripts.items():
        write(tools / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
    (step,) = (step for step in steps_of(ACTION) if step.get("id") == "search")

    def search(tests, options=""):
        given = dict(zip(step["env"], (tests, "5m", options, ""), strict=True))
        runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": str(outputs)}
        env = {**os.environ, **given, **runner, "PATH": f"{tools}:{os.environ['PATH']}"}
        command = ["bash", "-eo", "pipefail", "-c", step["run"]]
        return subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=DEADLINE_S
        )

    return search


def test_the_action_keeps_a_failure_s_recording_and_page(search, tmp_path):
    write(tmp_path / "my tests" / "a.c", (PROGRAMS / "bugs" / "lost_update.c").read_text())
    write(tmp_path / "my tests" / "b.c", (PROGRAMS / "cli" / "locked_total.c").read_text())
    finished = search("\nmy tests/*.c\r\n", "--schedules 200 --env 'A=b c'")
    assert finished.returncode == 1, finished.stdout + finished.stderr
    first, *_, last = finished.stdout.splitlines()
    assert last == f"::{first.removeprefix('::stop-commands::')}::"
    (found,) = tmp_path.glob("ringprint.*")
    assert (tmp_path / "outputs").read_text() == f"found={found}\n"
    (page,) = found.glob("*/*.html")
    assert replay(page.with_suffix(""))["outcome"]["kind"] == "assert"
    assert {path.name for path in found.glob("*.txt")} == {"1-a.c.txt", "2-b.c.txt"}


@pytest.mark.parametrize("tests", ["build/*-test", " \n"])
def test_the_action_never_passes_for_want_of_tests(search, tests):
    finished = search(tests)
    assert (finished.returncode, "on each line" in finished.stdout) == (2, True)
