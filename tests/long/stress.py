"""Long loops that look for a false divergence or a hang. `make stress` runs them all.

Usage: stress.py [--jobs N] [--first N] [LOOP[=COUNT] ...]. Rounds are numbered, and --first skips
the earlier ones. The files of a round that fails are kept.
"""

import argparse
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import interleaved
import memory_models
import ringprint
from ringprint.scenario import bundled_names, load_scenario
from support import PROGRAMS, answer, interleavings, record, record_c, replay, round_trip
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


def calls(number, folder):
    turn, index = divmod(number, len(GROUPS_OF_CALLS))
    options = ("--cflags", ("-O0", "-O2")[turn % 2], "--cpus", (4, 2, 8)[turn % 3])
    return race_and_replay(folder, RACY_CALLS, *options, "--", GROUPS_OF_CALLS[index])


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


# How many rounds, and what share of them has every host core kept busy.
LOOPS = {
    "experiment": (experiment, 200, 1 / 4),
    "transports": (transports, 20, 0),
    "amplifier": (amplifier, 20, 0),
    "library": (library, 1000, 1 / 3),
    "calls": (calls, 120, 0),
    "throws": (throws, 400, 1 / 4),
    "generated": (generated, 500, 0),
    "race-free": (race_free, 130, 0),
    "checks": (checks, 2 * len(PLANTED), 0),
    "race-check": (race_check, 2 * len(RACE_CASES), 0),
    "classics": (memory_models.classic, len(memory_models.CLASSIC_CASES), 0),
    "litmus": (memory_models.generated, 400, 0),
    "structures": (memory_models.correct_programs, 20, 0),
    "exhaustive": (exhaustive, 600, 0),
    "embedded": (embedded, 200, 1 / 4),
    "interleaved": (interleaved.round_trip, 200, 1),
    "fine": (interleaved.fine_slices, 300, 0),
    "native": (interleaved.as_native, 10, 0),
}


def one_round(loop, number):
    """Whether it passed, and a result that should differ from round to round."""
    folder = Path(tempfile.mkdtemp(prefix=f"stress-{loop.__name__}-{number}-"))
    try:
        result = loop(number, folder)
    except Exception:
        print(f"FAILED, kept in {folder}\n{traceback.format_exc()[-1500:]}", flush=True)
        return False, None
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


def stress(pool, name, count, first):
    loop, default_count, loaded_share = LOOPS[name]
    numbers = range(first, int(count or default_count))
    count = len(numbers)
    calm = count - round(count * loaded_share)
    started = time.monotonic()
    rounds = list(pool.map(one_round, itertools.repeat(loop), numbers[:calm]))
    if calm < count:
        with busy_host():
            rounds += pool.map(one_round, itertools.repeat(loop), numbers[calm:])
    passed = sum(passed for passed, _ in rounds)
    results = [result for _, result in rounds if result is not None]
    different = len(set(results))
    print(
        f"{name}: {passed} of {count} passed, {count - calm} under load"
        + (f", {different} different results" if different else "")
        + f", {time.monotonic() - started:.0f} s",
        flush=True,
    )
    return passed == count and different >= 0.9 * len(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("loops", nargs="*", default=list(LOOPS))
    arguments = parser.parse_args()
    wanted = [word.partition("=")[::2] for word in arguments.loops]
    with ProcessPoolExecutor(arguments.jobs) as pool:
        results = [stress(pool, name, count, arguments.first) for name, count in wanted]
    sys.exit(not all(results))
