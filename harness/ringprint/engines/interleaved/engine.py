"""Runs a Linux command or an unmodified image on vCPUs that take turns, as a seed decides."""

import secrets
import struct
import time
from collections.abc import Callable
from pathlib import Path

from ringprint.base.errors import BadEvidence, BadInput, NoAnswer
from ringprint.base.progress import Progress
from ringprint.base.scratch import scratch_folder
from ringprint.compare import Comparison, compare
from ringprint.compare.narrowing import Instruction
from ringprint.elf.kernels import is_linux
from ringprint.engines.images import ImageFiles, image_settings, read_file
from ringprint.engines.inputs import read_input
from ringprint.engines.interface import Boot, Export, Finding, Observed, Replay, Run, new_context
from ringprint.engines.interleaved.link import check_qemu
from ringprint.engines.interleaved.linux.debian import (
    HOW_TO_GET_ONE,
    debian_kernel,
    has_debian_kernel,
    obstacle_to_fetching,
)
from ringprint.engines.interleaved.linux.gather import gather
from ringprint.engines.interleaved.linux.launcher import KERNEL_ARGUMENTS, launcher_initrd
from ringprint.engines.interleaved.player import InterleavedPair, Player, entropy_of, setup_of
from ringprint.engines.searching import Searcher, SearchTerms
from ringprint.engines.tape import Deck, Tape
from ringprint.engines.whole_machine.bisection import Pair, first_instruction
from ringprint.engines.whole_machine.boot_files import write_inputs
from ringprint.engines.whole_machine.engine import WholeMachineEngine, check_scenario, finish_replay
from ringprint.engines.whole_machine.pins import check_pins, firmware
from ringprint.qemu.find import find_qemu
from ringprint.qemu.process import QemuProcess
from ringprint.recording import Recording, RecordingWriter
from ringprint.recording.checkpoints import checkpoint_count, cpu_state
from ringprint.recording.contents import SLICES
from ringprint.recording.context import Context, Image, ImagePart, PlantedFault, Transport
from ringprint.recording.layout import Lane
from ringprint.recording.manifest import MAX_ATTACHED_BYTES
from ringprint.scenario import Scenario
from ringprint.scenario.model import Command

DEFAULT_SLICE = 1000
_SEED_BITS = 32  # few enough to read out and type
_MAX_EVENTS = (1 << 32) - 10**7  # a Lamport time has 32 bits, and a step may add this many
_LIMIT = struct.Struct("<Q")


