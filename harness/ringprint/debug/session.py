"""Starts gdb on a recording's program and sources, and serves it until it quits."""

import os
import posixpath
import re
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.files import PathLike
from ringprint.base.progress import Progress, silent
from ringprint.base.scratch import scratch_folder
from ringprint.debug.command import CommandTravel
from ringprint.debug.embedded import EmbeddedTravel
from ringprint.debug.forwards import Forwards
from ringprint.debug.image import ImageTravel
from ringprint.debug.interface import Timeline, never_stop
from ringprint.debug.program import Program, ProgramTravel
from ringprint.debug.restarts import Restarts, checkpoint_named
from ringprint.debug.server import Connection
from ringprint.engines import Observed, tape_of
from ringprint.engines.tape import Reel
from ringprint.qemu.gdb import Link
from ringprint.qemu.process import QemuProcess
from ringprint.recording import Event, Recording, load_recording
from ringprint.recording.contents import CHECKPOINTS

_MOST_CLIMBS = 16  # of `..` in a source's name
_POLL_S = 0.05
_SCRIPT = """\
set confirm off
set remotetimeout 2000000
set print thread-events off
set sysroot {folder}/root
macro define errno (*(int *)$errno_location)
set $_ringprint_was_cut_off = 0
define goto
  dont-repeat
  if $argc != 1
    help goto
  else
    if $_ringprint_was_cut_off
      target extended-remote {socket}
    end
    monitor goto $arg0
    set $_ringprint_was_cut_off = 1
    disconnect
    target extended-remote {socket}
    set $_ringprint_was_cut_off = 0
    source {folder}/arrival
  end
end
document goto
Go to an event of the recording, earlier or later: goto CPU:ID, goto start or goto end.
end
define event
  monitor event
end
document event
Say at which event the replay is, or which events come next.
end
target extended-remote {socket}
source {folder}/arrival
"""
_STORED_SOURCES = """\
set substitute-path / {folder}/absolute
set directories {sources}
"""
_OWN_FRAME = """\
while $pc != {pc}
  up-silently
end
frame
"""


@dataclass(frozen=True)
class Debugged:
    event: Event | None  # where gdb began, unless the run has only checkpoints
    replay: Observed  # which was run to its end after gdb had quit, if not before
    gdb_status: int


def debug_replay(
    recording: Recording | PathLike,
    event: str = "end",
    *,
    gdb_args: Sequence[str] = (),
    stdout: int | None = None,
    progress: Progress = silent,
) -> Debugged:
    """Runs gdb on this process's terminal, or with the file descriptor `stdout` for its output.

    `event` is CPU:ID, `start`, or `end`, which is where a run fails. `progress` is given an empty
    line before gdb starts.
    """
    original = load_recording(recording, progress=progress)
    first = _event_named(original, event)
    if original.manifest.fault:
        raise BadInput(f"{original.path} is a perturbed replay. Debug the original recording.")
    gdb = _find_gdb()
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder(parent=_plain_parent()))
        timeline = stack.enter_context(timeline_at(original, event, progress))
        progress("")
        listener = stack.enter_context(socket.create_server(f"{folder}/gdb", family=socket.AF_UNIX))
        command = [gdb, "-q", "-iex", "set auto-load off", *_write_files(timeline, folder)]
        status = _serve([*command, *gdb_args], stdout, listener, timeline, folder)
        progress("replaying to the end")
        return Debugged(first, timeline.conclude(), status)


@contextmanager
def timeline_at(
    recording: Recording, event: str, progress: Progress = silent
) -> Iterator[Timeline]:
    program = None if recording.context.image else Program(recording)
    with QemuProcess() as process:
        progress("replaying")
        tape = tape_of(recording, process, lambda line: progress(f"replaying: {line}"))
        timeline: Timeline
        if tape is None:
            assert program  # as nothing else can do without one
            timeline = process.enter_context(closing(Forwards(program)))
        elif isinstance(tape, Reel):
            timeline = Restarts(recording, tape)
        elif program:
            timeline = ProgramTravel(program, tape)
        elif recording.context.command:
            timeline = CommandTravel(recording, tape, event)
        elif recording.context.contents.has_slices:
            timeline = ImageTravel(recording, tape)
        else:
            timeline = EmbeddedTravel(recording, tape)
        timeline.go_to(event, never_stop)
        yield timeline


