"""Runs an unmodified image on one vCPU, which is all that QEMU's own recorder can order."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ringprint.base.errors import BadEvidence, BadInput, NoAnswer
from ringprint.base.progress import Progress
from ringprint.compare import Comparison
from ringprint.compare.narrowing import Changes
from ringprint.elf.kernel_symbols import KernelSymbols, find_symbol
from ringprint.engines.images import ImageFiles, check_same_image, image_settings
from ringprint.engines.interface import (
    Boot,
    Engine,
    Export,
    Replay,
    Run,
    new_context,
    refuse_keys,
)
from ringprint.engines.qemu_log import recorder, replayer
from ringprint.engines.qemu_log.bisection import first_instruction
from ringprint.engines.qemu_log.machine import Setup, command, write_inputs
from ringprint.engines.whole_machine.faults import place_fault
from ringprint.engines.whole_machine.pins import check_pins, firmware
from ringprint.qemu.find import find_qemu
from ringprint.recording import Recording, RecordingWriter
from ringprint.recording.contents import CHECKPOINTS, PAGE
from ringprint.recording.context import Context, Image, ImagePart, PlantedFault, Transport
from ringprint.recording.layout import Lane
from ringprint.scenario import Scenario
from ringprint.scenario.perturbation import Perturbation

_MOST_DWARF_BYTES = 16 << 20  # pyelftools would take minutes to find a line of Linux
_UNUSED = {
    "machine.ring": "it has no rings",
    "record.transport": "it has no rings",
    "record.guest_hash": "it hashes nothing itself",
}


class QemuLogEngine(Engine):
    def prepare(self, scenario: Scenario, image: ImageFiles) -> Boot:
        refuse_keys(scenario, "an image without the recorder", _UNUSED)
        _check_scenario(scenario)
        settings, qemu = image_settings(scenario, image, "unmodified"), find_qemu()
        pinned = firmware(qemu, has_kernel="kernel" in image.files)
        context = new_context(scenario, qemu.version, cpus=1, firmware=pinned, **settings)
        kernel = image.files.get("kernel", b"")
        return Boot(kernel, b"", context, image=image.files, sources=image.sources)

    def replay_context(
        self, recorded: Context, *, parallel: bool, transport: Transport | None
    ) -> Context:
        if parallel or transport:
            option = "--parallel" if parallel else "--transport"
            raise BadInput(f"An unmodified image has one vCPU and no rings. Leave out {option}.")
        return recorded  # with QEMU's version, which is pinned

    def run(self, boot: Boot, writer: RecordingWriter, progress: Progress) -> Run:
        qemu, checkpoints = find_qemu(), 0
        check_pins(boot.context, qemu, has_kernel="kernel" in boot.image)

        def sink(cpu: int, lane: Lane, data: bytes) -> None:
            nonlocal checkpoints
            writer.append(cpu, lane, data)
            checkpoints += lane == Lane.REGISTERS
            progress(f"{checkpoints:,} checkpoints")

        if boot.replay is None:
            seconds = recorder.record(qemu, _setup(boot), _plan(boot), sink)
            return Run(writer.finish(), seconds)
        fault = boot.replay.fault
        played = replayer.replay(_script(boot, boot.replay), fault, sink)

        def check(replay: Recording) -> None:
            if fault and not played.is_planted:
                raise BadInput(
                    f"The replay stalled before checkpoint {fault.event}, so the perturbation "
                    "never took effect. Check that the recording matches without one."
                )
            original = writer.original
            is_new = fault and original and not original.manifest.fault and not played.stalled
            if is_new and replay.fingerprint == replay.manifest.replay_of:
                raise BadInput(
                    "The perturbation never took effect: the guest overwrote the bit before the "
                    "next checkpoint, and nothing came of it. Choose another bit or another index."
                )

        return Run(writer.finish(fault=fault, stalled=played.stalled, check=check), played.seconds)

    def place_fault(self, recording: Recording, perturbation: Perturbation) -> PlantedFault:
        return place_fault(recording, perturbation)

    def narrow(
        self, comparison: Comparison, boot: Boot, original: Recording, progress: Progress
    ) -> Comparison:
        """A perturbed replay's divergence goes down to an instruction, if there is one."""
        first, follows = comparison.first_divergence, boot.replay
        if not (first and first.narrowing and follows and (fault := follows.fault)):
            return comparison
        narrowing = first.narrowing
        if original.manifest.fault or first.precedes(fault):
            return comparison  # it is not the perturbation that sets the two apart
        spreads = _has_spread(narrowing.changes, fault.address) or narrowing.is_missing
        at_once = spreads and narrowing.first_differing.id == fault.event + 1
        script, symbols = _script(boot, follows), original.kernel_symbols
        try:
            found = first_instruction(script, fault, symbols, progress, spreads_at_once=at_once)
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

    def export(self, boot: Boot, folder: Path) -> Export:
        setup = _setup(boot)
        qemu = command(find_qemu(), setup, "record", "log")
        line = ("env", "-C", str(folder.absolute()), *qemu, "-serial", "stdio")
        remark = "This records them with QEMU alone, which checks nothing, until you press Ctrl-C:"
        return Export(tuple(write_inputs(setup, folder)), line, (remark,))

    def check_trust(self, recording: Recording, own: Boot | None) -> None:
        """The harness reads the machine itself, so no kernel could recite anything."""
        if own:
            check_same_image(recording, own.context, own.image)


def _check_scenario(scenario: Scenario) -> None:
    table = scenario.image
    assert table  # only such a scenario has this route
    if scenario.sets("machine.cpus") and scenario.machine.cpus > 1:
        raise BadInput(
            f"{scenario.path}: an image without the recorder runs on one vCPU, since QEMU's own "
            f"record and replay cannot order {scenario.machine.cpus}. Remove machine.cpus, or "
            "embed the recorder in the kernel, as docs/porting.md describes."
        )
    if table.machine != "pc":
        raise BadInput(
            f"{scenario.path}: image.machine: an image without the recorder runs on pc. Remove it."
        )
    if table.until is None:
        raise BadInput(
            f"{scenario.path}: image.until is missing, and an image without the recorder cannot "
            'say where it ends. Add until = { symbol = "NAME" } or until = { serial = "TEXT" }.'
        )
    absent = [lane.label for lane in CHECKPOINTS.absent]
    for case in scenario.case:
        where = f"{scenario.path}: the case {case.title!r}"
        if named := [name for name in (*case.differs, *case.same) if name in absent]:
            raise BadInput(
                f"{where} names {named[0]}, which is absent from an image without the recorder. "
                "It has only memory, registers and io."
            )
        if case.parallel:
            raise BadInput(f"{where} cannot be parallel, since the image has one vCPU. Remove it.")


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
    symbols = KernelSymbols(boot.image.get("symbols", boot.kernel))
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
