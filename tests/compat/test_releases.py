"""What users made with a release, and wrote against it, works with this tree.

Each folder here holds one release's files and answers.
docs/internals/architecture.md says how to add one.
"""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from support import answer, cli, second_verifier

from compat import questions
from compat.questions import HERE, departures, read

each_release = pytest.mark.parametrize("release", questions.releases())


def each(pattern, name_of):
    found = [(r, name_of(p)) for r in questions.releases() for p in (HERE / r).glob(pattern)]
    return pytest.mark.parametrize(("release", "name"), sorted(found))


@pytest.fixture(autouse=True)
def users_folder(release, tmp_path, monkeypatch):
    questions.lay_out(release, tmp_path)
    monkeypatch.chdir(tmp_path)


def ask(line):
    return answer(*shlex.split(line), status=None)


@each("answers/*.json", lambda path: path.stem)
def test_commands_give_the_answers_that_they_gave(release, name):
    answers = read(release, f"answers/{name}.json")
    for line in sorted(answers, key=lambda line: line.startswith("debug")):
        if line.startswith("debug") and not shutil.which("gdb"):
            pytest.skip("all but debug passed, and gdb is not installed")
        now = ask(line)
        message = now.get("error", {}).get("message", "")
        if message.startswith(("This was recorded with QEMU", "The firmware of")):
            pytest.skip(f"QEMU's own log needs the QEMU that wrote it: {message}")
        assert not list(departures(answers[line], now)), (line, message)


@each("stored/*/manifest.json", lambda path: path.parent.name)
def test_a_recording_verifies_here_and_by_the_manual_alone(release, name):
    fingerprint = json.loads(Path(name, "manifest.json").read_text())["fingerprint"]
    checks = answer("verify", name, "--expect", fingerprint)["checks"]
    assert checks["integrity"] == checks["fingerprint"] == "passed"
    assert second_verifier.fingerprint(Path(name)) == fingerprint


@each_release
def test_other_commands_keep_their_statuses_and_keys(release):
    for line, then in read(release, "shapes.json").items():
        now = ask(line)
        assert (now["schema"], now["exit_code"]) == (then["schema"], then["exit_code"]), line
        assert not list(departures(then, now, exact=False)), line


@each_release
def test_every_option_is_still_taken(release):
    now = questions.options(lambda *words: cli(*words, "--help").stdout)
    for command, options in read(release, "options.json").items():
        for option, takes in options.items():
            assert bool(now[command][option]) == bool(takes), (command, option)
            assert {*takes} <= {*now[command][option], "VALUE"}, (command, option)


@each_release
def test_every_call_of_the_api_still_binds(release):
    signatures = questions.signatures()
    for name, then in read(release, "signatures.json").items():
        now = signatures[name]
        if then is None:
            continue
        by_name = {each["name"]: each for each in now}
        for place, parameter in enumerate(then):
            same = now[place] if "POSITIONAL" in parameter["kind"] else by_name[parameter["name"]]
            assert (same["name"], same["kind"]) == (parameter["name"], parameter["kind"]), name
            if not parameter["required"]:
                assert (same["required"], same["default"]) == (False, parameter["default"]), name
        required = [{each["name"] for each in side if each["required"]} for side in (then, now)]
        assert required[1] <= required[0], name


@each_release
def test_the_api_gives_the_results_that_it_gave(release):
    assert not list(departures(read(release, "results.json"), questions.results()))


@each_release
def test_a_lost_key_or_another_value_would_be_noticed(release):
    (then,) = (v for k, v in read(release, "answers/racy.json").items() if k.startswith("show"))
    assert not list(departures(then, {**then, "new": 1}))
    for key in then:
        assert list(departures(then, {k: v for k, v in then.items() if k != key}))
    assert list(departures(then, {**then, "events": then["events"] + 1}))
    assert list(departures(then, {**then, "event_list": then["event_list"][:-1]}))


@each("stored/tour-*.toml", lambda path: path.name)
def test_its_runtime_builds_the_bytes_that_it_built(release, name):
    made = read(release, "release.json")
    answer("build", name, "--runtime", made["runtime"], "-o", "images")
    assert questions.digests("images") == made["images"][name]
