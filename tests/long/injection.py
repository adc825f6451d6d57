"""Injects faults into commands at random moments, on every engine. `make faults` runs it.

Usage: injection.py [COUNT [FIRST_SEED]] [--engine NAME]... Each command has to give its right
answer, or status 3 with a cause, and leave no process, temporary file or recording that is not
whole. It needs Linux, and runs in a mount namespace of its own, where it makes small and read-only
file systems. The files of a round that fails are kept.
"""

import argparse
import contextlib
import itertools
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import ringprint
import subjects
from ringprint.build.cache import KERNEL_KEY, cached
from ringprint.engines.interleaved.linux.debian import debian_kernel
from subjects import LOST_UPDATE, Engine
from support import ROOT, cli_process
from support.command_searches import CLOCK
from support.processes import Harness, wait_for

# Kept from run to run, since filling it takes minutes. Rounds only have links to its entries.
WARM_CACHE = ROOT / "build" / "faults-cache"
COSTLY_SIZE = 100_000  # a larger entry, such as a kernel or a booted Linux, takes seconds to make
SUSPENSIONS_S = (0.2, 1, 3, 8, 35)  # the last is longer than ringprint waits for most answers
CORES = threading.Semaphore(os.cpu_count())
FIXED = f"--seed 1 --clock {CLOCK} --entropy seeded"
SEEDED = f"--scheduler seeded {FIXED}"
# What of an answer has to be as in a run without a fault, wherever these keys stand in it.
VERDICTS = ("verdict", "passed", "kind", "complete")
EXACT = (*VERDICTS, "fingerprint", "output", "measures")
COVERED = (*VERDICTS, "schedules")


@dataclass
class Command:
    engine: Engine
    line: str  # names INPUTS in braces
    status: int = 0
    keys: tuple = VERDICTS
    # As found in a run without a fault:
    essence: list = None
    seconds: float = 0
    entries: list = None  # those of the cache that it uses

    def words(self, out, inputs):
        return [word.format(out=out, **inputs) for word in self.line.split()]

    def essence_of(self, value):
        if isinstance(value, list):
            return [found for each in value for found in self.essence_of(each)]
        if not isinstance(value, dict):
            return []
        own = [(key, value[key]) for key in self.keys if key in value]
        return own + self.essence_of(list(value.values()))


COMMANDS = [
    Command(Engine.C, "run paper -o {out}"),
    Command(Engine.C, "run bank queue --jobs 2 -o {out}"),
    Command(Engine.C, f"record bank {SEEDED} -o {{out}}/rec", keys=EXACT),
    Command(Engine.C, f"record bank {SEEDED} -o {{out}}/rec --transport qmp", keys=EXACT),
    Command(Engine.C, "record amplifier -o {out}/rec"),
    Command(Engine.C, "replay {bank_rec} -o {out}/rec", keys=EXACT),
    Command(Engine.C, "replay {bank_rec} --perturb lock-address", 1),
    Command(Engine.C, "replay {bank_rec} --perturb io -o {out}/rec", 1),
    Command(Engine.C, "races {bank_rec}"),
    Command(Engine.C, "report {bank_rec} -o {out}/page.html"),
    Command(Engine.C, "soak bank --runs 2 --jobs 2 -o {out}"),
    Command(Engine.CXX, f"record {{cxx}} {SEEDED} -o {{out}}/rec", keys=EXACT),
    Command(Engine.LINKED, f"record {{linked}} {SEEDED} -o {{out}}/rec", keys=EXACT),
    Command(Engine.LINKED, "run {linked} -o {out}"),
    Command(Engine.SEARCH, "explore {bug} -o {out} --jobs 2", 1),
    Command(Engine.SEARCH, "explore {bug} -o {out} --check all", 1),
    Command(Engine.SEARCH, "explore {bug} --cflags=-DFIXED --strategy exhaustive", keys=COVERED),
    Command(Engine.SEARCH, "explore {bug} --cflags=-DFIXED --memory-model c11", keys=COVERED),
    Command(Engine.EMBEDDED, "record relay -o {out}/rec"),
    Command(Engine.EMBEDDED, "run relay -o {out}"),
    Command(Engine.ONE_VCPU, "run {one_vcpu} -o {out}"),
    Command(Engine.ONE_VCPU, "replay {one_vcpu_rec} -o {out}/rec", keys=EXACT),
    Command(Engine.ONE_VCPU, "replay {one_vcpu_rec} --perturb memory:symbol=salt", 1),
    Command(
        Engine.INTERLEAVED, f"run {{two_vcpus}} --seed 1 --clock {CLOCK} -o {{out}}", keys=EXACT
    ),
    Command(Engine.INTERLEAVED, "replay {two_vcpus_rec} --perturb memory:symbol=salt", 1),
    Command(Engine.INTERLEAVED, "explore {drivers} -o {out}", 1),
    Command(Engine.INTERLEAVED, "explore {mended_drivers} --schedules 50", keys=COVERED),
    Command(Engine.COMMAND, f"record {{command}} {FIXED} -o {{out}}/rec", keys=EXACT),
    Command(Engine.COMMAND, "replay {command_rec} -o {out}/rec", keys=EXACT),
    Command(Engine.COMMAND_SEARCH, f"explore {{flaky}} --clock {CLOCK} -o {{out}}", 1),
    Command(Engine.COMMAND_SEARCH, "explore {mended} --schedules 30", keys=COVERED),
    Command(Engine.SWEEP, "run {sweep} -o {out} --table {out}/table.csv", keys=EXACT),
    Command(Engine.SWEEP, "run {sweep} --jobs 2 --table {out}/table.csv", keys=EXACT),
    Command(Engine.SWEEP, "run {command_sweep} -o {out}", keys=EXACT),
]