class InterleavedEngine(WholeMachineEngine):
    def prepare(self, scenario: Scenario, image: ImageFiles, progress: Progress) -> Boot:
        subject = "a command" if scenario.command else "an unmodified image"
        check_scenario(scenario, subject, SLICES)
        if scenario.command:
            files, settings = _of_command(scenario, scenario.command, progress)
        else:
            files, settings = image.files, _of_image(scenario, image)
        record, qemu = scenario.record, find_qemu()
        context = new_context(
            scenario,
            qemu.version,
            seed=record.seed if scenario.sets("record.seed") else secrets.randbits(_SEED_BITS),
            slice=record.slice or DEFAULT_SLICE,
            **settings,
        )
        kernel = files.get("kernel", b"")
        return Boot(kernel, b"", self.on_this_host(context), image=files, sources=image.sources)

    def examine_host(self) -> list[Finding]:
        try:
            check_qemu(find_qemu())
            qemu = Finding("interleaving", "passed", "this QEMU runs commands, and images on vCPUs")
        except NoAnswer as error:
            qemu = Finding("interleaving", "warning", f"{error} Images still run on one vCPU.")
        if has_debian_kernel():
            return [qemu, Finding("linux", "passed", "Debian's kernel is in the cache")]
        if obstacle := obstacle_to_fetching():
            why = f"Debian's kernel cannot be fetched, since {obstacle}. {HOW_TO_GET_ONE}"
            return [qemu, Finding("linux", "warning", why)]
        return [qemu, Finding("linux", "not_checked", "the first command fetches Debian's kernel")]

    def on_this_host(self, context: Context) -> Context:
        qemu = find_qemu()
        pinned = firmware(qemu, has_kernel=bool(context.image and "kernel" in context.image.parts))
        here = {"qemu": qemu.version, "qemu_build": qemu.build, "firmware": pinned}
        return context.model_copy(update=here)

    def replay_context(
        self, recorded: Context, *, parallel: bool, transport: Transport | None
    ) -> Context:
        context = super().replay_context(recorded, parallel=parallel, transport=transport)
        return context.model_copy(update={"qemu_build": find_qemu().build})

    def run(self, boot: Boot, writer: RecordingWriter, progress: Progress) -> Run:
        qemu, follows = find_qemu(), boot.replay
        check_pins(boot.context, qemu, has_kernel="kernel" in boot.image)
        check_qemu(qemu)
        entropy = _read(follows, Lane.INPUT) if follows else entropy_of(boot.context)

        def on_step(instructions: int) -> None:
            progress(f"{instructions // 10**6:,} million instructions")
            if writer.events > _MAX_EVENTS:
                raise BadInput("The run is past the limit of 2³² events. Raise record.slice.")

        with QemuProcess() as process:
            player = _player(process, boot, entropy, progress)
            started = time.monotonic()
            if follows:
                (limit,) = _LIMIT.unpack(_read(follows, Lane.SCHEDULE))
                player.replay(limit, follows.fault, writer.append, on_step)
            else:
                player.record(writer.append, on_step)
            seconds = time.monotonic() - started
        if follows:
            return Run(finish_replay(writer, follows.fault, is_planted=player.is_planted), seconds)
        writer.append(0, Lane.SCHEDULE, _LIMIT.pack(player.limit))
        writer.append(0, Lane.INPUT, entropy)
        return Run(writer.finish(check=_check_started), seconds)

    def narrow(
        self, comparison: Comparison, boot: Boot, original: Recording, progress: Progress
    ) -> Comparison:
        """Two packages of one version nearly always agree. Where not, that is no divergence."""
        theirs, ours = original.context.qemu_build, boot.context.qemu_build
        first, fault = comparison.first_divergence, boot.replay and boot.replay.fault
        is_planted = fault and first and not first.precedes(fault) and not original.manifest.fault
        if comparison.verdict == "diverged" and theirs != ours and not is_planted:
            raise NoAnswer(
                f"This was recorded with QEMU {theirs}, and the replay with {ours} went another "
                "way. Only the same build is sure to repeat it: name one in RINGPRINT_QEMU."
            )
        return super().narrow(comparison, boot, original, progress)

    def export(self, boot: Boot, folder: Path) -> Export:
        if boot.context.command:
            raise BadInput(
                "A command has no QEMU command line of its own, since ringprint hands it its "
                "files while the machine runs. Use `ringprint record`."
            )
        setup = setup_of(boot)
        files = write_inputs(setup.inputs, folder)
        plain = ("-nodefaults", "-display", "none", "-no-reboot", "-accel", "tcg,thread=single")
        qemu = (find_qemu().path, *plain, *setup.options(), "-serial", "stdio")
        remark = "This boots them in QEMU's own order, which no seed decides, and checks nothing:"
        return Export(files, ("env", "-C", str(folder.absolute()), *qemu), (remark,))

    def check_offers(self, command: str) -> None:
        if command != "explore":
            super().check_offers(command)

    def tape(
        self, original: Recording, process: QemuProcess, deck: Deck | None, progress: Progress
    ) -> Tape:
        from ringprint.engines.interleaved.tape import play_interleaved

        qemu, follows = find_qemu(), Replay(original.chunks)
        context = self.replay_context(original.context, parallel=False, transport=None)
        boot = Boot.following(original, context, follows)
        check_pins(context, qemu, has_kernel="kernel" in boot.image)
        check_qemu(qemu)

        def start(own: QemuProcess) -> Player:
            return _player(own, boot, _read(follows, Lane.INPUT), progress)

        def play(player: Player, after_step: Callable[[], None]) -> Observed:
            def on_step(instructions: int) -> None:
                progress(f"{instructions // 10**6:,} million instructions")
                after_step()

            (limit,) = _LIMIT.unpack(_read(follows, Lane.SCHEDULE))
            with (
                scratch_folder() as folder,
                boot.writer(folder / "replay", "", original=original) as writer,
            ):
                player.replay(limit, None, writer.append, on_step)
                replayed = writer.finish()
                comparison = self.narrow(compare(original, replayed), boot, original, progress)
                return Observed(replayed.fingerprint, comparison)

        return play_interleaved(boot, start, play, process)

    def searcher(self, boot: Boot, terms: SearchTerms) -> Searcher:
        # They are slow to import.
        from ringprint.engines.interleaved.image_search.searcher import ImageSearcher
        from ringprint.engines.interleaved.search.searcher import CommandSearcher

        return CommandSearcher(boot, terms) if boot.context.command else ImageSearcher(boot, terms)

    def _first_instruction(
        self,
        boot: Boot,
        original: Recording,
        fault: PlantedFault,
        progress: Progress,
        *,
        spreads_at_once: bool,
    ) -> Instruction | None:
        numbers = range(fault.event, checkpoint_count(original))
        stops = [int(cpu_state(original, number, 0)["instructions"]) for number in numbers]
        entropy = _read(Replay(original.chunks), Lane.INPUT)

        def start_pair(*processes: QemuProcess) -> Pair:
            players = [_player(process, boot, entropy, progress) for process in processes]
            return InterleavedPair(players, stops[0], fault, original.kernel_symbols)

        return first_instruction(start_pair, stops, progress, spreads_at_once=spreads_at_once)


