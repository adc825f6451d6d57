"""Runs a C program on ringprint's own kernel, which can also be searched, traced and debugged."""

import heapq
import os
import posixpath
import socket
import struct
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from blake3 import blake3

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.progress import Progress
from ringprint.base.scratch import scratch_folder
from ringprint.build import toolchain
from ringprint.build.program import BuiltProgram, build_program
from ringprint.build.runtimes import CURRENT, is_own_kernel, kernel_of
from ringprint.compare import compare
from ringprint.engines.images import ImageFiles
from ringprint.engines.inputs import read_input
from ringprint.engines.interface import Boot, Observed, new_context
from ringprint.engines.rings.boot import Files
from ringprint.engines.rings.dumps import time_dumps
from ringprint.engines.rings.engine import RingsEngine, watched_boot
from ringprint.engines.rings.protocol import protocol_of
from ringprint.engines.rings.search import KernelSearcher
from ringprint.engines.rings.session import Ending, run_guest
from ringprint.engines.searching import Searcher, SearchTerms
from ringprint.qemu.find import find_qemu
from ringprint.recording import Bootable, Recording
from ringprint.recording import context as limits
from ringprint.recording.context import Context, InputFile, Policy
from ringprint.recording.layout import STDERR, STDOUT, Entries, Lane, Window
from ringprint.recording.manifest import MAX_SOURCES
from ringprint.scenario import Scenario
from ringprint.scenario.model import Program
from ringprint.scenario.values import format_size

_MAX_FILES_OF_RUNTIME_1 = 63

_ALL_HOOKS = (1 << 32) - 1  # of guest/calls/trace.h


class ProgramEngine(RingsEngine):
    def prepare(self, scenario: Scenario, image: ImageFiles, progress: Progress) -> Boot:
        program, record = scenario.program, scenario.record
        assert program  # only such a scenario has this route
        _check_arguments(scenario, program)
        (stdin, *files), inputs = _read_inputs(scenario, program)
        policy = _resolve_policy(scenario)
        qemu = find_qemu()
        built, runtime = _built(scenario, program, progress)
        kernel = kernel_of(runtime)
        context = new_context(
            scenario,
            qemu.version,
            args=program.args,
            env=_environment(program),
            stdin=stdin,
            files=tuple(files),
            cflags=program.flags,
            order=record.order,
            scheduler=record.scheduler,
            entropy="seeded" if record.scheduler == "seeded" else record.entropy,
            policy=policy,
            toolchain=toolchain.NAME,
            runtime=runtime,
        )
        return Boot(kernel, built.elf, context, inputs, sources=built.sources)

    def check_trust(self, recording: Bootable, own: Boot | None) -> None:
        if own:
            raise BadInput(
                f"{recording.path} is of a program, and only an image takes --image. Leave it out."
            )
        if not is_own_kernel(recording.kernel):
            raise NoAnswer(
                f"The kernel in {recording.path} is neither this ringprint's nor a released one, "
                "and another's kernel could recite stored events, so the replay cannot be "
                "signed. Use the release that made the recording, or replay without --sign."
            )

    def advice(self, context: Context) -> str | None:
        if context.order != "sync":
            return None
        return (
            "This was recorded with order sync, under which a data race makes a replay "
            'diverge. To replay races exactly, record with --order memory (order = "memory").'
        )

    def time_dumps(self, boot: Boot, progress: Progress) -> float:
        return time_dumps(boot, progress)

    def check_offers(self, command: str) -> None:
        """It offers all of them."""

    def searcher(self, boot: Boot, terms: SearchTerms) -> Searcher:
        if terms.phrases and protocol_of(boot.kernel) == 1:
            raise BadInput(
                "Run-time 1 cannot search for output_contains or output_lacks. "
                "Remove program.runtime, or those keys."
            )
        return KernelSearcher(boot, terms)

    def trace(
        self, original: Recording, on_trace: Callable[[bytes], None], windows: set[Window] | None
    ) -> Observed:
        words = [_ALL_HOOKS] if windows is None else [len(windows), *chain(*sorted(windows))]
        files = {"trace": struct.pack(f"<{len(words)}I", *words)}
        return _observe(original, files, on_trace=on_trace)

    def debug(self, original: Recording, attach: Callable[[socket.socket], None]) -> Observed:
        return _observe(original, {"debug": b"\1"}, debugger=attach)

    def _check_recorded(self, recording: Recording, ending: Ending) -> None:
        _check_console(recording, ending)


def _built(scenario: Scenario, program: Program, progress: Progress) -> tuple[BuiltProgram, int]:
    """And the number of its run-time."""
    order, runtime = scenario.record.order, program.runtime or CURRENT
    if not program.executable:
        built = build_program(
            scenario.folder, scenario.sources, program.flags, order, runtime, progress
        )
        return built, runtime
    from ringprint.driver.linked import LinkedProgram

    linked = LinkedProgram.read(scenario.folder / program.executable)
    if program.runtime not in (None, linked.runtime):
        raise BadInput(
            f"{program.executable} was compiled for run-time {linked.runtime}, and runs under no "
            "other. Remove program.runtime."
        )
    return linked.built(order, MAX_SOURCES, progress), linked.runtime