def _event_named(recording: Recording, name: str) -> Event | None:
    if recording.context.contents != CHECKPOINTS:
        return recording.find_event(name)
    checkpoint_named(recording, name)
    return None


def _find_gdb() -> str:
    wanted = os.environ.get("RINGPRINT_GDB")
    for name in [wanted] if wanted else ["gdb-multiarch", "gdb"]:
        if path := shutil.which(name):
            return path
    raise NoAnswer(
        f"gdb was not found: there is no program {wanted or 'gdb'}. Install it with `apt-get "
        "install gdb` (gdb-multiarch on a host that is not x86-64), `dnf install gdb` or `brew "
        "install gdb`, or name a binary in RINGPRINT_GDB."
    )


def _plain_parent() -> str:
    """A socket's path has to be short, and gdb's commands have no way to quote one."""
    usual = tempfile.gettempdir()
    return usual if re.fullmatch(r"[\w/.-]{1,70}", usual, re.ASCII) else "/tmp"


def _write_files(timeline: Timeline, folder: Path) -> list[str]:
    """Returns gdb's arguments for them. No name from the recording leads outside `folder`."""
    files, stored = timeline.files(), timeline.recording.sources
    sources = folder.joinpath("relative", *["_"] * _MOST_CLIMBS)
    sources.mkdir(parents=True)
    for name, text in stored.items():
        top = folder / ("absolute" if name.startswith("/") else "relative")
        with _room_for(top if name.startswith("/") else sources, name, top) as path:
            path.write_bytes(text)
    root = folder / "root"
    for name, data in files.root.items():
        with _room_for(root, name, root) as path:
            path.write_bytes(data)
    for name, target in files.links.items():
        with _room_for(root, name, root) as path:
            path.symlink_to(f"{root}{posixpath.normpath(f'/{target}')}")
    script = (_STORED_SOURCES if stored else "") + _SCRIPT
    script = script.format(folder=folder, sources=sources, socket=folder / "gdb")
    (folder / "commands").write_text(script)
    (folder / "program").write_bytes(files.program)
    program = ["-se", str(folder / "program")] if files.program else []
    return [*program, "-x", str(folder / "commands")]


@contextmanager
def _room_for(start: Path, name: str, top: Path) -> Iterator[Path]:
    """A path that lies within `top`. If it cannot be written, gdb will say that it is missing."""
    path = Path(posixpath.normpath(start / name.lstrip("/")))
    path = path if path.is_relative_to(top) else top / "outside"
    with suppress(OSError, ValueError):
        path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError, ValueError):
        yield path


def _on_arrival(timeline: Timeline) -> str:
    """What gdb is to do once it has connected."""
    pc = None if timeline.has_ended else timeline.scene.own_frame()
    return "monitor event\n" + (_OWN_FRAME.format(pc=pc) if pc else "")


def _serve(
    command: list[str],
    stdout: int | None,
    listener: socket.socket,
    timeline: Timeline,
    folder: Path,
) -> int:
    # A stranger's program must not make gdb ask a server for files.
    environment = {**os.environ, "DEBUGINFOD_URLS": ""}
    with (
        _interrupts_left_to_gdb(),
        subprocess.Popen(command, stdout=stdout, env=environment) as gdb,
    ):
        try:
            while gdb.poll() is None:
                if select.select([listener], [], [], _POLL_S)[0]:
                    (folder / "arrival").write_text(_on_arrival(timeline))
                    with closing(Link(listener.accept()[0])) as link:
                        connection = Connection(timeline, link)
                        connection.serve()
                    if connection.failure:
                        raise connection.failure
        finally:
            gdb.terminate()  # rather than kill, so that it restores the terminal
    return gdb.returncode


@contextmanager
def _interrupts_left_to_gdb() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, lambda *_: None)  # gdb would inherit SIG_IGN
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
