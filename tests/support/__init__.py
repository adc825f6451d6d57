"""What all tests share: run the command, and record or replay a C program."""

import contextlib
import io
import json
import os
import shlex
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from ringprint.cli.app import execute

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
COMMAND = [sys.executable, "-m", "ringprint"]
# Rewriting the asserts of every installed plugin would take longer than the tests that it runs.
PYTEST = [sys.executable, "-m", "pytest", "--assert=plain", "-p", "no:hypothesispytest"]
DEADLINE_S = 300  # only so that a hang fails the test


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        """The one object on stdout, which has to agree with the exit status."""
        answer = json.loads(self.stdout)
        assert answer["schema"]
        assert answer["exit_code"] == self.status
        return answer


def cli(*arguments):
    """Runs a command line in this process, which saves Python's start-up."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        status = execute([str(argument) for argument in arguments])
    return Finished(status, stdout.getvalue(), stderr.getvalue())


def environment(more=None):
    """This process's environment and `more`, whose values may be paths or numbers."""
    return {**os.environ, **{name: str(value) for name, value in (more or {}).items()}}


def cli_process(*arguments, env=None, cwd=None):
    """Runs a command line in a process of its own. `env` adds to the environment."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env=environment(env),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=DEADLINE_S,
        check=False,
    )
    return Finished(done.returncode, done.stdout, done.stderr)


def answer(command, *arguments, status=0):
    """The JSON of a command that has to end with `status`. None allows any."""
    finished = cli(command, "--json", *arguments)
    assert status in (None, finished.status), finished.stdout + finished.stderr
    return finished.json


def write(path, text):
    """Writes indented text without its indentation or first newline, and returns the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).removeprefix("\n"), encoding="utf-8")
    return path


def line_of(program, marker):
    """The number of the one line in a C file that ends with the comment `// MARKER`."""
    lines = enumerate(program.read_text(encoding="utf-8").splitlines(), 1)
    (number,) = (number for number, line in lines if line.endswith(f"// {marker}"))
    return number


def place_of(program, marker):
    """The same line as ringprint prints it, FILE:LINE."""
    return f"{program.name}:{line_of(program, marker)}"


def define(name, text):
    """The option that fills a program's macro."""
    return "--cflags=" + shlex.quote(f"-D{name}={text}")


def refusal(*arguments, status=2):
    return answer(*arguments, status=status)["error"]["message"]


def record(scenario, output, *options):
    """The JSON of `ringprint record`, whose "recording" is the path."""
    return answer("record", scenario, "-o", output, *options)


def record_c(folder, source, *options, name="program"):
    """Records a C file, or source text that is saved as NAME.c, into the first free NAME-N.rec."""
    path = source if isinstance(source, Path) else write(folder / f"{name}.c", source)
    taken = len(list(folder.glob(f"{name}-*.rec")))
    return record(path, folder / f"{name}-{taken}.rec", *options)


def replay(recorded, *options, status=0):
    """The JSON of `ringprint replay`, given a path or what `record` returned."""
    path = recorded["recording"] if isinstance(recorded, dict) else recorded
    return answer("replay", path, *options, status=status)


def round_trip(folder, source, *options):
    """Records as `record_c` does, checks that the replay matches, and returns the same JSON."""
    recorded = record_c(folder, source, *options)
    replayed = replay(recorded)
    for key in ("fingerprint", "events", "outcome", "output"):
        assert replayed[key] == recorded[key]
    return recorded
