"""Recording, replaying and exporting an unmodified image, in place of the recorder's own ways."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ringprint.base.errors import BadEvidence, BadInput, NoAnswer
from ringprint.base.progress import Progress
from ringprint.compare import Comparison
from ringprint.compare.narrowing import Changes
from ringprint.elf.kernel_symbols import ImageSymbols, find_symbol
from ringprint.engines.qemu_log import recorder, replayer
from ringprint.engines.qemu_log.bisection import first_instruction
from ringprint.engines.qemu_log.machine import Setup, command, write_inputs
from ringprint.engines.rings.boot import Boot, Replay
from ringprint.engines.whole_machine.pins import check_pins
from ringprint.qemu.find import find_qemu
from ringprint.recording import Recording, RecordingWriter
from ringprint.recording.contents import PAGE
from ringprint.recording.context import Image, ImagePart
from ringprint.recording.layout import Lane

_MOST_DWARF_BYTES = 16 << 20  # pyelftools would take minutes to find a line of Linux


def execute(boot: Boot, writer: RecordingWriter, progress: Progress) -> tuple[Recording, float]:
    context, qemu = boot.context, find_qemu()
    check_pins(context, qemu, has_kernel="kernel" in boot.image)
    doing, checkpoints = f"{'replaying' if boot.replay else 'recording'} {context.name}", 0

    def sink(lane: Lane, data: bytes) -> None:
        nonlocal checkpoints
        writer.append(0, lane, data)
        checkpoints += lane == Lane.REGISTERS
        progress(f"{doing}: {checkpoints:,} checkpoints")

    progress(doing)
    with writer:
        if boot.replay is None:
            seconds = recorder.record(qemu, _setup(boot), _plan(boot), sink)
            return writer.finish(), seconds
        aim = boot.replay.aim
        played = replayer.replay(_script(boot, boot.replay), aim, sink)

        def check(replay: Recording) -> None:
            if aim and not played.is_planted:
                raise BadInput(
                    f"The replay stalled before checkpoint {aim.event}, so the perturbation never "
                    "took effect. Check that the recording matches without one."
                )
            original = writer.original
            is_new = aim and original and not original.manifest.aim and not played.stalled
            if is_new and replay.fingerprint == replay.manifest.replay_of:
                raise BadInput(
                    "The perturbation never took effect: the guest overwrote the bit before the "
                    "next checkpoint, and nothing came of it. Choose another bit or another index."
                )

        return writer.finish(aim=aim, stalled=played.stalled, check=check), played.seconds


def with_instruction(
    comparison: Comparison, boot: Boot, original: Recording, progress: Progress
) -> Comparison:
    """Narrows a perturbed replay's divergence down to an instruction, if there is one."""
    first, follows = comparison.first_divergence, boot.replay
    if not (first and first.narrowing and follows and (aim := follows.aim)):
        return comparison
    narrowing = first.narrowing
    if original.manifest.aim or narrowing.first_differing.id <= aim.event:
        return comparison  # it is not the perturbation that sets the two apart
    spreads = _has_spread(narrowing.changes, aim.address) or narrowing.is_missing
    at_once = spreads and narrowing.first_differing.id == aim.event + 1
    script, symbols = _script(boot, follows), original.image_symbols
    try:
        found = first_instruction(script, aim, symbols, progress, spreads_at_once=at_once)
    except replayer.Stalled:
        raise NoAnswer("A replay stalled where one before it had gone on. Try again.") from None
    if found is None:
        return comparison
    if len(original.symbol_file) <= _MOST_DWARF_BYTES:
        file, line = original.symbols.place(int(found.pc, 16))
        found = replace(found, file=file, line=line)
    narrowing = replace(narrowing, instruction=found)
    first = replace(first, file=found.file, line=found.line, narrowing=narrowing)
    return replace(comparison, first_divergence=first)


def export(boot: Boot, folder: Path) -> tuple[list[Path], list[str]]:
    """The files, and a command line that records them without checkpoints."""
    setup = _setup(boot)
    qemu = command(find_qemu(), setup, "record", "log")
    line = ["env", "-C", str(folder.absolute()), *qemu, "-serial", "stdio"]
    return write_inputs(setup, folder), line


def _has_spread(changes: Changes, address: int) -> bool:
    """Whether a checkpoint surely differs in more than one planted bit."""
    others = [each for each in changes.memory if int(each.what, 16) // PAGE != address // PAGE]
    return bool(others or changes.io or len(changes.registers) + changes.pages > 1)


def _image(boot: Boot) -> Image:
    assert boot.context.image  # only an image has this route
    return boot.context.image


def _setup(boot: Boot) -> Setup:
    inputs: dict[ImagePart, bytes] = {
        part: data for part, data in boot.image.items() if part != "symbols"
    }
    return Setup(inputs, _image(boot).append, boot.context.memory, boot.context.epoch_ns)


def _plan(boot: Boot) -> recorder.Plan:
    image = _image(boot)
    symbols = ImageSymbols(boot.image.get("symbols", boot.kernel))
    address = find_symbol(symbols, image.end_symbol) if image.end_symbol else None
    timeout_s = boot.context.timeout_ms / 1000
    return recorder.Plan(address, image.end_marker, timeout_s, image.checkpoint_every)


def _script(boot: Boot, follows: Replay) -> replayer.Script:
    stops = np.frombuffer(b"".join(follows.feed(0, Lane.SCHEDULE)), "<i8").tolist()
    if stops[0] < 0 or stops != sorted(set(stops)):
        raise BadEvidence("The recording's checkpoints are out of order, so no run produced it.")
    timeout_s = boot.context.timeout_ms / 1000
    return replayer.Script(
        find_qemu(), _setup(boot), lambda: follows.feed(0, Lane.INPUT), stops, timeout_s
    )
