"""Runs a linked program as if on the host: with the host's files, input and environment.

A run's inputs are fixed before it starts. So a program that names a file which the host has, or
reads an input that it was not given, is started again with it. Nothing of the runs before the last
is seen.
"""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from blake3 import blake3

from ringprint.api.host_files import Given, copy_back
from ringprint.base.errors import BadInput
from ringprint.base.progress import Progress, silent
from ringprint.base.scratch import scratch_folder
from ringprint.engines import Boot, prepare, runs
from ringprint.recording import Recording, check_destination
from ringprint.recording import context as limits
from ringprint.recording.context import Direct, InputFile
from ringprint.recording.files import files_left, paths_named, reads_stdin
from ringprint.scenario import Scenario


@contextmanager
def run_directly(
    scenario: Scenario,
    name: str,
    environment: Mapping[str, str],
    *,
    writable: Sequence[Path] = (),
    output: Path | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Iterator[tuple[Recording, list[str]]]:
    """Yields the run, and the files that it left which were not copied to the host.

    `name` is argv[0]. What it changes in the folders of `writable` is changed on the host too.
    """
    assert scenario.program
    if output:
        check_destination(output, overwrite=force)
    direct = _direct(name)
    given = Given([direct.folder, "/tmp", environment.get("TMPDIR", "/tmp")])
    given.add_files(map(str, scenario.files.values()))
    given.add_files(word.rpartition("=")[2] for word in scenario.program.args)
    passed = _passed(environment, scenario.program.env or {}, [name, *scenario.program.args])
    prepared = prepare(scenario.with_options(env=passed))
    stdin = prepared.inputs[: prepared.context.stdin.size] if scenario.program.stdin else None
    is_peeked = stdin is None
    stdin = _peek_at_stdin() if stdin is None else stdin
    with scratch_folder() as scratch:
        while True:
            boot = _with_inputs(prepared, direct, stdin, given.contents)
            path = output or scratch / "run"
            recording = runs.record(boot, scenario, path, overwrite=True).recording
            is_short = given.add_named(paths_named(recording))
            if is_peeked and reads_stdin(recording):
                is_short |= stdin is None
                stdin, is_peeked = _take_stdin(progress), False
            if not is_short:
                break
        left = files_left(recording)
        # autoconf reads some of its answers from a file that its test program writes.
        also = f"{direct.folder}/conftest." if Path(name).name == "conftest" else None
        yield recording, copy_back(given, left, writable, also) if left else []


def _direct(name: str) -> Direct:
    folder = str(Path.cwd())
    if len(os.fsencode(folder)) >= limits.MAX_PATH_BYTES or not _is_utf8(folder + name):
        raise BadInput(
            f"A program's folder must have a UTF-8 name of under {limits.MAX_PATH_BYTES} bytes. "
            "Start it from another."
        )
    return Direct(name=name, folder=folder, lacks_stdin=False)


def _passed(
    hosts: Mapping[str, str], own: Mapping[str, str], arguments: Sequence[str]
) -> dict[str, str]:
    """The program's environment. If the host's is too large, its longest values are left out."""
    room = limits.MAX_ARGUMENT_BYTES - len("a.out\0")
    room -= sum(len(os.fsencode(word)) + 1 for word in (*arguments, *map("=".join, own.items())))
    found = {}
    for name, value in sorted(hosts.items(), key=lambda item: len(item[1])):
        room -= len(os.fsencode(f"{name}={value}\0"))
        if room >= 0 and name and _is_utf8(name + value):
            found[name] = value
    return {name: found[name] for name in hosts if name in found} | dict(own)


def _is_utf8(text: str) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in text)


def _peek_at_stdin() -> bytes | None:
    """None for a pipe or a terminal, which may never end, and may be meant for another reader."""
    try:
        status = os.fstat(0)
        if stat.S_ISREG(status.st_mode):
            size = min(status.st_size, limits.MAX_INPUT_BYTES + 1)
            return os.pread(0, size, os.lseek(0, 0, os.SEEK_CUR))
    except OSError:  # it is closed
        return b""
    return b"" if os.path.samestat(status, Path(os.devnull).stat()) else None


def _take_stdin(progress: Progress) -> bytes:
    if os.isatty(0):
        progress("The program reads its input. Type all of it, and then Ctrl-D.")
    data = bytearray()
    with suppress(OSError):
        os.set_blocking(0, True)
        while len(data) <= limits.MAX_INPUT_BYTES and (piece := os.read(0, 1 << 20)):
            data += piece
    return bytes(data)


def _with_inputs(
    boot: Boot, direct: Direct, stdin: bytes | None, files: Mapping[str, bytes]
) -> Boot:
    contents = {"": stdin or b"", **dict(sorted(files.items()))}
    if sum(map(len, contents.values())) > limits.MAX_INPUT_BYTES:
        raise BadInput(
            "The program's input and the files that it names pass their limit of 1 GiB. "
            "Give it less input."
        )
    first, *others = (
        InputFile(name=name, size=len(data), blake3=blake3(data).hexdigest())
        for name, data in contents.items()
    )
    direct = direct.model_copy(update={"lacks_stdin": stdin is None})
    changes = {"direct": direct, "stdin": first, "files": tuple(others)}
    context = boot.context.model_copy(update=changes)
    return replace(boot, context=context, inputs=b"".join(contents.values()))
