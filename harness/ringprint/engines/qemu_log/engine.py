"""Runs an unmodified image on one vCPU, which is all that QEMU's own recorder can order."""

from functools import partial
from pathlib import Path

import numpy as np

from ringprint.base.errors import BadEvidence, BadInput
from ringprint.base.progress import Progress
from ringprint.base.scratch import scratch_folder
from ringprint.compare import compare
from ringprint.compare.narrowing import Instruction
from ringprint.engines.images import ImageFiles, image_settings
from ringprint.engines.interface import (
    Boot,
    Export,
    Observed,
    Replay,
    Run,
    new_context,
)
from ringprint.engines.qemu_log import recorder, replayer
from ringprint.engines.qemu_log.machine import Setup, command
from ringprint.engines.qemu_log.reel import LogReel
from ringprint.engines.tape import Deck, Reel
from ringprint.engines.whole_machine.bisection import first_instruction, unrepeatable
from ringprint.engines.whole_machine.boot_files import write_inputs
from ringprint.engines.whole_machine.checkpoints import Sink
from ringprint.engines.whole_machine.engine import (
    WholeMachineEngine,
    booted_files,
    check_scenario,
    end_address,
    finish_replay,
)
from ringprint.engines.whole_machine.pins import check_pins, firmware
from ringprint.qemu.find import find_qemu
from ringprint.qemu.process import QemuProcess
from ringprint.recording import Recording, RecordingWriter
from ringprint.recording.contents import CHECKPOINTS
from ringprint.recording.context import Image, PlantedFault
from ringprint.recording.layout import Lane
from ringprint.scenario import Scenario


class QemuLogEngine(WholeMachineEngine):
    def prepare(self, scenario: Scenario, image: ImageFiles, progress: Progress) -> Boot:
        _check_scenario(scenario)
        settings, qemu = image_settings(scenario, image, "unmodified"), find_qemu()
        pinned = firmware(qemu, has_kernel="kernel" in image.files)
        context = new_context(scenario, qemu.version, cpus=1, firmware=pinned, **settings)
        kernel = image.files.get("kernel", b"")
        return Boot(kernel, b"", context, image=image.files, sources=image.sources)

    def run(self, boot: Boot, writer: RecordingWriter, progress: Progress) -> Run:
        qemu, sink = find_qemu(), _counting(writer, progress)
        check_pins(boot.context, qemu, has_kernel="kernel" in boot.image)
        if boot.replay is None:
            seconds = recorder.record(qemu, _setup(boot), _plan(boot), sink)
            return Run(writer.finish(), seconds)
        fault = boot.replay.fault
        played = replayer.replay(_script(boot, boot.replay), fault, sink)
        recording = finish_replay(
            writer, fault, is_planted=played.is_planted, stalled=played.stalled
        )
        return Run(recording, played.seconds)

    def export(self, boot: Boot, folder: Path) -> Export:
        setup = _setup(boot)
        qemu = command(find_qemu(), setup, "record", "log")
        line = ("env", "-C", str(folder.absolute()), *qemu, "-serial", "stdio")
        remark = "This records them with QEMU alone, which checks nothing, until you press Ctrl-C:"
        return Export(write_inputs(setup.inputs, folder), line, (remark,))

    def tape(
        self, original: Recording, process: QemuProcess, deck: Deck | None, progress: Progress
    ) -> Reel:
        follows = Replay(original.chunks)
        boot = Boot.following(original, original.context, follows)
        check_pins(boot.context, find_qemu(), has_kernel="kernel" in boot.image)
        with (
            scratch_folder() as folder,
            boot.writer(folder / "replay", "", original=original) as writer,
        ):

            def conclude() -> Observed:
                replayed = writer.finish()
                return Observed(replayed.fingerprint, compare(original, replayed))

            return LogReel(_script(boot, follows), process, _counting(writer, progress), conclude)

    def _first_instruction(
        self,
        boot: Boot,
        original: Recording,
        fault: PlantedFault,
        progress: Progress,
        *,
        spreads_at_once: bool,
    ) -> Instruction | None:
        script = _script(boot, Replay(original.chunks))
        pair = partial(replayer.LogPair, script, fault, original.kernel_symbols)
        stops = script.stops[fault.event :]
        try:
            return first_instruction(pair, stops, progress, spreads_at_once=spreads_at_once)
        except replayer.Stalled:
            raise unrepeatable() from None


def _counting(writer: RecordingWriter, progress: Progress) -> Sink:
    checkpoints = 0

    def sink(cpu: int, lane: Lane, data: bytes) -> None:
        nonlocal checkpoints
        writer.append(cpu, lane, data)
        checkpoints += lane == Lane.REGISTERS
        progress(f"checkpoint {checkpoints:,}")

    return sink


def _check_scenario(scenario: Scenario) -> None:
    table = scenario.image
    assert table  # only such a scenario has this route
    check_scenario(scenario, "an unmodified image", CHECKPOINTS)
    if table.machine != "pc":
        raise BadInput(
            f"{scenario.path}: image.machine: on one vCPU, an unmodified image runs "
            "on pc. Remove it, or set machine.cpus above 1."
        )
    if table.until is None:
        raise BadInput(
            f"{scenario.path}: image.until is missing, so nothing says where the run ends. "
            'Add until = { symbol = "NAME" } or until = { serial = "TEXT" }.'
        )


def _image(boot: Boot) -> Image:
    assert boot.context.image  # only an image has this route
    return boot.context.image


def _setup(boot: Boot) -> Setup:
    return Setup(
        booted_files(boot), _image(boot).append, boot.context.memory, boot.context.epoch_ns
    )


def _plan(boot: Boot) -> recorder.Plan:
    image = _image(boot)
    timeout_s = boot.context.timeout_ms / 1000
    return recorder.Plan(end_address(boot), image.end_marker, timeout_s, image.checkpoint_every)


def _script(boot: Boot, follows: Replay) -> replayer.Script:
    stops = np.frombuffer(b"".join(follows.feed(0, Lane.SCHEDULE)), "<i8").tolist()
    if stops[0] < 0 or stops != sorted(set(stops)):
        raise BadEvidence(
            "The recording's checkpoints are out of order, so no run produced it. Get an "
            "undamaged copy."
        )
    timeout_s = boot.context.timeout_ms / 1000
    return replayer.Script(
        find_qemu(), _setup(boot), lambda: follows.feed(0, Lane.INPUT), stops, timeout_s
    )
