"""Programs in other languages, as Linux commands. It needs c++, rustc, go and python3 on PATH."""

import shutil
import subprocess

import pytest
from support import DEADLINE_S, record, replay
from support.linux import PROGRAMS

# With cgo and -linkmode, Go's executable is dynamically linked like the others.
BUILDS = {
    "threads.c": "cc -g -pthread {source} -o {program} -lm",
    "tcp.c": "cc -g {source} -o {program}",
    "queue.cpp": "c++ -std=c++20 -g -O1 -pthread {source} -o {program}",
    "channels.rs": "rustc -g {source} -o {program}",
    "workers.go": (
        "env CC=cc CGO_ENABLED=1 go build -ldflags=-linkmode=external -o {program} {source}"
    ),
    "pool.py": None,
}


@pytest.mark.parametrize("name", BUILDS)
def test_it_prints_what_it_prints_natively_and_replays(tmp_path, name):
    source, program = PROGRAMS / "portable" / name, tmp_path / "program"
    if BUILDS[name]:
        words = [word.format(source=source, program=program) for word in BUILDS[name].split()]
        subprocess.run(words, check=True, timeout=DEADLINE_S)
        assert b"ld-linux" in program.read_bytes()
    else:
        shutil.copy(source, program)
    native = subprocess.run(
        [program], capture_output=True, text=True, timeout=DEADLINE_S, check=True
    )
    recorded = record(program, tmp_path / "rec", "--timeout", DEADLINE_S)
    assert (recorded["output"], recorded["outcome"]["status"]) == (native.stdout, 0)
    assert replay(recorded)["output"] == native.stdout != ""
