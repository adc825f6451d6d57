"""`soak` on this machine: what it counts and keeps, and how it goes on after an interruption."""

import dataclasses
import json
import os
import shlex
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import ringprint
from ringprint.pool import Pool, Worker
from ringprint.pool.base import Lost
from ringprint.qemu.find import find_qemu
from ringprint.soak import runs, soak_scenarios, tasks
from support import COMMAND, DEADLINE_S, answer, cli, write
from support.clusters import Snare, is_gone, qemus_of, until
from support.racing import RACY_COUNTER

QUICK = "int main(void) { return 0; }"
# Under this order its races make every replay diverge, so each run leaves a folder.
DIVERGING = (str(RACY_COUNTER), "--order", "sync", "--entropy", "seeded")


@pytest.fixture
def quick(tmp_path):
    return write(tmp_path / "quick.c", QUICK)


def refusal(*arguments):
    return answer("soak", *arguments, status=2)["error"]["message"]


def kept_seeds(result):
    return [ringprint.load_recording(each["recording"]).context.seed for each in result["kept"]]


def test_the_scenarios_of_a_folder_take_turns_and_replay_both_ways(tmp_path, scratch, monkeypatch):
    write(tmp_path / "quick.c", QUICK)
    write(tmp_path / "a.toml", 'program.sources = ["quick.c"]')
    write(tmp_path / "b.toml", 'program.sources = ["quick.c"]\nrecord.scheduler = "seeded"')
    seen = []

    def watched(recording, *arguments, parallel, **options):
        seen.append((recording.context.name, recording.context.seed, parallel))
        return ringprint.replay(recording, *arguments, parallel=parallel, **options)

    monkeypatch.setattr(tasks, "replay", watched)
    finished = cli("soak", tmp_path, "--runs", 4, "--seed", 7)
    assert finished.status == 0
    turns = [("a", 7), ("b", 7), ("a", 7), ("b", 8)]
    assert seen == [(*turn, parallel) for turn in turns for parallel in (False, True)]
    assert "4 of 4 runs matched" in finished.stdout
    assert "since it was the only one" in finished.stdout
    assert not list(scratch.iterdir())


def test_a_divergence_is_kept_with_the_commands_that_show_it():
    finished = cli("soak", *DIVERGING, "--runs", 1)
    assert finished.status == 1
    commands = [line for line in finished.stdout.splitlines() if line.startswith("  ringprint ")]
    statuses = {words[1]: cli(*words[1:]).status for words in map(shlex.split, commands)}
    assert statuses == {"diff": 1, "replay": 1}


def test_however_short_the_time_each_scenario_runs(quick):
    result = answer("soak", quick, quick, "--for", "1ms")
    assert [each["matched"] for each in result["scenarios"]] == [1, 1]


@pytest.mark.parametrize(
    "options", ["--runs 0", "paper --runs 1", "--for 0", "--for soon", "--jobs 0", "--jobs 999"]
)
def test_a_soak_that_could_show_nothing_is_refused(quick, options):
    assert refusal(quick, *options.split())


def test_the_limits_count_earlier_runs_and_another_soak_is_refused(quick, tmp_path):
    folder = tmp_path / "soak"
    results = [answer("soak", quick, "--runs", runs, "-o", folder) for runs in (1, 2, 2)]
    assert [(each["resumed"], each["runs"]) for each in results] == [(0, 1), (1, 2), (2, 2)]
    journal = (folder / "soak.json").read_bytes()
    assert "it is of quick" in refusal(quick, quick, "-o", folder)
    assert "have changed" in refusal(quick, "--cpus", 2, "-o", folder)
    assert "have changed" in refusal(write(quick, QUICK.replace("0", "1")), "-o", folder)
    assert (folder / "soak.json").read_bytes() == journal

    (folder / "soak.json").write_bytes(journal.replace(b'"matched":2', b'"matched":3'))
    assert "damaged" in refusal(write(quick, QUICK), "-o", folder)
    mine = write(tmp_path / "run-1/notes", "mine")
    assert "no soak.json" in refusal(quick, "-o", tmp_path)
    assert mine.exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_an_interrupted_soak_goes_on_and_counts_each_run_once(tmp_path, scratch, number):
    soak = ["soak", *DIVERGING, "-o", tmp_path]
    process = subprocess.Popen(
        [*COMMAND, *soak, "--for", "1h", "--jobs", "2", "--json"], stdout=subprocess.PIPE
    )
    try:
        until(lambda: list(tmp_path.glob("run-*")))
        assert "Another soak is running" in refusal(*soak[1:])
        until(lambda: qemus_of(process))
        descendants = psutil.Process(process.pid).children(recursive=True)
    finally:
        process.send_signal(number)
        stdout, _ = process.communicate(timeout=DEADLINE_S)
    if number == signal.SIGINT:
        assert process.returncode == 3
        assert "The same command goes on" in json.loads(stdout)["error"]["message"]
    until(lambda: all(map(is_gone, descendants)) and not list(scratch.iterdir()))

    earlier = [int(path.name.removeprefix("run-")) for path in tmp_path.glob("run-*")]
    total = max(earlier) + 1
    result = answer(*soak, "--runs", total, status=1)
    assert (result["resumed"], result["runs"], result["diverged"]) == (len(earlier), total, total)
    assert kept_seeds(result) == list(range(total))