def _observe(
    original: Recording,
    files: Files,
    *,
    on_trace: Callable[[bytes], None] | None = None,
    debugger: Callable[[socket.socket], None] | None = None,
) -> Observed:
    """A serial replay that is watched. `files` tell the kernel how."""
    boot, fault = watched_boot(original), original.manifest.fault
    with (
        scratch_folder() as folder,
        boot.writer(folder / "replay", "", original=original) as writer,
    ):

        def sink(cpu: int, lane: Lane, data: bytes) -> None:
            if on_trace and lane == Lane.INPUT:
                on_trace(data)
            else:
                writer.append(cpu, lane, data)

        ending = run_guest(boot, sink, files=files, debugger=debugger)
        replayed = writer.finish(fault=fault, stalled=ending.stalled)
        return Observed(replayed.fingerprint, compare(original, replayed))


def _resolve_policy(scenario: Scenario) -> Policy | None:
    if scenario.policy is None:
        return None
    from ringprint.policy.resolve import resolve  # cryptography is slow to import

    return resolve(scenario.policy, scenario.path)


def _environment(program: Program) -> tuple[str, ...]:
    return tuple(f"{name}={value}" for name, value in (program.env or {}).items())


def _check_arguments(scenario: Scenario, program: Program) -> None:
    names = program.env or {}
    if names and program.runtime == 1:
        raise BadInput(f"{scenario.path}: run-time 1 has no program.env. Remove one of the two.")
    if any(not name or "=" in name or "\0" in name for name in names):
        raise BadInput(f"{scenario.path}: program.env: a name must be text with no = in it.")
    keys = "program.args with program.env" if names else "program.args"
    try:
        size = sum(
            len(word.encode()) + 1 for word in ("a.out", *program.args, *_environment(program))
        )
    except UnicodeEncodeError:
        raise BadInput(f"{scenario.path}: {keys} must be UTF-8 text.") from None
    if size > limits.MAX_ARGUMENT_BYTES:
        raise BadInput(
            f"{scenario.path}: {keys} takes {size} bytes, and the limit is "
            f"{format_size(limits.MAX_ARGUMENT_BYTES)}. Pass the data as stdin or in files."
        )


def _listed_files(scenario: Scenario, program: Program) -> dict[str, Path]:
    """With all that is in each folder. A folder's name ends with a slash."""
    most = _MAX_FILES_OF_RUNTIME_1 if program.runtime == 1 else limits.MAX_FILES
    found: dict[str, Path] = {}
    waiting = list(reversed(scenario.files.items()))
    while waiting:
        name, path = waiting.pop()
        is_folder = program.runtime != 1 and os.path.isdir(path)  # noqa: PTH112 - it never raises
        found[name.rstrip("/") + "/" * is_folder] = path
        try:
            inside = sorted(path.iterdir(), reverse=True) if is_folder else []
        except OSError as error:
            raise BadInput(
                f"{scenario.path}: program.files: cannot read {path}: {error.strerror}. "
                "Check its permissions, or leave it out."
            ) from None
        # What is neither, such as a pipe or a link that leads nowhere, could not be read.
        waiting += [
            (posixpath.normpath(f"{name}/{each.name}"), each)
            for each in inside
            if each.is_file() or (each.is_dir() and not each.is_symlink())
        ]
        if len(found) + len(waiting) > most:
            raise BadInput(
                f"{scenario.path}: program.files: there are too many files, counting those in "
                f"folders. List at most {most}."
            )
    return found


def _read_inputs(scenario: Scenario, program: Program) -> tuple[list[InputFile], bytes]:
    """Describes stdin and then each file, and returns their contents end to end."""
    stdin, listed = program.stdin, _listed_files(scenario, program)
    names = ["", *listed]
    contents = [read_input(scenario, "stdin", scenario.folder / stdin, 0) if stdin else b""]
    used = len(contents[0])
    for name, path in listed.items():
        try:
            length = len(name.encode())
        except UnicodeEncodeError:
            raise BadInput(
                f"{scenario.path}: program.files: the name {os.fsencode(name)!r} is not UTF-8 "
                "text. Rename that file, or leave it out."
            ) from None
        if length > limits.MAX_PATH_BYTES:
            raise BadInput(
                f"{scenario.path}: program.files has a path of more than "
                f"{limits.MAX_PATH_BYTES} bytes. Move the file nearer to the scenario."
            )
        contents.append(b"" if name.endswith("/") else read_input(scenario, "files", path, used))
        used += len(contents[-1])
    files = [
        InputFile(name=name, size=len(data), blake3=blake3(data).hexdigest())
        for name, data in zip(names, contents, strict=True)
    ]
    return files, b"".join(contents)


def _check_console(recording: Recording, ending: Ending) -> None:
    """What left through the device has to be what the io streams say that the program wrote."""

    def written(cpu: int) -> Iterator[Entries]:
        for frame in recording.streams[cpu][Lane.IO].frames():
            yield frame[(frame["channel"] == STDOUT) | (frame["channel"] == STDERR)]

    def pieces(cpu: int) -> Iterator[tuple[int, Any]]:
        for rows in written(cpu):
            yield from zip(recording.lamports(cpu, rows["event"]), rows, strict=True)

    cpus = range(recording.context.cpus)
    size = sum(int(rows["size"].sum()) for cpu in cpus for rows in written(cpu))
    start = bytearray()
    for _, row in heapq.merge(*map(pieces, cpus), key=lambda piece: piece[0]):
        if len(start) >= len(ending.console):
            break
        start += row["data"].tobytes()[: row["size"]]
    if size != ending.console_size or not start.startswith(ending.console):
        raise NoAnswer(
            f"The guest's console gave {ending.console_size} bytes that are not the {size} in its "
            "events. Check that the folder for temporary files has room, and record again."
        )
