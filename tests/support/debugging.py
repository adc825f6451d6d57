"""Sessions of `debug` with real gdb."""

import re
import shutil

import pytest

from support import cli_process

needs_gdb = pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")


def batch(*commands):
    return ["--", "-nx", "-batch", *(word for command in commands for word in ("-ex", command))]


def session(recorded, *commands, event="end", env=None):
    """gdb's output. The replay has to end with the recording's fingerprint."""
    path = recorded["recording"]
    finished = cli_process("debug", path, "--json", "--event", event, *batch(*commands), env=env)
    assert finished.status == 0, finished.stdout + finished.stderr
    assert finished.json["fingerprint"] == recorded["fingerprint"]
    return finished.stderr


def printed(output):
    return re.findall(r"^\$\d+ = (.*)", output, re.MULTILINE)
