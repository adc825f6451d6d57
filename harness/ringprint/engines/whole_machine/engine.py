"""What is the same for every engine that watches a machine from outside."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace

from ringprint.base.errors import BadInput
from ringprint.base.progress import Progress
from ringprint.compare import Comparison
from ringprint.compare.narrowing import Changes, Instruction
from ringprint.elf.kernel_symbols import KernelSymbols, find_symbol
from ringprint.engines.images import check_same_image
from ringprint.engines.interface import Boot, Engine, refuse_keys
from ringprint.engines.whole_machine.faults import place_fault
from ringprint.recording import Bootable, Recording, RecordingWriter
from ringprint.recording.contents import PAGE, Contents
from ringprint.recording.context import Context, ImagePart, PlantedFault, Transport
from ringprint.recording.layout import COMPONENTS
from ringprint.scenario import Scenario
from ringprint.scenario.perturbation import Perturbation

_UNUSED = {
    "machine.ring": "it is watched from outside, and has no rings of events in its memory",
    "record.transport": "it is watched from outside, and has no rings of events to copy out",
    "record.guest_hash": "it is watched from outside, and hashes nothing itself",
}


class WholeMachineEngine(Engine):
    def replay_context(
        self, recorded: Context, *, parallel: bool, transport: Transport | None
    ) -> Context:
        if parallel or transport:
            option = "--parallel" if parallel else "--transport"
            raise BadInput(
                "An unmodified image or a command runs one vCPU at a time, and has no rings of "
                f"events to copy out. Leave out {option}."
            )
        return recorded  # with QEMU's version, which is pinned

    def place_fault(self, recording: Recording, perturbation: Perturbation) -> PlantedFault:
        return place_fault(recording, perturbation)

    def narrow(
        self, comparison: Comparison, boot: Boot, original: Recording, progress: Progress
    ) -> Comparison:
        """A perturbed replay's divergence goes down to an instruction, if there is one."""
        first, fault = comparison.first_divergence, boot.replay and boot.replay.fault
        if not (first and (narrowing := first.narrowing) and fault):
            return comparison
        if original.manifest.fault or first.precedes(fault):
            return comparison  # it is not the perturbation that sets the two apart
        spreads = _has_spread(narrowing.changes, fault.address) or narrowing.is_missing
        at_once = spreads and narrowing.first_differing.id == fault.event + 1
        found = self._first_instruction(boot, original, fault, progress, spreads_at_once=at_once)
        if found is None:
            return comparison
        file, line = original.symbols.place(int(found.pc, 16))
        narrowing = replace(narrowing, instruction=replace(found, file=file, line=line))
        first = replace(first, narrowing=narrowing)
        if first.is_checkpoint:
            first = replace(first, file=file, line=line)
        return replace(comparison, first_divergence=first)

    def check_trust(self, recording: Bootable, own: Boot | None) -> None:
        """The harness reads the machine itself, so no kernel could recite anything."""
        if own:
            check_same_image(recording, own.context, own.image)

    @abstractmethod
    def _first_instruction(
        self,
        boot: Boot,
        original: Recording,
        fault: PlantedFault,
        progress: Progress,
        *,
        spreads_at_once: bool,
    ) -> Instruction | None:
        """As `bisection.first_instruction`."""


def check_scenario(scenario: Scenario, subject: str, contents: Contents) -> None:
    refuse_keys(scenario, subject, _UNUSED)
    absent = [lane.label for lane in contents.absent]
    for case in scenario.case:
        where = f"{scenario.path}: the case {case.title!r}"
        if named := [name for name in (*case.differs, *case.same) if name in absent]:
            present = [lane.label for lane in COMPONENTS if lane not in contents.absent]
            raise BadInput(
                f"{where} names {named[0]}, which is absent from {subject}. "
                f"It has only {', '.join(present[:-1])} and {present[-1]}."
            )
        if case.parallel:
            raise BadInput(
                f"{where} cannot be parallel, since {subject} runs one vCPU at a time. Remove it."
            )


def finish_replay(
    writer: RecordingWriter, fault: PlantedFault | None, *, is_planted: bool, stalled: bool = False
) -> Recording:
    if fault and not is_planted:
        raise BadInput(
            f"The replay {'stalled' if stalled else 'ended'} before checkpoint {fault.event}, "
            "so the perturbation never took effect. Check that the recording matches without one."
        )
    return writer.finish(fault=fault, stalled=stalled)


def booted_files(boot: Boot) -> Mapping[ImagePart, bytes]:
    """Those that QEMU is given."""
    return {part: data for part, data in boot.image.items() if part in ("kernel", "initrd", "disk")}


def end_address(boot: Boot) -> int | None:
    """Of the symbol at which the image's run ends, if it has one."""
    symbol = boot.context.image.end_symbol if boot.context.image else None
    if not symbol:
        return None
    return find_symbol(KernelSymbols(boot.image.get("symbols", boot.kernel)), symbol)


def _has_spread(changes: Changes, address: int) -> bool:
    """Whether a checkpoint surely differs in more than one planted bit."""
    others = [each for each in changes.memory if int(each.what, 16) // PAGE != address // PAGE]
    return bool(others or changes.io or len(changes.registers) + changes.pages > 1)
