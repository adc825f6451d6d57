"""Starts ringprint-cc, build systems and linked programs as a user's shell would."""

import os
import subprocess
import sys
from pathlib import Path

from support import DEADLINE_S, PROGRAMS

PROJECT = PROGRAMS / "project"
_PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def start(*command, cwd, env=None, status=0, timeout=DEADLINE_S, **streams):
    """`env` adds to the environment, in which ringprint's commands are on PATH."""
    usual = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    usual |= {} if "input" in streams else {"stdin": subprocess.DEVNULL}
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env={**os.environ, "PATH": _PATH, **(env or {})},
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
        **usual | streams,
    )
    assert status in (None, done.returncode), f"{done.args}: {done.stdout}{done.stderr}"[-4000:]
    return done
