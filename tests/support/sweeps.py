"""Sweeps of a small racy program."""

import json
import os
import shutil

from support import PROGRAMS, answer, write
from support.processes import Harness, wait_for

SEEDS = int(os.environ.get("RINGPRINT_SWEEP_SEEDS", 2))  # 15 give 60 combinations
GRID = f"""
"machine.cpus" = [1, 2]
"program.args" = [["100"], ["1000"]]
"record.seed" = {{ from = 1, to = {SEEDS} }}
"""
LOST = r"""
[measure]
lost = 'lost (\d+)'
"""


def sweep_file(folder, sweep, rest=LOST):
    folder.mkdir(exist_ok=True)
    shutil.copy(PROGRAMS / "cli" / "lossy.c", folder)
    tables = '[program]\nsources = ["lossy.c"]\n[record]\nscheduler = "seeded"\n'
    return write(folder / "grid.toml", f"{tables}[sweep]\n{sweep}\n{rest}\n")


def journaled(folder):
    """The rows that the sweep in this folder has finished."""
    path = folder / "sweep.jsonl"
    lines = path.read_bytes().splitlines()[1:] if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith(b'}"}')]


def check_resuming(folder, *options):
    """Killed halfway and started again, it gives the table of one job that ran through."""
    path, kept = sweep_file(folder, GRID), folder / "kept" / "grid"
    answer("run", path, "--table", folder / "whole.csv")
    command = path, "--table", folder / "resumed.csv", "-o", kept.parent, *options
    harness = Harness("run", *command)
    try:
        wait_for(lambda: len(journaled(kept)) >= 2 * SEEDS or harness.process.poll() is not None)
        harness.process.kill()
        harness.finished()
    finally:
        harness.end()
    before = journaled(kept)
    assert len(before) >= 2 * SEEDS
    rows = answer("run", *command)["scenarios"]
    assert (folder / "resumed.csv").read_bytes() == (folder / "whole.csv").read_bytes()
    assert journaled(kept)[: len(before)] == before
    assert len(journaled(kept)) == len(rows) == 4 * SEEDS  # so none ran twice
    assert {row["recording"] for row in rows} == {str(path) for path in kept.glob("cpus=*")}
    assert answer("verify", rows[-1]["recording"])["fingerprint"] == rows[-1]["fingerprint"]
