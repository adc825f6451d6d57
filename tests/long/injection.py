"""Injects faults into commands at random moments. `make faults` runs it.

Usage: injection.py [COUNT [FIRST_SEED]]. Each command has to give its right answer, or status 3
with a cause, and leave no process, temporary file or recording that is not whole. It needs Linux,
and runs in a mount namespace of its own, where it makes small and read-only file systems.
"""

import contextlib
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import ROOT, cli_process, tiny_images
from support.processes import Harness, wait_for

BUG = ROOT / "tests" / "programs" / "bugs" / "lost_update.c"
SEEDED = ("bank", "--scheduler", "seeded")
# A command's words, its right status, and whether its fingerprint is the reference's.
COMMANDS = [
    (("run", "paper", "-o", "{out}"), 0, False),
    (("run", "bank", "queue", "--jobs", "2", "-o", "{out}"), 0, False),
    (("record", *SEEDED, "-o", "{out}/rec"), 0, True),
    (("record", *SEEDED, "-o", "{out}/rec", "--transport", "qmp"), 0, True),
    (("record", "amplifier", "-o", "{out}/rec"), 0, False),
    (("replay", "{reference}", "-o", "{out}/rec"), 0, True),
    (("replay", "{reference}", "--perturb", "lock-address"), 1, False),
    (("replay", "{reference}", "--perturb", "io", "-o", "{out}/rec"), 1, False),
    (("explore", str(BUG), "-o", "{out}", "--jobs", "2"), 1, False),
    (("races", "{reference}"), 0, False),
    (("report", "{reference}", "-o", "{out}/page.html"), 0, False),
    (("soak", "bank", "--runs", "2", "--jobs", "2", "-o", "{out}"), 0, False),
    (("record", "relay", "-o", "{out}/rec"), 0, False),
    (("run", "{image}", "-o", "{out}"), 0, False),
]


def inputs_in(base):
    return {"reference": base / "reference", "image": base / "image.toml"}


class Round:
    """One command, with folders of its own and a copy of a warm cache."""

    def __init__(self, base, seed, seconds):
        self.random = random.Random(seed)
        self.folder = base / str(seed)
        self.out, self.temporary, self.cache = (self.folder / n for n in ("out", "tmp", "cache"))
        for folder in (self.out, self.temporary):
            folder.mkdir(parents=True)
        shutil.copytree(base / "cache", self.cache)
        self.number = self.random.randrange(len(COMMANDS))
        self.inputs = inputs_in(base)
        self.undo = contextlib.ExitStack()
        self.moment_s = self.random.uniform(0.1, 1) * seconds[self.number]
        self.has_struck = True

    def start(self, out=None):
        words = COMMANDS[self.number][0]
        words = [word.format(out=out or self.out, **self.inputs) for word in words]
        harness = Harness(*words, env={"TMPDIR": self.temporary, "RINGPRINT_CACHE": self.cache})
        self.undo.callback(harness.end)
        return harness

    def mount(self, folder, *options):
        subprocess.run(["mount", *options, folder], check=True)
        self.undo.callback(subprocess.run, ["umount", "--lazy", folder], check=True)

    def signal_qemu(self, harness, number):
        """Strikes one of the command's QEMUs, if it still starts one, and returns its id."""
        time.sleep(self.moment_s)
        while harness.process.poll() is None:
            for pid in harness.qemus():
                time.sleep(self.random.uniform(0, 0.03))
                with contextlib.suppress(ProcessLookupError):
                    if pid in harness.members():
                        os.kill(pid, number)
                        return pid
            time.sleep(0.005)
        self.has_struck = False
        return None


def kill_qemu(round):
    harness = round.start()
    round.signal_qemu(harness, round.random.choice([signal.SIGKILL, signal.SIGTERM]))
    return [harness]


def suspend_qemu(round):
    harness = round.start()
    if pid := round.signal_qemu(harness, signal.SIGSTOP):
        time.sleep(round.random.choice([0.2, 1, 3, 8, 35]))
        if pid in harness.members():
            os.kill(pid, signal.SIGCONT)
    return [harness]


def _signal_harness(round, number, send):
    if round.random.random() < 0.3:
        shutil.rmtree(round.cache)
        round.moment_s *= 4  # so as to strike in the build
    harness = round.start()
    wait_for(harness.has_started)
    time.sleep(round.moment_s)
    if harness.process.poll() is None:
        send(harness.process.pid, number)
    else:
        round.has_struck = False
    return [harness]


def kill_harness(round):
    return _signal_harness(round, signal.SIGKILL, os.kill)


def interrupt(round):
    return _signal_harness(round, round.random.choice([signal.SIGINT, signal.SIGTERM]), os.killpg)


