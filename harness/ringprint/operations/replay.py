"""Runs a recording's program again on its schedule and inputs, and compares the two runs."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ringprint.base.errors import BadInput
from ringprint.base.files import PathLike
from ringprint.base.progress import Progress, silent
from ringprint.base.scratch import scratch_folder
from ringprint.compare import Comparison, Divergence, compare
from ringprint.compare.excerpt import Excerpt, excerpt
from ringprint.engines.rings import faults as perturbations
from ringprint.engines.rings.boot import Boot, Replay
from ringprint.engines.whole_machine import faults as aiming
from ringprint.operations.execution import Execution, execute, writer_for
from ringprint.operations.reading import load_recording
from ringprint.qemu.find import find_qemu
from ringprint.recording import Recording
from ringprint.recording.context import Aim, Context
from ringprint.scenario import Scenario, load_scenario, parse_perturbation
from ringprint.scenario.model import Record
from ringprint.scenario.perturbation import Perturbation
from ringprint.scenario.problems import validated

if TYPE_CHECKING:
    from ringprint.evidence import Receipt
    from ringprint.evidence.receipts import OwnImage


@dataclass(frozen=True)
class Replayed:
    execution: Execution  # the replay's own
    comparison: Comparison
    aim: Aim | None  # where the perturbation struck
    excerpt: Excerpt | None  # the first divergence in words
    receipt: "Receipt | None" = None  # the replayer's

    @property
    def verdict(self) -> str:
        return self.comparison.verdict

    @property
    def differs(self) -> tuple[str, ...]:
        return self.comparison.differs

    @property
    def first_divergence(self) -> Divergence | None:
        return self.comparison.first_divergence

    @property
    def advice(self) -> str | None:
        route = self.execution.context.route
        if self.verdict == "diverged" and not self.aim and route == "embedded":
            return (
                "The kernel probably touches shared state without that state's stripe, or acts on "
                "something that did not pass through rp_input or rp_signal."
            )
        if self.verdict == "diverged" and not self.aim and self.execution.context.order == "sync":
            return (
                "This was recorded with order sync, under which a data race makes a replay "
                'diverge. To replay races exactly, record with --order memory (order = "memory").'
            )
        return None


def replay(
    recording: Recording | PathLike,
    output: PathLike | None = None,
    *,
    perturb: Perturbation | str | None = None,
    parallel: bool = False,
    transport: str | None = None,
    force: bool = False,
    sign: PathLike | None = None,
    image: Scenario | PathLike | None = None,
    progress: Progress = silent,
) -> Replayed:
    """With `output`, keeps the replay as a recording, which can be replayed in its turn.

    With `sign`, a private key's file, a replay that matches adds a receipt to `recording`. To
    sign for a kernel that embeds the recorder takes `image`: a scenario of the replayer's own
    that gives the same one.
    """
    if image is not None and sign is None:
        raise BadInput("--image only says which image may be signed for. Add --sign, or drop it.")
    if isinstance(perturb, str):
        perturb = parse_perturbation(perturb)
    if transport is not None:
        transport = validated(Record, {"transport": transport}, "Wrong option").transport
    original = load_recording(recording, progress=progress)
    aim = _aim(original, perturb)
    receipt, trusted = None, None if image is None else _own_image(image)
    if sign is not None:
        from ringprint import evidence

        key = evidence.load_private_key(Path(sign))
        evidence.check_replay_signable(original, perturbed=aim is not None, trusted=trusted)
    context = _context(original.context, parallel, transport)
    follows = Replay(original.chunks, parallel, aim)
    boot = Boot(original.kernel, original.program, context, replay=follows, image=original.image)
    with ExitStack() as stack:
        path = stack.enter_context(scratch_folder()) / "replay" if output is None else Path(output)
        kept = original.sources, original.scenario
        writer = writer_for(boot, path, *kept, overwrite=force, original=original)
        result, guest_seconds = execute(boot, writer, progress)
        comparison = compare(original, result)
        if context.route == "unmodified":
            from ringprint.engines.qemu_log.engine import with_instruction

            comparison = with_instruction(comparison, boot, original, progress)
        if sign is not None and comparison.verdict == "match":
            receipt = evidence.sign_replay(
                original, result, key, parallel=parallel, trusted=trusted
            )
        execution = Execution.of(result, guest_seconds)
    execution = replace(execution, path=None if output is None else path)
    words = excerpt(original, comparison.first_divergence)
    return Replayed(execution, comparison, aim, words, receipt)


def _context(recorded: Context, parallel: bool, transport: str | None) -> Context:
    if recorded.route != "unmodified":
        changes = {"transport": transport or recorded.transport, "qemu": find_qemu().version}
        return recorded.model_copy(update=changes)
    if parallel or transport:
        option = "--parallel" if parallel else "--transport"
        raise BadInput(f"An unmodified image has one vCPU and no rings. Leave out {option}.")
    return recorded  # with QEMU's version, which is pinned


def _own_image(named: Scenario | PathLike) -> "OwnImage":
    from ringprint.operations.prepare_image import load_image

    scenario = named if isinstance(named, Scenario) else load_scenario(named)
    if scenario.image is None:
        raise BadInput(f"{scenario.path} has no [image]. A program is signed for without --image.")
    loaded = load_image(scenario, scenario.image)
    return loaded.image, loaded.files


def _aim(recording: Recording, perturbation: Perturbation | None) -> Aim | None:
    if perturbation is None:
        return recording.manifest.aim
    if recording.manifest.aim is not None:
        raise BadInput(
            f"{recording.path} is a replay with the perturbation {recording.manifest.aim.kind}, "
            "and a replay takes only one. Perturb the original recording."
        )
    if recording.context.route == "unmodified":
        return aiming.aim(recording, perturbation)
    return perturbations.aim(recording, perturbation)