def _recorded(subject, folder, *options):
    assert cli_process("record", subject, "-o", folder / "rec", *options).status == 0
    return folder / "rec"


# Each is made in a folder of its own.
INPUTS = {
    "bank_rec": lambda folder: _recorded("bank", folder, *SEEDED.split()),
    "cxx": lambda _: subjects.CXX_COUNTER,
    "linked": subjects.linked,
    "bug": lambda _: LOST_UPDATE,
    "one_vcpu": lambda folder: subjects.ticker(folder, 1),
    "one_vcpu_rec": lambda folder: _recorded(subjects.ticker(folder, 1), folder),
    "two_vcpus": lambda folder: subjects.ticker(folder, 2),
    "two_vcpus_rec": lambda folder: _recorded(subjects.ticker(folder, 2), folder),
    "drivers": lambda folder: subjects.drivers(folder, "l"),
    "mended_drivers": lambda folder: subjects.drivers(folder, "L"),
    "command": subjects.command,
    "command_rec": lambda folder: _recorded(subjects.command(folder), folder),
    "flaky": lambda folder: subjects.command(folder, LOST_UPDATE),
    "mended": lambda folder: subjects.command(folder, LOST_UPDATE, "-DFIXED"),
    "sweep": lambda folder: subjects.sweep(folder, range(4)),
    "command_sweep": lambda folder: subjects.sweep(folder, range(2), of_command=True),
}


def warm_entries():
    return sorted(path for path in WARM_CACHE.glob("*/*") if path.is_file())


def prepare(commands, base):
    """Makes the inputs, and runs each command without a fault."""
    kernel, inputs = debian_kernel(), {}
    os.environ["RINGPRINT_CACHE"] = str(WARM_CACHE)
    cached(KERNEL_KEY, lambda: kernel)
    for name, make in INPUTS.items():
        if any(f"{{{name}}}" in command.line for command in commands):
            (base / name).mkdir()
            inputs[name] = make(base / name)
    for command in commands:
        if not _rehearse(command, base, inputs):
            assert _rehearse(command, base, inputs), f"{command.line} never finds the cache warm"
    return inputs


def _rehearse(command, base, inputs):
    """Returns whether the cache was warm. An entry's time tells that it has been used."""
    for entry in (before := warm_entries()):
        os.utime(entry, (0, 0))
    with tempfile.TemporaryDirectory(dir=base) as out:
        started = time.monotonic()
        finished = cli_process(*command.words(out, inputs), "--json")
    assert finished.status == command.status, (command.line, finished)
    command.seconds, command.essence = time.monotonic() - started, command.essence_of(finished.json)
    command.entries = [entry for entry in warm_entries() if entry.stat().st_mtime]
    return warm_entries() == before


