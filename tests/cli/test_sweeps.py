"""`run` on a [sweep]: its table, its plot, and going on after an interruption."""

import csv
import importlib.util
import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest
import ringprint
from junitparser import Error, Failure, JUnitXml
from ringprint.api.sweeps.journal import open_journal
from ringprint.api.sweeps.tasks import try_one
from ringprint.cli.options import configured
from ringprint.engines.pinned import prepare_as_pinned
from support import answer, cli, record, tiny_images, write
from support.sweeps import LOST, check_resuming, journaled, sweep_file

TWO_SEEDS = '"record.seed" = [1, 2]'


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ringprint.api.sweeps.journal.cache_directory", lambda: tmp_path / "cache")


def grid(sweep, rest=LOST):
    return sweep_file(Path(), sweep, rest)


def table(path="t.csv"):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def texts(path="p.svg"):
    labels = ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")
    return {"".join(each.itertext()).strip() for each in labels}


def refusal(*arguments, status=2):
    return answer("run", *arguments, status=status)["error"]["message"]


def test_a_row_is_the_run_that_record_makes_of_the_same_keys():
    path = grid(f'"program.args" = [["10"], ["1000"]]\n{TWO_SEEDS}')
    entries = answer("run", path, "--table", "t.csv", "--plot", "p.svg")["scenarios"]
    alone = record(path, "rec", "--seed", 2, "--", "1000")
    lost = int(alone["output"].split()[1])
    assert lost > 0
    assert len(entries) == len(table()) == 4
    assert entries[-1]["parameters"] == {"program.args": ["1000"], "record.seed": 2}
    assert (entries[-1]["measures"], entries[-1]["output"]) == ({"lost": lost}, alone["output"])
    assert list(table()[-1].items()) == [
        *[("program.args", "1000"), ("record.seed", "2"), ("lost", str(lost))],
        *[("fingerprint", alone["fingerprint"]), ("events", str(alone["events"]))],
        *[("outcome", "exit"), ("passed", "true")],
    ]
    assert {"program.args", "lost", "median and range of 2 seeds"} <= texts()
    assert not list(Path("cache/sweeps").iterdir())


def test_killed_on_two_jobs_it_goes_on_to_the_same_table(tmp_path):
    check_resuming(tmp_path, "--jobs", 2)


def test_without_a_folder_it_goes_on_too_and_forgets_no_failure():
    path = grid('"expect.status" = [1, 0, 2]')

    def interrupt(line):
        if "2 of 3" in line:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="2 of 3 are done"):
        ringprint.run_sweep(path, progress=interrupt)
    sweep = ringprint.run_sweep(path)
    assert (sweep.resumed, [row.passed for row in sweep.rows]) == (2, [False, True, False])
    assert ringprint.replay(sweep.rows[0].recording).verdict == "match"
    assert sweep.rows[1].recording is None
    assert ringprint.run_sweep(path, cpus=4).resumed == 0  # it was finished


def test_a_folder_is_taken_up_only_for_the_same_runs():
    assert ringprint.run_sweep(grid('"record.seed" = [1]'), "kept").resumed == 0
    with Path("kept/sweep.jsonl").open("ab") as journal:
        journal.write(b'\n{"name":"seed=2","dig')
    path = grid(TWO_SEEDS)
    assert ringprint.run_sweep(path, "kept").resumed == 1
    assert len(journaled(Path("kept"))) == 2
    Path("lossy.c").write_text(Path("lossy.c").read_text().replace(": 10", ": 11"))
    with pytest.raises(ringprint.BadInput, match="--force"):
        ringprint.run_sweep(path, "kept")
    assert ringprint.run_sweep(path, "kept", force=True).resumed == 0


def test_a_table_never_mixes_two_versions_of_a_program():
    path = grid(TWO_SEEDS)
    source = Path("lossy.c").read_text()

    def prepare_then_edit(scenario, progress):
        boot = prepare_as_pinned(scenario, progress)
        Path("lossy.c").write_text(source.replace(": 10", ": 11"))
        return boot

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ringprint.api.sweeps.running.prepare_as_pinned", prepare_then_edit)
        with pytest.raises(ringprint.BadInput, match="changed while the sweep ran"):
            ringprint.run_sweep(path, "kept", table="t.csv")
    assert not Path("t.csv").exists()
    assert ringprint.run_sweep(path, "kept", force=True).resumed == 1


