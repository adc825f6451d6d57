"""A real Dask scheduler and its workers on loopback: each a process, in a folder of its own."""

import contextlib
import json
import shlex
import subprocess
import sys

import psutil
from ringprint.qemu.find import find_qemu

from support import environment, write
from support.processes import wait_for as until

_ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def qemus_of(process, *options):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [child] * ({"-kernel", *options} <= {*child.cmdline()})
    return found


class Snare:
    """The real QEMU, which starts one guest paused after `set`, so that no test has to be quick."""

    def __init__(self, folder):
        self._mark, self.qemu = folder / "snare", folder / "qemu"
        script = f"""
            #!/bin/sh
            case "$*" in *-kernel*) rm {shlex.quote(str(self._mark))} 2>&- && set -- "$@" -S; esac
            exec {shlex.quote(find_qemu().path)} "$@"
        """
        write(self.qemu, script).chmod(0o755)

    def set(self):
        self._mark.touch()

    def caught(self, process):
        """Waits for the paused QEMU among a process's descendants."""
        return until(lambda: qemus_of(process, "-S"))[0]


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Cluster:
    """Ends, by their ids, the processes that it has started."""

    def __init__(self, folder, env=None):
        self.folder, self._env, self.processes = folder, env or {}, {}
        self.snares = {}
        self._file = folder / "scheduler.json"
        self.start_scheduler()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill(*self.processes)

    @property
    def address(self):
        def announced():
            assert self.processes["scheduler"].poll() is None, self.log("scheduler")
            with contextlib.suppress(OSError, ValueError):
                return json.loads(self._file.read_text())["address"]

        return until(announced)

    def start_scheduler(self):
        self._file.unlink(missing_ok=True)
        self._start("scheduler", "scheduler", "--port", 0, "--scheduler-file", self._file)

    def add(self, *names, env=None):
        """Starts workers, and returns once the scheduler has them."""
        own = ("--scheduler-file", self._file, "--no-nanny", "--nthreads", 1)
        for name in names:
            snare = self.snares[name] = Snare(self.folder / f"{name}-qemu")
            snared = {"RINGPRINT_QEMU": snare.qemu, **(env or {})}
            self._start(name, "worker", "--name", name, *own, env=snared)
        for name in names:
            until(lambda: "Registered to" in self.log(name) or self.processes[name].poll())  # noqa: B023
            assert self.processes[name].poll() is None, self.log(name)

    def kill(self, *names):
        for name in names:
            process = self.processes.pop(name)
            process.kill()
            process.wait()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def files_of(self, name):
        """What ringprint has left in a process's folder, which holds its TMPDIR and its cache."""
        paths = (self.folder / name).iterdir()
        return [path for path in paths if not path.name.startswith("dask-")]

    def _start(self, name, *arguments, env=None):
        home = self.folder / name
        home.mkdir(parents=True, exist_ok=True)
        own = {"TMPDIR": home, "RINGPRINT_CACHE": home / "cache", **self._env, **(env or {})}
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-m", "dask", *map(str, arguments), *_ON_LOOPBACK],
                cwd=home,
                env=environment(own),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
