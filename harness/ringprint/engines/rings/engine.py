"""Runs a kernel that has the recorder in it, and holds the run against what the guest says."""

from abc import abstractmethod
from pathlib import Path

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.progress import Progress
from ringprint.base.scratch import scratch_folder
from ringprint.elf.warnings import warnings_in
from ringprint.engines.images import ImageFiles, check_same_image, image_settings
from ringprint.engines.interface import Boot, Engine, Export, Replay, Run, new_context, refuse_keys
from ringprint.engines.rings.faults import has_swapped, place_fault
from ringprint.engines.rings.session import Ending, export_boot, run_guest
from ringprint.engines.tape import Deck, Tape
from ringprint.qemu.find import find_qemu
from ringprint.qemu.process import QemuProcess
from ringprint.recording import Bootable, Recording, RecordingWriter
from ringprint.recording.context import Context, PlantedFault, Transport
from ringprint.recording.layout import KINDS, Lane
from ringprint.scenario import Scenario
from ringprint.scenario.perturbation import Perturbation

_UNUSED_BY_EMBEDDED = {
    "image.until": "it ends the run itself, with rp_finish",
    "image.checkpoint_every": "it logs events, and has no checkpoints",
    "image.disk": "what it read from a disk would bypass the recorder; pass the data as initrd",
    "record.seed": "its vCPUs run in parallel, in no order that a seed could give",
    "record.slice": "its vCPUs run in parallel, and take no turns",
    "record.clock": "it reads the clock itself, and records that with rp_input",
}


class RingsEngine(Engine):
    """What ringprint's kernel shares with any other that embeds the recorder."""

    replays_in_parallel = True

    def replay_context(
        self, recorded: Context, *, parallel: bool, transport: Transport | None
    ) -> Context:
        changes = {"transport": transport or recorded.transport}
        return self.on_this_host(recorded).model_copy(update=changes)

    def run(self, boot: Boot, writer: RecordingWriter, progress: Progress) -> Run:
        fault = boot.replay.fault if boot.replay else None

        def sink(cpu: int, lane: Lane, data: bytes) -> None:
            writer.append(cpu, lane, data)
            if lane == Lane.EVENT:
                progress(f"{writer.events:,} events")

        ending = run_guest(boot, sink)

        def check(recording: Recording) -> None:
            if fault and not ending.perturbed:
                _check_effect(writer.original, recording, fault)
            _check_state(recording, ending)
            if boot.replay is None:
                self._check_recorded(recording, ending)

        recording = writer.finish(fault=fault, stalled=ending.stalled, check=check)
        return Run(recording, ending.guest_seconds)

    def place_fault(self, recording: Recording, perturbation: Perturbation) -> PlantedFault:
        return place_fault(recording, perturbation)

    def export(self, boot: Boot, folder: Path) -> Export:
        files, command = export_boot(boot, folder)
        remarks = (
            "This boots them. Nothing drains the rings of events, so the guest stops when half of",
            "one is full, and QEMU stays until you press Ctrl-C:",
        )
        return Export(tuple(files), tuple(command), remarks, warnings_in(boot.program))

    def tape(
        self, original: Recording, process: QemuProcess, deck: Deck | None, progress: Progress
    ) -> Tape | None:
        from ringprint.engines.rings.wired import WiredReplay

        boot = watched_boot(original)
        with (
            scratch_folder() as folder,
            boot.writer(folder / "replay", "", original=original) as writer,
        ):
            return deck(WiredReplay(boot, original, writer), process, progress) if deck else None

    @abstractmethod
    def _check_recorded(self, recording: Recording, ending: Ending) -> None:
        """Raises NoAnswer if a new recording cannot be of what the guest did."""


class EmbeddedEngine(RingsEngine):
    """A user's kernel, built with guest/recorder/."""

    def prepare(self, scenario: Scenario, image: ImageFiles, progress: Progress) -> Boot:
        refuse_keys(scenario, "a kernel that embeds the recorder", _UNUSED_BY_EMBEDDED)
        settings = image_settings(scenario, image, "embedded")
        context = new_context(scenario, find_qemu().version, epoch_ns=0, **settings)
        return Boot(image.files["kernel"], b"", context, image=image.files, sources=image.sources)

    def check_trust(self, recording: Bootable, own: Boot | None) -> None:
        if own is None:
            raise NoAnswer(
                f"{recording.path} brings its own kernel, which could recite stored events, so the "
                "replay cannot be signed. Add --image SCENARIO, with a scenario of your own that "
                "gives the same image, or replay without --sign."
            )
        check_same_image(recording, own.context, own.image)

    def tape(
        self, original: Recording, process: QemuProcess, deck: Deck | None, progress: Progress
    ) -> Tape | None:
        if deck is None:
            raise NoAnswer(
                "Debugging a kernel that embeds the recorder takes a QEMU that can run Linux "
                "commands. `ringprint doctor` says what this one lacks."
            )
        return super().tape(original, process, deck, progress)

    def advice(self, context: Context) -> str:
        return (
            "The kernel probably touches shared state without holding its stripe (the lock that "
            "the recorder orders it by), or acts on something that did not pass through rp_input "
            "or rp_signal."
        )

    def _check_recorded(self, recording: Recording, ending: Ending) -> None:
        _check_port(recording)


def watched_boot(original: Recording) -> Boot:
    context = original.context.model_copy(update={"transport": "shared"})  # the fastest
    return Boot.following(original, context, Replay(original.chunks, fault=original.manifest.fault))


def _check_effect(original: Recording | None, replay: Recording, fault: PlantedFault) -> None:
    """For a fault that the guest does not report. The released kernel overlooks some swaps."""
    is_swap = fault.kind == "swap-order"
    if original and is_swap and (original.manifest.fault or has_swapped(original, replay, fault)):
        return
    advice = " An image's kernel has to plant it itself." if replay.context.image else ""
    if is_swap and not advice:
        advice = " The lock's next holder may be waiting, in memory, for the thread held back."
    raise BadInput(
        f"The perturbation {fault.kind} never took effect at event "
        f"{fault.cpu}:{fault.event}, so the replay says nothing about it. Choose another "
        f"index, and check that the recording matches without a perturbation.{advice}"
    )


def _check_state(recording: Recording, ending: Ending) -> None:
    in_guest = ending.state.hex() if ending.state else None
    if recording.context.guest_hash and in_guest != recording.state:
        raise NoAnswer(
            f"The guest hashed its state to {in_guest}, and ringprint to {recording.state}. "
            "Events changed on their way out of the guest: try another --transport."
        )


def _check_port(recording: Recording) -> None:
    """Finds, while its author is at hand, what a kernel's port of the recorder leaves out."""
    for cpu, lanes in enumerate(recording.streams):
        events = lanes[Lane.EVENT].entries
        of_kinds = sum(lanes[lane].entries for lane in KINDS)
        if lanes[Lane.REGISTERS].entries != events or of_kinds < events:
            raise NoAnswer(
                f"CPU {cpu} logged events that lack entries. After each rp_event, append one "
                "registers entry, and one in the lane of the event's kind."
            )
    if recording.summary.outcome.kind == "stalled":
        raise NoAnswer("The kernel finished with no outcome. Log one before rp_finish.")