def test_a_row_goes_with_its_recording_and_ctrl_c_says_how_to_go_on(monkeypatch):
    ringprint.run_sweep(grid('"record.seed" = [1, 2]'), "kept/grid")
    with Path("kept/grid/sweep.jsonl").open("r+b") as journal:  # as if it had been interrupted
        journal.truncate(journal.read().rindex(b"\n"))
    path = grid(TWO_SEEDS, LOST.replace("lost =", "renamed ="))

    def interrupt_the_second(trial, check_cancelled):
        if trial.place.name == "seed=2":
            raise KeyboardInterrupt
        return try_one(trial, check_cancelled)

    with monkeypatch.context() as patch:
        patch.setattr("ringprint.api.sweeps.running.try_one", interrupt_the_second)
        assert "1 of 2 are done" in refusal(path, "-o", "kept", "--force", status=3)
    sweep = ringprint.run_sweep(grid('"record.seed" = [2]'), "kept/grid")
    assert (sweep.resumed, sweep.rows[0].recording.is_dir()) == (0, True)


def test_a_folder_among_the_inputs_is_refused():
    write(Path("data/input"), "")
    with pytest.raises(ringprint.BadInput, match="is within"):
        ringprint.run_sweep(grid('"program.files" = ["data"]'), "data/runs")


def test_a_folder_that_has_moved_names_its_own_files():
    path, first = grid('"expect.status" = [1]'), os.fsdecode(b"no UTF-8 \xff")
    ringprint.run_sweep(path, first)
    Path(first).rename("moved")
    (row,) = ringprint.run_sweep(path, "moved").rows
    assert row.recording == Path("moved/status=1")
    assert row.failure[-2:] == ("Report: moved/status=1.html", "ringprint replay moved/status=1")
    assert (row.to_json()["recording"], row.to_json()["report"]) == (
        *("moved/status=1", "moved/status=1.html"),
    )


def test_force_starts_afresh_despite_an_error_and_removes_only_a_sweep_s_files():
    path = grid('"program.cflags" = ["-Dmain=", ""]\n"expect.status" = [1]')
    failed = ringprint.run_sweep(path, "kept").rows[1].recording
    notes = write(Path(f"{failed}.txt"), "why it fails")
    assert ringprint.run_sweep(path, "kept").resumed == 1
    assert ringprint.run_sweep(path, "kept", force=True).resumed == 0
    assert notes.exists()


def test_long_titles_get_places_of_their_own():
    with open_journal(Path("kept"), keeps=True, force=False) as journal:
        alike = 6584, 106553  # in the first 32 bits of their titles' hashes
        titles = (f"args={'x' * 100},seed={seed}" for seed in alike)
        assert len(set(map(journal.place_of, titles))) == 2


def test_a_sweep_that_is_refused_is_an_error_in_junit_and_stops_no_other():
    write(Path("kept/grid/precious"), "")
    good = write(Path("good.toml"), grid('"record.seed" = [1]').read_text())
    answer("run", "grid.toml", good, "-o", "kept", "--junit", "j.xml", status=2)
    assert [(suite.errors, suite.tests) for suite in JUnitXml.fromfile("j.xml")] == [(1, 1), (0, 1)]


def test_large_figures_are_shown_whole_and_break_no_plot():
    said = [["1", "1234567890123"], ["2", "1.79769e+308"], ["3", "-1.79769e+308"]]
    path = grid(f'"program.args" = {json.dumps(said)}', "[measure]\nsaid = 'said (.*)'")
    finished = cli("run", path, "--plot", "p.svg")
    assert (finished.status, "Warning" in finished.stderr) == (0, False)
    assert {"1,234,567,890,123", "1.798e+308"} <= set(finished.stdout.split())


def test_a_variable_stays_swept_unless_an_option_names_it():
    path = grid('"program.env.A" = [1, 2]')
    write(path, path.read_text().replace("[record]", 'env = { A = "0" }\n[record]'))
    others = dict.fromkeys(["cflags", "files", "include"], ())
    swept = {
        setting: configured(path, others | {"env": [setting]}).sweep for setting in ("A=5", "B=5")
    }
    assert swept == {"A=5": {"program.env.A": ("5",)}, "B=5": {"program.env.A": (1, 2)}}


