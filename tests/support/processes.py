"""Runs ringprint so that everything it starts can be seen, signalled and waited for."""

import contextlib
import os
import re
import select
import signal
import subprocess
import time
from pathlib import Path

import psutil

from support import COMMAND, DEADLINE_S, Finished, environment


def wait_for(condition):
    """Looks ever less often, since a look at all processes takes time from those awaited."""
    start = time.monotonic()
    while not (found := condition()):
        waited_s = time.monotonic() - start
        assert waited_s < DEADLINE_S
        time.sleep(min(0.01 + waited_s / 10, 0.5))
    return found


class Harness:
    """A ringprint process in a session of its own, which tells its descendants from all others."""

    def __init__(self, *arguments, env=None):
        self.process = subprocess.Popen(
            [*COMMAND, *map(str, arguments), "--json"],
            env=environment(env),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def members(self):
        """The command line of each live process in the session, by its id."""
        found = {}
        for pid in psutil.pids():
            with contextlib.suppress(OSError, psutil.Error):
                if os.getsid(pid) != self.process.pid:
                    continue
                if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    found[pid] = Path(f"/proc/{pid}/cmdline").read_bytes()
        return found

    def has_started(self):
        """Whether Python has got as far as ringprint, which then holds or catches SIGTERM."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        masks = re.findall(r"Sig(?:Blk|Cgt|Ign):\s*(\w+)", status)
        return any(int(mask, 16) >> signal.SIGTERM - 1 & 1 for mask in masks)

    def qemus(self):
        return [pid for pid, line in self.members().items() if b"\0-accel\0" in line]

    def guests(self, count=1):
        """Waits until that many QEMUs are running guests, and returns their ids."""

        def running():
            assert self.process.poll() is None, self.process.communicate()
            return ids if len(ids := self.qemus()) >= count else None

        return wait_for(running)

    def finished(self):
        """Waits for the whole session to end."""
        stdout, stderr = self.process.communicate(timeout=DEADLINE_S)
        wait_for(lambda: not self.members())
        return Finished(self.process.returncode, stdout, stderr)

    def error(self):
        """The message of a status 3."""
        finished = self.finished()
        assert "Traceback" not in finished.stderr
        assert finished.status == 3
        return finished.json["error"]["message"]

    def end(self):
        for pid in self.members():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.communicate()


def first_line_of(command):
    """Of a QEMU that would go on for ever."""
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as qemu:
        try:
            assert select.select([qemu.stdout], [], [], DEADLINE_S)[0]
            return qemu.stdout.readline()
        finally:
            qemu.kill()
