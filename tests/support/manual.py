"""Follows a page of the manual as a reader would, and holds the output against what it shows."""

import re
import runpy
import shlex
import subprocess
from pathlib import Path

from support import DEADLINE_S, ROOT, cli, cli_process, write

# Digests, times, counts and thread IDs vary with the host. Source lines and values may not.
_VARIES = re.compile(r"\b(?:0x)?[0-9a-f]{16,}\b|(?<![:=\w-])(?<!= )\d[\d,.]*")


def blocks(text):
    """Each fenced block's language, the file name that may follow it, and its text."""
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def follow(page):
    """In the current folder. Returns how many commands and Python examples it ran.

    A block with a file's name is saved, or applied if it is a diff. The commands are the lines of
    an `sh` block, and those after `$ ` in a `console` block, where their output follows them.
    """
    steps = 0
    for language, file, text in blocks((ROOT / page).read_text()):
        if language == "diff":
            _apply(Path(file), text)
        elif file:
            write(Path(file), text).chmod(0o755)
        elif language == "python":
            runpy.run_path(write(Path("example.py"), text))
            steps += 1
        elif language == "sh":
            steps += len([_run(line) for line in text.splitlines()])
        elif language == "console":
            for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                printed = _run(line)
                assert shows(shown, printed), f"{line}\n{printed}"
                steps += 1
    return steps


def shows(shown, printed):
    """An ellipsis stands for any part of a line or, on a line of its own, for any lines."""
    pattern = "".join(
        r"(?:.*\n)*?" if line == "…" else ".*".join(map(_loosely, line.split("…"))) + r"\n"
        for line in _lines(shown)
    )
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in _lines(printed)))


def _lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def _loosely(text):
    return r"[0-9a-fx,.]+".join(map(re.escape, _VARIES.split(text)))


def _run(line):
    """A command has to exit with 0, unless its comment says "exits with N"."""
    program, *arguments = shlex.split(line, comments=True)
    if program == "ringprint":
        done = (cli_process if "debug" in arguments else cli)(*arguments)  # gdb needs a real file
        status = done.status
    else:
        done = subprocess.run(line, shell=True, capture_output=True, text=True, timeout=DEADLINE_S)
        status = done.returncode
    wanted = re.search(r"# exits with (\d+)", line)
    assert status == (int(wanted[1]) if wanted else 0), line + done.stdout + done.stderr
    return done.stdout


def _apply(path, diff):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))