def fill_disk(round):
    folder = round.random.choice([round.out, round.temporary, round.cache])
    kilobytes = round.random.choice([4, 16, 64, 128, 200, 300, 500])
    round.mount(folder, "-t", "tmpfs", "-o", f"size={kilobytes}k", "small")
    return [round.start()]


def read_only_cache(round):
    for entry in round.cache.glob("*/*"):
        if round.random.random() < 0.2:
            entry.unlink()
    round.mount(round.cache, "--bind", "-o", "ro", round.cache)
    return [round.start()]


def damage_cache(round):
    entries = sorted(round.cache.glob("*/*"))
    for entry in round.random.sample(entries, len(entries) // 4):
        data = bytearray(entry.read_bytes())
        place = round.random.randrange(len(data))
        flipped = data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]
        another = round.random.choice(entries).read_bytes()
        entry.write_bytes(round.random.choice([b"", data[:place], flipped, another]))
    return [round.start()]


def eight_on_a_cold_cache(round):
    shutil.rmtree(round.cache)
    return [round.start(round.out / str(number)) for number in range(8)]


FAULTS = [
    *[kill_qemu, kill_harness] * 6,
    *[interrupt, fill_disk] * 5,
    *[suspend_qemu] * 3,
    *[read_only_cache, damage_cache] * 2,
    eight_on_a_cold_cache,
]
HARMLESS = (read_only_cache, damage_cache, eight_on_a_cold_cache)


def judge(round, fault, harness, fingerprint):
    finished = harness.finished()
    _, status, is_reference = COMMANDS[round.number]
    if fault is kill_harness and finished.status == -signal.SIGKILL:
        return "killed"
    assert "Traceback" not in finished.stderr, finished.stderr
    answer = finished.json
    if finished.status == 3 and fault not in HARMLESS:
        parts = (answer, *answer.get("scenarios", ()))
        (error, *_) = (each["error"] for each in parts if "error" in each)
        assert "fault of its own" not in error["message"], error
        return "status 3: " + re.sub(r"/\S+|\d+", "…", error["message"]).partition("\n")[0][:110]
    assert finished.status == status, finished.stdout + finished.stderr
    assert not is_reference or answer["fingerprint"] == fingerprint
    return "right answer"


def check_leftovers(round):
    assert not list(round.temporary.iterdir()), list(round.temporary.iterdir())
    hidden = [*round.out.rglob(".*"), *round.cache.rglob(".*")]
    # A soak's folder has a lock and a workspace of its own, which its next run takes over.
    assert not (left := [path for path in hidden if not path.name.startswith(".soak.")]), left
    for streams in round.out.glob("**/[!.]*/streams"):
        if ".soak.partial" in streams.parts:
            continue
        assert cli_process("verify", streams.parent).status == 0, streams.parent


def one_round(base, seed, seconds, fingerprint):
    fault, round = FAULTS[seed % len(FAULTS)], Round(base, seed, seconds)
    try:
        with round.undo:
            ends = {judge(round, fault, harness, fingerprint) for harness in fault(round)}
            check_leftovers(round)
    except Exception:
        words = " ".join(COMMANDS[round.number][0])
        print(f"FAILED: seed {seed}, {fault.__name__}, {words}", flush=True)
        print(traceback.format_exc()[-2000:], flush=True)
        return fault.__name__, "FAILED"
    shutil.rmtree(round.folder)
    return (fault.__name__, ends.pop()) if round.has_struck else None


def main(count=300, first=0):
    base = Path(tempfile.mkdtemp(prefix="faults-"))
    env = {"RINGPRINT_CACHE": base / "cache"}
    reference = cli_process("record", *SEEDED, "-o", base / "reference", "--json", env=env).json
    tiny_images.scenario(base, files={"kernel": tiny_images.small()})
    seconds = []
    for number, (words, status, _) in enumerate(COMMANDS):
        for turn in ("cold", "warm"):
            places = {"out": base / f"{turn}-{number}", **inputs_in(base)}
            started = time.monotonic()
            assert cli_process(*(w.format(**places) for w in words), env=env).status == status
        seconds.append(time.monotonic() - started)

    ends = Counter()
    with ThreadPoolExecutor(2) as pool:
        while missing := count - ends.total():  # a signal that came too late does not count
            seeds, first = range(first, first + missing), first + missing
            rounds = pool.map(
                lambda n: one_round(base, n, seconds, reference["fingerprint"]), seeds
            )
            ends.update(filter(None, rounds))
    for (fault, end), times in sorted(ends.items()):
        print(f"{times:4}  {fault}: {end}")
    if any(end == "FAILED" for _, end in ends):
        sys.exit(f"The failed rounds are in {base}.")
    shutil.rmtree(base)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
