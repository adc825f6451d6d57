"""Sets the variables that `races` names beside those that gcc's ThreadSanitizer names.

    .venv/bin/python tests/benchmarks/thread_sanitizer.py [RUNS]

Both tools judge only the runs that they see, so each gets several runs of every program with a
planted bug, and of its corrected twin. docs/reference/performance.md explains the differences.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import ringprint

BUGS = Path(__file__).resolve().parents[1] / "programs" / "bugs"
HANG_S = 3  # some of the bugs are deadlocks


def named_by_ringprint(source, flags, runs, folder):
    names = set()
    for seed in range(runs):
        scenario = ringprint.load_scenario(source)
        scenario = scenario.with_options(scheduler="seeded", seed=seed, cflags=flags, timeout=1)
        recorded = ringprint.record(scenario, folder / "rec", force=True)
        for race in ringprint.find_races(recorded).races:
            if race.allocation:
                names.add(f"heap:{race.allocation.line}")
            else:
                names.add("stack" if race.storage == "stack" else race.variable)
    return names


def named_by_sanitizer(source, flags, runs, folder):
    program = folder / "native"
    compiler = ["gcc", "-fsanitize=thread", "-g", "-pthread", *flags, source, "-o", program]
    subprocess.run(compiler, check=True)
    names = set()
    for _ in range(runs):
        try:
            # Older runtimes cannot cope with the address randomisation of newer kernels.
            command = ["setarch", "-R", program]
            log = subprocess.run(command, capture_output=True, timeout=HANG_S, check=False).stderr
        except subprocess.TimeoutExpired as hung:
            log = hung.stderr or b""
        if b"FATAL: ThreadSanitizer" in log or log.startswith(b"setarch:"):
            sys.exit(log.decode())
        for report in log.decode().split("WARNING: ThreadSanitizer: ")[1:]:
            if report.startswith("data race"):
                names.add(location(report, source))
            elif report.startswith("heap-use-after-free"):
                names.add("use-after-free")
    return names


def location(report, source):
    if found := re.search(r"Location is global '(\w+)", report):
        return found[1]
    if found := re.search(rf"Location is heap block.*?{source.name}:(\d+)", report, re.DOTALL):
        return f"heap:{found[1]}"
    return "stack" if "Location is stack" in report else "unnamed"


def main(runs=5):
    if not shutil.which("gcc"):
        sys.exit("This comparison needs gcc with its ThreadSanitizer library.")
    print("| program | `races` | ThreadSanitizer | | twin |\n|---|---|---|---|---|")
    for source in sorted(BUGS.glob("*.c")):
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs, our_twin, their_twin = (
                ", ".join(sorted(tool(source, flags, runs, Path(folder)))) or "none"
                for flags in ([], ["-DFIXED"])
                for tool in (named_by_ringprint, named_by_sanitizer)
            )
        verdict = "same" if ours == theirs else "DIFFERENT"
        row = f"| {source.stem} | {ours} | {theirs} | {verdict} | {our_twin}; {their_twin} |"
        print(row, flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
