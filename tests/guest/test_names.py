"""Data is named as the source names it, and values are shown by their types."""

import re
import subprocess

import pytest
from ringprint.elf.budget import Budget
from ringprint.elf.module import Module
from ringprint.recording import holds
from support import PROGRAMS, answer, cli, line_of, place_of, record

SHAPES, HELD = PROGRAMS / "names/shapes.c", PROGRAMS / "names/held.c"
# By offset in g and size: the name, and a value as bits and in words.
PARTS = {
    (65912, 8): ("g.misses", 2**64 - 3, "-3"),
    (65920, 4): ("g.colour", 2**32 - 1, "NONE"),
    (65932 + 9, 1): ("g.grid[2][1]", 1, "true"),
    (65944, 8): ("g.mean", 0x4004 << 48, "2.5"),
    (65952, 8): ("g.text", 0, "NULL"),
    (7, 1): ("g.padding[7]", 97, "'a'"),
}


@pytest.mark.parametrize("flags", [["-gdwarf-2"], ["-gdwarf-4", "-O2"], ["-gdwarf-5", "-O2"]])
def test_the_parts_of_a_linux_programs_variable(tmp_path, flags):
    subprocess.run(["cc", *flags, SHAPES, "-o", tmp_path / "shapes"], check=True)
    table = subprocess.check_output(["nm", tmp_path / "shapes"], text=True)
    start = int(re.search(r"(\w+) B g\n", table)[1], 16)
    module = Module((tmp_path / "shapes").read_bytes(), Budget(100_000))
    for (offset, size), (name, value, words) in PARTS.items():
        datum = module.datum(start + offset, size)
        assert (datum.name, datum.show(value, size)) == (name, words)
    level, ratio = (
        module.datum(start + 65924, 1, {"level"}),
        module.datum(start + 65928, 4, {"ratio"}),
    )
    assert (level.name, level.show(0b111101, 1)) == ("g.level", "-2")
    assert (ratio.name, ratio.show(0x3F000000, 4)) == ("g.ratio", "0.5")
    assert module.datum(start + 65924, 1).name == "g.is_open/level"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_races_are_on_what_the_source_calls_them(tmp_path, level):
    path = record(SHAPES, tmp_path / "rec", "--cflags", level)["recording"]
    races = answer("races", path, status=1)["races"]
    pairs = [pair for race in races for pair in (race["accesses"], *race["also"])]
    named = {(each["line"], each["name"]) for pair in pairs for each in pair}
    marked = re.findall(r"; +// (.*)", SHAPES.read_text())
    assert named == {(line_of(SHAPES, name), name) for name in marked}
    shown = cli("races", path).stdout
    assert re.search(r"race on job->next in the block allocated at shapes.c:\d+\n", shown)


def test_a_deadlock_says_where_each_lock_was_taken(tmp_path, monkeypatch):
    monkeypatch.setattr(holds, "_MOST_ROWS", 1000)  # far fewer than the run has
    shown = cli("show", record(HELD, tmp_path / "rec")["recording"]).stdout
    pool, table, fork, wait = (place_of(HELD, each) for each in ("pool", "table", "fork", "wait"))
    assert f"waits to lock pool->lock at {wait}; thread 1 holds it, taken at {pool}\n" in shown
    assert f"thread 0 holds table for reading, taken at {table}\n" in shown
    assert f"thread 0 holds forks[1], taken at {fork}\n" in shown
    assert "forks[0]" not in shown