class Round:
    """One command, with folders and a cache of its own."""

    def __init__(self, base, seed, command, inputs):
        self.random = random.Random(seed)
        self.folder, self.command, self.inputs = base / str(seed), command, inputs
        self.out, self.temporary, self.cache = (self.folder / n for n in ("out", "tmp", "cache"))
        for folder in (self.out, self.temporary, self.cache):
            folder.mkdir(parents=True)
        self.undo = contextlib.ExitStack()
        self.moment_s = self.random.uniform(0.1, 0.9) * command.seconds
        self.has_struck = True
        # Debian's kernel is never taken away, so that no round needs the network.
        self.used = [entry for entry in command.entries if entry.name != KERNEL_KEY]
        if self.random.random() > 0.2:
            self.used = [entry for entry in self.used if entry.stat().st_size < COSTLY_SIZE]

    def fill_cache(self, without=()):
        for entry in set(warm_entries()).difference(without):
            self.own(entry).parent.mkdir(exist_ok=True)
            with contextlib.suppress(FileExistsError):
                self.own(entry).symlink_to(entry)

    def own(self, entry):
        return self.cache / entry.relative_to(WARM_CACHE)

    def some_used(self):
        return self.random.sample(self.used, -(-len(self.used) // 4))

    def start(self, out=None):
        words = self.command.words(out or self.out, self.inputs)
        harness = Harness(*words, env={"TMPDIR": self.temporary, "RINGPRINT_CACHE": self.cache})
        self.undo.callback(harness.end)
        return harness

    def mount(self, folder, *options):
        subprocess.run(["mount", *options, folder], check=True)
        self.undo.callback(subprocess.run, ["umount", "--lazy", folder], check=True)

    def signal_qemu(self, harness, number):
        """Strikes one of the command's QEMUs, if it still starts one, and returns its id."""
        time.sleep(self.moment_s)
        # A QEMU that is only asked for its build comes first, and would take most of the blows.
        spared = b"\0-machine\0none" if self.random.random() < 0.8 else b"\0\0"
        while harness.process.poll() is None:
            lines = harness.members()
            if qemus := [pid for pid in harness.qemus() if spared not in lines.get(pid, spared)]:
                pid = self.random.choice(qemus)
                time.sleep(self.random.uniform(0, 0.03))
                with contextlib.suppress(ProcessLookupError):
                    if pid in harness.members():
                        os.kill(pid, number)
                        return pid
            time.sleep(0.01)
        self.has_struck = False
        return None


def kill_qemu(round):
    round.fill_cache()
    harness = round.start()
    round.signal_qemu(harness, round.random.choice([signal.SIGKILL, signal.SIGTERM]))
    return [harness]


def suspend_qemu(round):
    round.fill_cache()
    harness = round.start()
    if pid := round.signal_qemu(harness, signal.SIGSTOP):
        CORES.release()  # another round has the core meanwhile
        with contextlib.suppress(subprocess.TimeoutExpired):
            harness.process.wait(round.random.choice(SUSPENSIONS_S))
        with contextlib.suppress(ProcessLookupError):
            if pid in harness.members():
                os.kill(pid, signal.SIGCONT)
        CORES.acquire()
    return [harness]


def _signal_harness(round, number, send):
    if round.random.random() < 0.3:  # so as to strike in a build or a boot
        round.fill_cache(without=[each for each in warm_entries() if each.name != KERNEL_KEY])
        round.moment_s *= 2
    else:
        round.fill_cache()
    harness = round.start()
    wait_for(harness.has_started)
    try:
        harness.process.wait(round.moment_s)
        round.has_struck = False
    except subprocess.TimeoutExpired:
        send(harness.process.pid, number)
    return [harness]


def kill_harness(round):
    return _signal_harness(round, signal.SIGKILL, os.kill)


def interrupt(round):
    return _signal_harness(round, round.random.choice([signal.SIGINT, signal.SIGTERM]), os.killpg)


def fill_disk(round):
    folder = round.random.choice([round.out, round.temporary, round.cache])
    round.mount(folder, "-t", "tmpfs", "small")
    round.fill_cache(without=round.some_used() if folder == round.cache else ())
    size = shutil.disk_usage(folder).used + 1024 * round.random.choice([4, 16, 64, 128, 300, 500])
    remount = ["mount", "--options-mode", "ignore", "-o", f"remount,size={size}", folder]
    subprocess.run(remount, check=True)
    return [round.start()]


def read_only_cache(round):
    round.fill_cache(without=round.some_used())
    round.mount(round.cache, "--bind", "-o", "ro", round.cache)
    return [round.start()]


def damage_cache(round):
    round.fill_cache(without=(damaged := round.some_used()))
    round.has_struck = bool(damaged)
    for entry in damaged:
        data = entry.read_bytes()
        place = round.random.randrange(len(data))
        flipped = data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]
        another = round.random.choice(warm_entries()).read_bytes()
        round.own(entry).parent.mkdir(exist_ok=True)
        round.own(entry).write_bytes(round.random.choice([b"", data[:place], flipped, another]))
    return [round.start()]


def crowd_on_a_cold_cache(round):
    """All make the same entries at once."""
    round.fill_cache(without=round.used)
    round.has_struck = bool(round.used)
    return [round.start(round.out / str(number)) for number in range(3)]


# Their number is prime, so that in time each meets every engine.
FAULTS = [
    *[kill_qemu, kill_harness, interrupt, fill_disk] * 5,
    *[kill_qemu, suspend_qemu] * 3,
    *[read_only_cache, damage_cache] * 2,
    crowd_on_a_cold_cache,
]
random.Random(0).shuffle(FAULTS)
PASSING = (kill_qemu, suspend_qemu, kill_harness, interrupt)
# What the message of a status 3 has to name.
CAUSES = {
    kill_qemu: "signal",
    suspend_qemu: "suspended",
    interrupt: "Interrupted",
    fill_disk: "No space left",
}
# Those on which a round costs seconds have fewer.
TURNS = {Engine.C: 5, Engine.COMMAND_SEARCH: 1, Engine.CXX: 1}


def judge(round, harness, fault=None):
    finished = harness.finished()
    if fault is kill_harness and finished.status == -signal.SIGKILL:
        return "killed"
    assert "Traceback" not in finished.stderr, finished.stderr
    answer = finished.json
    if finished.status == 3 and fault in CAUSES:
        parts = (answer, *answer.get("scenarios", ()))
        (error, *_) = (each["error"] for each in parts if each.get("error"))
        of_runs = [run["error"] or "" for run in answer.get("kept", ())]  # a soak's
        assert any(CAUSES[fault] in text for text in (error["message"], *of_runs)), answer
        assert not re.search("fault of its own|Install", error["message"]), error
        return "status 3: " + re.sub(r"/\S+|\d+", "…", error["message"]).partition("\n")[0][:110]
    assert finished.status == round.command.status, finished.stdout[:1500] + finished.stderr
    essence = round.command.essence_of(answer)
    assert essence == round.command.essence, (essence, round.command.essence)
    return "right answer"


def check_leftovers(round):
    assert not list(round.temporary.iterdir()), list(round.temporary.iterdir())
    hidden = [*round.out.rglob(".*"), *round.cache.rglob(".*")]
    # A soak's folder has a lock and a workspace of its own, which its next run takes over.
    assert not (left := [path for path in hidden if not path.name.startswith(".soak.")]), left
    for streams in round.out.glob("**/[!.]*/streams"):
        if ".soak.partial" not in streams.parts:
            assert not (problems := ringprint.verify(streams.parent).problems), problems


def one_round(base, inputs, seed, command):
    """The engine, the fault and how the command ended, unless the fault came too late."""
    fault, round = FAULTS[seed % len(FAULTS)], Round(base, seed, command, inputs)
    try:
        with CORES, round.undo:
            ends = {judge(round, harness, fault) for harness in fault(round)}
            check_leftovers(round)
            if command.engine is Engine.SWEEP and fault in PASSING and ends != {"right answer"}:
                round.fill_cache()
                judge(round, round.start())  # it goes on from its journal
    except Exception:
        trace = traceback.format_exc()[-2500:]
        print(f"FAILED: seed {seed}, {fault.__name__}, {command.line}\n{trace}", flush=True)
        return command.engine, fault.__name__, "FAILED"
    shutil.rmtree(round.folder)
    return (command.engine, fault.__name__, ends.pop()) if round.has_struck else None


def command_for(seed, engines):
    turns = [engine for engine in engines for _ in range(TURNS.get(engine, 2))]
    engine = turns[seed % len(turns)]
    return random.Random(f"command {seed}").choice([c for c in COMMANDS if c.engine is engine])


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("count", type=int, nargs="?", default=300)
    parser.add_argument("first", type=int, nargs="?", default=0)
    parser.add_argument("--engine", type=Engine, choices=list(Engine), action="append")
    arguments = parser.parse_args()
    engines, seeds = arguments.engine or list(Engine), itertools.count(arguments.first)
    base = Path(tempfile.mkdtemp(prefix="faults-"))
    inputs = prepare([command for command in COMMANDS if command.engine in engines], base)
    prepared_s, ends = sum(os.times()[:4]), []
    with ThreadPoolExecutor(4 * os.cpu_count()) as pool:
        while missing := arguments.count - len(ends):
            rounds = pool.map(
                lambda seed: one_round(base, inputs, seed, command_for(seed, engines)),
                itertools.islice(seeds, missing),
            )
            ends += filter(None, rounds)
    for (fault, end), times in sorted(Counter(end[1:] for end in ends).items()):
        print(f"{times:4}  {fault}: {end}")
    print()
    for engine in engines:
        print(f"{sum(end[0] is engine for end in ends):4}  {engine}")
    print(f"{len(ends):4}  in all")
    print(f"{sum(os.times()[:4]):.0f} s of processor time, {prepared_s:.0f} s of it to prepare")
    if any(end[2] == "FAILED" for end in ends):
        sys.exit(f"The failed rounds are in {base}.")
    shutil.rmtree(base)


if __name__ == "__main__":
    main()