def test_a_run_kept_just_before_a_crash_is_counted_once(tmp_path):
    soak = ["soak", *DIVERGING, "-o", tmp_path, "--runs"]
    answer(*soak, 1, status=1)
    journal = (tmp_path / "soak.json").read_bytes()
    second = answer(*soak, 2, status=1)["kept"][1]
    (tmp_path / "soak.json").write_bytes(journal)
    write(tmp_path / ".soak.partial/soak.json", journal[:40].decode())
    write(tmp_path / ".soak.partial/run/recorded/kernel.elf", "half")
    result = answer(*soak, 2, status=1)
    assert (result["resumed"], result["diverged"], result["kept"][1]) == (2, 2, second)
    assert not (tmp_path / ".soak.partial").exists()


def test_a_local_job_that_is_killed_loses_no_run(tmp_path, monkeypatch):
    snare = Snare(tmp_path / "snare")
    snare.set()
    monkeypatch.setenv("RINGPRINT_QEMU", str(snare.qemu))
    with ThreadPoolExecutor() as thread:
        soaking = thread.submit(soak_scenarios, "paper", tmp_path / "soak", runs=4, jobs=2)
        qemu = snare.caught(psutil.Process())
        job = qemu.parent()
        assert "spawn_main" in str(job.cmdline())
        job.kill()
        result = soaking.result()
    assert (result.runs, result.matched, result.replayed_on.another_worker) == (4, 4, 4)
    until(lambda: is_gone(qemu))


def test_runs_with_no_answer_give_3_and_end_a_soak_that_has_nothing_else(quick, tmp_path):
    real = shlex.quote(find_qemu().path)
    script = f'#!/bin/sh\ncase "$*" in *-version*) exec {real} "$@";; esac\necho broken; exit 1\n'
    write(tmp_path / "qemu", script).chmod(0o755)
    soak = ("soak", quick, "-o", tmp_path / "soak")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "RINGPRINT_QEMU", str(tmp_path / "qemu"))
        assert "broken" in answer(*soak, "--runs", 1, status=3)["kept"][0]["error"]
        assert "20 runs in a row" in answer(*soak, "--for", "1h", status=3)["error"]["message"]
    result = answer(*soak, "--runs", 22, status=3)
    assert (result["matched"], result["unanswered"]) == (1, 21)


def flipped(parcel):
    data = parcel["streams/event.0"]
    return {**parcel, "streams/event.0": data[:-1] + bytes([data[-1] ^ 1])}


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda record: flipped(record(0)), "damaged"),
        (lambda record: {**record(0), "../outside": b""}, "not within it"),
        (lambda record: record(1), "not a recording of this run"),
    ],
    ids=["a flipped bit", "a path that leads out", "another seed"],
)
def test_a_recording_from_a_worker_is_checked(quick, monkeypatch, spoil, said):
    real = tasks.Subject.record
    monkeypatch.setattr(
        tasks.Subject,
        "record",
        lambda self, _, check_cancelled: spoil(lambda seed: real(self, seed, check_cancelled)),
    )
    (kept,) = answer("soak", quick, "--runs", 1, status=3)["kept"]
    assert said in kept["error"]


@pytest.mark.parametrize("key", ["fingerprint", "diverged"])
def test_a_verdict_from_a_worker_is_checked(quick, monkeypatch, key):
    def spoilt(parcel, check_cancelled):
        wrong = {"fingerprint": "0" * 64, "diverged": parcel}[key]
        return dataclasses.replace(tasks.replay_both_ways(parcel, check_cancelled), **{key: wrong})

    monkeypatch.setattr(runs, "replay_both_ways", spoilt)
    (kept,) = answer("soak", quick, "--runs", 1, status=3)["kept"]
    assert (kept["verdict"], kept["replay"]) == ("no_answer", None)
    assert ringprint.replay(kept["recording"]).verdict == "match"


class Scripted(Pool):
    """Its tasks end only as a test says."""

    def __init__(self, *places, **options):
        super().__init__(**options)
        self.workers, self.endings = [Worker(*place.split("@")) for place in places], []
        for worker in self.workers:
            self._add(worker)

    def end(self, task, outcome):
        self.endings = [(task, outcome)]
        return self.wait()

    def _collect(self, timeout_s):
        return self.endings

    def _start(self, task):
        pass

    def close(self):
        pass


def test_a_task_waits_for_another_host_until_there_is_none():
    pool = Scripted("a@one", "b@one", "c@two")
    a, b, c = pool.workers
    first, second = (pool.submit(print, item, away_from=a) for item in (1, 2))
    assert (first.worker, second.tries) == (c, 0)
    assert not pool.end(first, Lost()) and (first.worker, first.tries) == (c, 2)
    pool._remove(c)
    assert not pool.end(first, Lost()) and (first.worker, second.tries) == (b, 0)
    assert pool.end(first, Lost()) == [first]  # for the third time
    assert second.worker == b


def test_jobs_bound_the_tasks_at_a_time():
    pool = Scripted("a@one", "b@one", most_at_once=1)
    first, second = (pool.submit(print, item) for item in (1, 2))
    assert (second.tries, pool.has_room) == (0, False)
    assert (pool.end(first, "done"), first.result(), second.tries) == ([first], "done", 1)