def test_a_failure_or_an_error_stops_no_other_combination():
    path = grid('"program.cflags" = ["-Dmain=", "-O1"]\n"expect.status" = [0, 1]')
    finished = cli("run", path, "--junit", "j.xml", "--table", "t.csv", "--plot", "p.svg")
    assert (finished.status, finished.stderr.count("\nerror: ") + 1) == (2, 1)
    assert [(row["outcome"], row["passed"]) for row in table()] == [
        *[("error", "false")] * 2,
        *[("exit", "true"), ("exit", "false")],
    ]
    (suite,) = JUnitXml.fromfile("j.xml")
    assert [[type(each) for each in test.result] for test in suite] == [
        *([Error], [Error], [], [Failure])
    ]
    assert "FAIL   cflags=-O1,status=1" in finished.stdout
    report = finished.stdout.partition("Report: ")[2].splitlines()[0]
    assert Path(report).is_file()


def test_a_program_s_text_stays_text():
    said = ["=1+1", " @x", "a;-2+3", "-2.5", '$a^$,"<b>\x1b[2J']
    sweep = f'"program.args" = {json.dumps([["1", text] for text in said])}'
    path = grid(sweep, "[measure]\n'+said' = 'said (.*)'\nabsent = '(nowhere)'" + LOST[10:])
    finished = cli("run", path, "--table", "t.csv", "--plot", "p.svg")
    assert [row["'+said"] for row in table()] == [
        *("'=1+1", "' @x", "a;'-2+3", "-2.5", r'$a^$,"<b>\x1b[2J')
    ]
    assert r"""1 '$a^$,"<b>\x1b[2J'""" in texts()
    assert "\x1b" not in finished.stdout
    assert "absent is not in the output of 5 of 5" in finished.stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--table lossy.c", "--force"),
        ("--plot p.gif", ".svg, .pdf or .png"),
        ("--table p.svg --plot p.svg", "two files"),
        ("--table t.xml --junit t.xml", "two files"),
        ("paper --table t.csv", "of one scenario"),
        ("-o .", "not a sweep's folder"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_runs(options, words, monkeypatch):
    monkeypatch.setenv("RINGPRINT_QEMU", "/absent")
    write(Path("grid/precious"), "")
    assert words in refusal(grid(TWO_SEEDS), *options.split())


def test_a_plot_that_cannot_be_drawn_is_refused_before_anything_runs(monkeypatch):
    wide = grid('"machine.cpus" = [1, 2]\n"record.timeout" = { from = 1, to = 25 }')
    assert "25 lines" in refusal(wide, "--plot", "p.svg")
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    assert "ringprint[plot]" in refusal(grid(TWO_SEEDS), "--plot", "p.svg", status=3)


@pytest.mark.parametrize("plot", ["p.svg", "p.pdf", "p.png"])
def test_its_own_table_and_plot_are_replaced_with_the_same_bytes(plot):
    command = "run", grid('"machine.cpus" = [1]'), "-o", "kept", "--table", "t.csv", "--plot", plot
    answer(*command)
    first = Path(plot).read_bytes()
    answer(*command)
    assert Path(plot).read_bytes() == first


def test_an_image_is_swept():
    sweep = {"machine.cpus": [2], "image.checkpoint_every": [25_000, 50_000]}
    rows = ringprint.run_sweep(tiny_images.scenario(Path(), tables={"sweep": sweep})).rows
    assert [row.passed for row in rows] == [True, True]
    assert rows[0].fingerprint != rows[1].fingerprint


def test_the_bundled_sweeps_measure_what_they_say():
    (race,) = ringprint.run_sweep("lost-updates", cpus=4, seed=1).rows
    assert race.passed
    assert 0 < race.measures["lost"] < 100
    (cost,) = ringprint.run_sweep("fingerprint-cost", args=["800"], seed=1, memory="64M").rows
    assert cost.events > 800
    assert all(seconds > 0 for seconds in cost.measures.values())