def _of_command(
    scenario: Scenario, command: Command, progress: Progress
) -> tuple[dict[ImagePart, bytes], dict[str, object]]:
    stdin = read_input(scenario, "stdin", scenario.folder / command.stdin) if command.stdin else b""
    archive = gather(command.argv, command.include, command.env, stdin, scenario.folder)
    kernel = command.kernel and read_file(scenario, "command.kernel", command.kernel)
    if kernel and not is_linux(kernel):
        raise BadInput(
            f"{scenario.path}: command.kernel: {command.kernel} is not Linux. Name a bzImage, "
            "such as /boot/vmlinuz-*."
        )
    check_qemu(find_qemu())  # before the time for a download is spent
    files: dict[ImagePart, bytes] = {
        "kernel": kernel or debian_kernel(progress),
        "initrd": launcher_initrd(),
        "command": archive,
    }
    if sum(map(len, files.values())) > MAX_ATTACHED_BYTES - (1 << 20):
        raise BadInput(
            f"{scenario.path}: compressed, the command's files and its kernel pass a recording's "
            f"limit of {MAX_ATTACHED_BYTES >> 20} MiB. Include less, or strip the executable."
        )
    parts = tuple(files)
    image = Image(
        route="interleaved", machine="pc", parts=parts, append=KERNEL_ARGUMENTS, until=None
    )
    argv = tuple(word.encode(errors="replace").decode() for word in command.argv)
    return files, {"image": image, "command": argv, "entropy": scenario.record.entropy}


def _of_image(scenario: Scenario, image: ImageFiles) -> dict[str, object]:
    if scenario.image and scenario.image.machine == "microvm":
        raise BadInput(
            f'{scenario.path}: image.machine: an unmodified image runs on "pc" or "q35".'
        )
    return image_settings(scenario, image, "interleaved")


def _player(process: QemuProcess, boot: Boot, entropy: bytes, progress: Progress) -> Player:
    try:
        return Player(process, boot, entropy, progress)
    except ValueError as error:  # which a scenario's own checks leave no room for
        raise BadEvidence(
            f"No run produced this recording: {error}. Get an undamaged copy."
        ) from None


def _read(follows: Replay, lane: Lane) -> bytes:
    return b"".join(follows.feed(0, lane))


def _check_started(recording: Recording) -> None:
    """A run in which the command never began says nothing of it, whatever is expected."""
    outcome = recording.summary.outcome
    if outcome.cause == "not_started":
        raise BadInput(f"{outcome.description[:1].upper()}{outcome.description[1:].rstrip('.')}.")
