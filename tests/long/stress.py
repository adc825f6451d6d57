"""Loops that look for a false verdict, a hang or a leftover on each engine: `make stress`.

Usage: stress.py [--long] [--jobs N] [--first N] [LOOP[=COUNT] ...]. With no loop named, each runs
its usual count. A loop that is named runs its long count, as all do with --long. Rounds are
numbered, and --first skips the earlier ones. The files of a round that fails are kept.
"""

import argparse
import itertools
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import interleaved
import memory_models
import psutil
import ringprint
import subjects
from ringprint.scenario import bundled_names, load_scenario
from subjects import Engine
from support import (
    PROGRAMS,
    answer,
    interleavings,
    record,
    record_c,
    replay,
    round_trip,
    tiny_images,
)
from support.checked_cases import FINDINGS, check_finding
from support.program_generator import generate
from support.race_free_generator import generate_race_free
from support.racing import (
    GROUPS_OF_CALLS,
    PAIRED,
    RACY_CALLS,
    RACY_THROWS,
    check_race_in_search,
    race_and_replay,
)

LIBRARY = [name for name in bundled_names() if load_scenario(name).program]
PLANTED = [(program, case) for program, cases in FINDINGS.items() for case in cases]
RACE_CASES = [
    *((path, "twin") for path in sorted((PROGRAMS / "bugs").glob("*.c"))),
    *((path, "ordered") for path in PAIRED),
    *((p, case) for p in PAIRED for case in sorted(set(re.findall(r"\bracy_\w+", p.read_text())))),
]
TRANSPORTS = ("shared", "qmp", "serial")
MODES = ([], ["--parallel"])
# The programs' options, and the outcome that a search has to find.
WEAK_BUGS = [
    (("--memory-model", "c11", "--", "overtaken"), "assert"),
    (("--memory-model", "c11", "--check", "races", "--", "newer_store_released"), "race"),
]
ROUND_DEADLINE_S = 900


def experiment(number, folder):
    (scenario,) = answer("run", "paper", "-o", folder)["scenarios"]
    assert [case["passed"] for case in scenario["cases"]] == [True] * 4


def transports(number, folder):
    recorded = record("paper", folder / "rec", "--transport", TRANSPORTS[number % 3])
    assert recorded["lock_events"] == 100
    assert recorded["handoffs"] >= 15, recorded["handoffs"]
    for transport, mode in itertools.product(TRANSPORTS, MODES):
        replay(recorded, "--transport", transport, *mode)
    return recorded["fingerprint"]


def amplifier(number, folder):
    recorded = record("amplifier", folder / "rec")
    assert all(replay(recorded, *mode)["output"] == recorded["output"] for mode in MODES)
    replay(record("amplifier", folder / "sync", "--order", "sync"), status=1)
    return recorded["output"]


def library(number, folder):
    turn, index = divmod(number, len(LIBRARY))
    recorded = record(LIBRARY[index], folder / "rec", "--cpus", 1 << turn % 4)
    assert recorded["outcome"]["kind"] != "timeout"
    for mode in MODES:
        replay(recorded, *mode)


