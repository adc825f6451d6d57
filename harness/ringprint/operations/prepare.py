"""Turns a scenario into what the machine boots: the two images, the context and the input."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from blake3 import blake3

from ringprint.base.errors import BadInput
from ringprint.base.files import PathLike
from ringprint.build import toolchain
from ringprint.build.kernel import build_kernel
from ringprint.build.program import build_program
from ringprint.engines.rings.boot import Boot
from ringprint.operations.prepare_image import image_boot, load_image
from ringprint.qemu.find import find_qemu
from ringprint.recording import context as limits
from ringprint.recording.context import Context, InputFile, Policy
from ringprint.scenario import Scenario, load_scenario
from ringprint.scenario.model import Program
from ringprint.scenario.values import format_size

_SEEDED_EPOCH = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Prepared:
    boot: Boot
    sources: dict[str, bytes]


def resolve(scenario: Scenario | PathLike, options: Mapping[str, object]) -> Scenario:
    loaded = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
    return loaded.with_options(**options)


def prepare(scenario: Scenario) -> Prepared:
    if table := scenario.image:
        loaded = load_image(scenario, table)
        return Prepared(image_boot(scenario, table, loaded, _epoch_ns(scenario)), loaded.sources)
    program, machine, options = scenario.program, scenario.machine, scenario.record
    assert program  # a scenario has one or the other
    _check_arguments(scenario, program)
    (stdin, *files), disk = _read_inputs(scenario, program)
    policy = _resolve_policy(scenario)
    qemu = find_qemu()
    built = build_program(scenario.folder, program.sources, program.flags, options.order)
    kernel = build_kernel()
    context = Context(
        name=scenario.name,
        args=program.args,
        stdin=stdin,
        files=tuple(files),
        cflags=program.flags,
        cpus=machine.cpus,
        memory=machine.memory,
        ring=machine.ring,
        order=options.order,
        scheduler=options.scheduler,
        seed=options.seed,
        epoch_ns=_epoch_ns(scenario),
        entropy="seeded" if options.scheduler == "seeded" else options.entropy,
        timeout_ms=round(options.timeout * 1000),
        policy=policy,
        hash=options.hash,
        guest_hash=options.guest_hash,
        transport=options.transport,
        toolchain=toolchain.NAME,
        qemu=qemu.version,
    )
    return Prepared(Boot(kernel, built.elf, context, disk), built.sources)


def _resolve_policy(scenario: Scenario) -> Policy | None:
    if scenario.policy is None:
        return None
    from ringprint.policy.resolve import resolve  # cryptography is slow to import

    return resolve(scenario.policy, scenario.path)


def _epoch_ns(scenario: Scenario) -> int:
    start = scenario.record.clock
    if start == "real":
        if scenario.record.scheduler != "seeded":
            return time.time_ns()
        start = _SEEDED_EPOCH
    return (start - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1) * 1000


def _check_arguments(scenario: Scenario, program: Program) -> None:
    try:
        size = sum(len(word.encode()) + 1 for word in ("a.out", *program.args))
    except UnicodeEncodeError:
        raise BadInput(f"{scenario.path}: program.args must be UTF-8 text.") from None
    if size > limits.MAX_ARGUMENT_BYTES:
        raise BadInput(
            f"{scenario.path}: program.args takes {size} bytes, and the limit is "
            f"{format_size(limits.MAX_ARGUMENT_BYTES)}. Pass the data as stdin or in files."
        )


def _read_inputs(scenario: Scenario, program: Program) -> tuple[list[InputFile], bytes]:
    """Describes stdin and then each file, and returns their contents end to end."""
    stdin, names = program.stdin, ["", *scenario.files]
    if len(scenario.files) > limits.MAX_FILES:
        raise BadInput(f"{scenario.path}: program.files: list at most {limits.MAX_FILES}.")
    contents = [_read(scenario, "stdin", scenario.folder / stdin, 0) if stdin else b""]
    for name, path in scenario.files.items():
        if len(name.encode(errors="surrogateescape")) > limits.MAX_PATH_BYTES:
            raise BadInput(
                f"{scenario.path}: program.files has a path of more than "
                f"{limits.MAX_PATH_BYTES} bytes. Move the file nearer to the scenario."
            )
        contents.append(_read(scenario, "files", path, sum(map(len, contents))))
    files = [
        InputFile(name=name, size=len(data), blake3=blake3(data).hexdigest())
        for name, data in zip(names, contents, strict=True)
    ]
    return files, b"".join(contents)


def _read(scenario: Scenario, key: str, path: Path, used: int) -> bytes:
    room = limits.MAX_INPUT_BYTES - used
    try:
        if path.stat().st_size <= room:
            data = bytearray()
            with path.open("rb") as file:  # in pieces, since a pipe has no size
                while len(data) <= room and (piece := file.read(1 << 20)):
                    data += piece
            if len(data) <= room:
                return bytes(data)
    except OSError as error:
        raise BadInput(
            f"{scenario.path}: program.{key}: cannot read {path}: {error.strerror}."
        ) from None
    raise BadInput(
        f"{scenario.path}: program.{key}: with {path}, stdin and files pass their limit of "
        f"{format_size(limits.MAX_INPUT_BYTES)} in all. Use a smaller input."
    )