def _lossy(number, folder, program):
    """One round in ten also has a changed replay, which must not match."""
    options = "--cpus", (4, 2, 8, 1)[number % 4], "--", 1000 + number
    recorded = record(program, folder / "rec", *options)
    assert (recorded["outcome"]["status"], recorded["output"][:5]) == (0, "lost ")
    assert replay(recorded, *MODES[number // 4 % 2])["output"] == recorded["output"]
    if number % 10 == 0:
        replay(recorded, "--perturb", "io", status=1)


def counter(number, folder):
    _lossy(number, folder, subjects.LOSSY)


def linked(number, folder):
    _lossy(number, folder, subjects.linked(folder))


def calls(number, folder):
    turn, index = divmod(number, len(GROUPS_OF_CALLS))
    options = ("--cflags", ("-O0", "-O2")[turn % 2], "--cpus", (4, 2, 8)[turn % 3])
    return race_and_replay(folder, RACY_CALLS, *options, "--", GROUPS_OF_CALLS[index])


def cxx(number, folder):
    recorded = round_trip(folder, subjects.CXX_COUNTER, "--cpus", (4, 2, 8, 1)[number % 4])
    assert recorded["output"] == "counted 200\n"


def throws(number, folder):
    return race_and_replay(folder, RACY_THROWS, "--cflags", ("-O0", "-O2")[number % 2])


def generated(seed, folder):
    for level in ("-O0", "-O2"):
        options = ("--cflags", level, "--cpus", (4, 2, 8, 4, 1)[seed % 5])
        recorded = round_trip(folder, generate(seed), *options)
        assert recorded["outcome"]["kind"] != "timeout"
        assert recorded["warnings"] == []
        replay(recorded, "--parallel")


def race_free(seed, folder):
    for level in ("-O0", "-O1", "-O2", "-O3", "-Os"):
        recorded = record_c(folder, generate_race_free(seed), "--cflags", level)
        assert (recorded["outcome"]["kind"], recorded["outcome"]["status"]) == ("exit", 0)
        assert answer("races", recorded["recording"])["races"] == []


def checks(number, folder):
    turn, index = divmod(number, len(PLANTED))
    check_finding(*PLANTED[index], folder, "--cflags", ("-O2", "-O0")[turn % 2], "--seed", turn)


def race_check(number, folder):
    turn, index = divmod(number, len(RACE_CASES))
    program, case = RACE_CASES[index]
    options = f"--cflags={('-O0', '-O2')[turn % 2]} -DFIXED", "--seed", turn
    if case.startswith("racy_"):
        check_race_in_search(folder, program, case, *options)
    else:
        search = "--check=races", "--schedules=300", "--env=ONLY=ordered"
        assert answer("explore", program, *search, *options)["failures"] == []


def exhaustive(seed, folder):
    """A program with too many schedules is only checked for impossible outcomes."""
    check = ("heap", "sync") if seed % 5 < 2 else ()
    for bound in (None, seed % 7 % 3):
        interleavings.compare(seed, bound, check, schedules=5000)


def weak_bugs(seed, folder):
    options, kind = WEAK_BUGS[seed % len(WEAK_BUGS)]
    search = PROGRAMS / "models" / "ordered.c", "--cflags=-O1", "--seed", seed, "-o", folder
    (failure,) = answer("explore", *search, *options, status=1)["failures"]
    assert failure["outcome"]["kind"] == kind
    assert replay(failure["recording"])["outcome"] == failure["outcome"]


def embedded(number, folder):
    # Most rounds are the scenario as it is. The slower transports get less to carry.
    options = {
        7: {"ring": "16K"},
        8: {"ring": "16K", "transport": "qmp", "append": "transfers=20"},
        9: {"ring": "16K", "transport": "serial", "append": "transfers=20"},
    }.get(number % 10, {})
    recorded = ringprint.record("relay", folder / "rec", **options)
    assert (recorded.context.cpus, recorded.outcome.status) == (4, 0)
    assert recorded.handoffs > 0
    for mode in MODES:
        assert replay(recorded.path, *mode)["stderr"] == recorded.stderr
    return recorded.stderr


def one_vcpu(number, folder):
    """Of ten rounds one has a disk, and in one a flipped bit has to be caught."""
    if number % 10 == 3:
        files = {"kernel": tiny_images.disk_reader(), "disk": tiny_images.disk()}
        subject = tiny_images.scenario(folder, files=files, append="s", checkpoint_every=None)
    else:
        subject = subjects.ticker(folder, cpus=1)
    recorded = record(subject, folder / "rec")
    assert recorded["outcome"]["status"] == 0
    assert replay(recorded)["output"] == recorded["output"]
    if number % 10 == 5:
        replay(recorded, "--perturb", f"memory:symbol=salt,bit={number % 8}", status=1)


def _sweep(number, folder, size, **kind):
    """The last row has to be what its seed gives alone."""
    seeds = range(number * size, (number + 1) * size)
    path = subjects.sweep(folder, seeds, **kind)
    rows = answer("run", path, "-o", folder / "kept", "--jobs", 1 + (number % 4 == 3))["scenarios"]
    assert [row["parameters"]["record.seed"] for row in rows] == list(seeds)
    assert [case["verdict"] for row in rows for case in row["cases"]] == ["match"] * size
    alone = record(path, folder / "alone", "--seed", seeds[-1])
    assert rows[-1]["fingerprint"] == alone["fingerprint"]
    assert f"lost {rows[-1]['measures']['lost']}\n" == alone["output"]


def sweeps(number, folder):
    _sweep(number, folder, 20)


def command_sweeps(number, folder):
    _sweep(number, folder, 3, of_command=True)


@dataclass(frozen=True)
class Loop:
    round: Callable
    engine: Engine
    usual: int  # rounds
    long: int
    round_trips: int = 1  # how many recordings each round makes and replays, at least
    loaded: float = 0  # the share of rounds in which every host core is kept busy


LOOPS = {
    "experiment": Loop(experiment, Engine.C, 12, 200, loaded=1 / 4),
    "transports": Loop(transports, Engine.C, 3, 20),
    "amplifier": Loop(amplifier, Engine.C, 2, 20),
    "counter": Loop(counter, Engine.C, 700, 2000, loaded=1 / 20),
    "library": Loop(library, Engine.C, 8 * len(LIBRARY), 1000, loaded=1 / 8),
    "calls": Loop(calls, Engine.C, 6, 120),
    "generated": Loop(generated, Engine.C, 10, 500, round_trips=2),
    "race-free": Loop(race_free, Engine.C, 1, 130, round_trips=0),
    "cxx": Loop(cxx, Engine.CXX, 50, 200),
    "throws": Loop(throws, Engine.CXX, 12, 400, loaded=1 / 8),
    "linked": Loop(linked, Engine.LINKED, 300, 1000, loaded=1 / 20),
    "checks": Loop(checks, Engine.SEARCH, len(PLANTED), 2 * len(PLANTED)),
    "weak-bugs": Loop(weak_bugs, Engine.SEARCH, 20, 200),
    "race-check": Loop(race_check, Engine.SEARCH, 3, 2 * len(RACE_CASES), round_trips=0),
    "classics": Loop(
        memory_models.classic, Engine.SEARCH, 4, len(memory_models.CLASSIC_CASES), round_trips=0
    ),
    "litmus": Loop(memory_models.generated, Engine.SEARCH, 4, 400, round_trips=0),
    "structures": Loop(memory_models.correct_programs, Engine.SEARCH, 0, 20, round_trips=0),
    "exhaustive": Loop(exhaustive, Engine.SEARCH, 4, 600, round_trips=0),
    "embedded": Loop(embedded, Engine.EMBEDDED, 50, 200, loaded=1 / 8),
    "one-vcpu": Loop(one_vcpu, Engine.ONE_VCPU, 50, 500, loaded=1 / 8),
    "interleaved": Loop(interleaved.image, Engine.INTERLEAVED, 120, 500, loaded=1 / 8),
    "image-search": Loop(interleaved.image_search, Engine.INTERLEAVED, 8, 100, round_trips=0),
    "command": Loop(interleaved.command, Engine.COMMAND, 40, 200, loaded=1 / 8),
    "fine": Loop(interleaved.fine_slices, Engine.COMMAND, 2, 300, round_trips=0),
    "native": Loop(interleaved.as_native, Engine.COMMAND, 0, 10, round_trips=0),
    "command-search": Loop(
        interleaved.command_search, Engine.COMMAND_SEARCH, 8, 100, round_trips=0
    ),
    "sweeps": Loop(sweeps, Engine.SWEEP, 28, 100, round_trips=20),
    "command-sweeps": Loop(command_sweeps, Engine.SWEEP, 2, 20, round_trips=3),
}


def _hang(*_):
    raise AssertionError(f"The round has not ended in {ROUND_DEADLINE_S} s.")


def one_round(loop, number):
    """Whether it passed, and a result that should differ from round to round."""
    folder = Path(tempfile.mkdtemp(prefix=f"stress-{loop.__name__}-{number}-"))
    with tempfile.TemporaryDirectory() as temporary:
        try:
            signal.signal(signal.SIGALRM, _hang)
            signal.alarm(ROUND_DEADLINE_S)
            with (
                mock.patch.dict(os.environ, TMPDIR=temporary),
                mock.patch.object(tempfile, "tempdir", temporary),
            ):
                result = loop(number, folder)
            assert not (left := list(Path(temporary).iterdir())), left
            children = psutil.Process().children(recursive=True)
            assert not (left := [child for child in children if "qemu" in child.name()]), left
        except Exception:
            print(f"FAILED, kept in {folder}\n{traceback.format_exc()[-1500:]}", flush=True)
            return False, None
        finally:
            signal.alarm(0)
    shutil.rmtree(folder)
    return True, result


@contextmanager
def busy_host():
    with ExitStack() as stack:
        for _ in range(os.cpu_count()):
            spinner = subprocess.Popen([sys.executable, "-c", "while True: pass"])
            stack.enter_context(spinner)
            stack.callback(spinner.kill)
        yield


def stress(name, numbers, jobs):
    loop, count = LOOPS[name], len(numbers)
    calm = count - round(count * loop.loaded)
    started, used_s = time.monotonic(), sum(os.times()[:4])
    with ProcessPoolExecutor(jobs) as pool:
        # The first runs alone, or all workers would make the same builds.
        rounds = [pool.submit(one_round, loop.round, numbers[0]).result()]
        rounds += pool.map(one_round, itertools.repeat(loop.round), numbers[1:calm])
        if calm < count:
            with busy_host():
                rounds += pool.map(one_round, itertools.repeat(loop.round), numbers[calm:])
    passed = sum(passed for passed, _ in rounds)
    results = [result for _, result in rounds if result is not None]
    different = len(set(results))
    print(
        f"{name}: {passed} of {count} passed, {count - calm} under load"
        + (f", {different} different results" if different else "")
        + f", {time.monotonic() - started:.0f} s"
        + f", {sum(os.times()[:4]) - used_s:.0f} s of processor time",
        flush=True,
    )
    return passed == count and different >= 0.9 * len(results)


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--long", action="store_true")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("loops", nargs="*")
    arguments = parser.parse_args()
    rounds, round_trips, failed = Counter(), Counter(), []
    for word in arguments.loops or LOOPS:
        name, _, count = word.partition("=")
        if not (loop := LOOPS.get(name)):
            parser.error(f"There is no loop {name}. Choose from {', '.join(LOOPS)}.")
        count = count or (loop.long if arguments.long or arguments.loops else loop.usual)
        numbers = range(arguments.first, int(count))
        if numbers and not stress(name, numbers, arguments.jobs):
            failed.append(name)
        rounds[loop.engine] += len(numbers)
        round_trips[loop.engine] += len(numbers) * loop.round_trips
    print(f"\n{'engine':20}{'rounds':>8}{'round trips':>13}")
    for engine in Engine:
        print(f"{engine:20}{rounds[engine]:8}{round_trips[engine]:13}")
    print(f"{'all':20}{rounds.total():8}{round_trips.total():13}")
    if failed:
        sys.exit(f"FAILED: {', '.join(failed)}")


if __name__ == "__main__":
    main()
