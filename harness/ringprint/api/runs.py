"""Records a scenario, replays a recording, or writes out what would boot."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ringprint.base.errors import BadInput
from ringprint.base.files import PathLike, make_folder
from ringprint.base.progress import Progress, silent
from ringprint.base.scratch import scratch_folder
from ringprint.engines import Boot, Export, engine_of, prepare, runs
from ringprint.engines.pinned import pin_note, record_as_pinned
from ringprint.engines.runs import Execution, Replayed
from ringprint.recording import Recording, check_destination, load_recording
from ringprint.recording.context import IMAGE_PARTS, PlantedFault, Transport
from ringprint.recording.destinations import check_outside_recordings
from ringprint.scenario import Scenario, parse_perturbation, resolve
from ringprint.scenario.model import Record
from ringprint.scenario.perturbation import Perturbation
from ringprint.scenario.problems import validated

if TYPE_CHECKING:
    from ringprint.evidence import Receipt

_EXPORTED = ("kernel.elf", "program.elf", "launch", "settings", "config", "policy", "log")


def record(
    scenario: Scenario | PathLike,
    output: PathLike,
    *,
    force: bool = False,
    progress: Progress = silent,
    **options: object,
) -> Execution:
    """Writes a recording to the folder `output`, however the program ends.

    `options` replace keys of [program], [machine] and [record], as in `cpus=2`.
    """
    return make_recording(resolve(scenario, options), Path(output), force, progress)[1]


def make_recording(
    scenario: Scenario, output: Path, force: bool, progress: Progress
) -> tuple[Recording, Execution]:
    check_destination(output, overwrite=force)  # before the work of building
    progress(f"building {scenario.name}")
    run = record_as_pinned(scenario, output, overwrite=force, progress=progress)
    return run.recording, Execution.of(*run, pin_note(scenario, run.recording.context))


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
    if isinstance(perturb, str):
        perturb = parse_perturbation(perturb)
    chosen, own = transport_named(transport), own_image(image, sign)
    original = load_recording(recording, progress=progress)
    fault = _fault(original, perturb)
    signer = None if sign is None else _signer(original, Path(sign), own, fault, parallel)
    with ExitStack() as stack:
        path = stack.enter_context(scratch_folder()) / "replay" if output is None else Path(output)
        replayed = runs.replay(
            original,
            path,
            fault=fault,
            parallel=parallel,
            transport=chosen,
            overwrite=force,
            progress=progress,
            on_match=signer,
        )
    if output is None:
        return replace(replayed, execution=replace(replayed.execution, path=None))
    return replayed


def build_images(
    scenario: Scenario | PathLike,
    output: PathLike,
    *,
    force: bool = False,
    progress: Progress = silent,
    **options: object,
) -> Export:
    """Writes the kernel, the program and their boot files into the folder `output`."""
    resolved, folder = resolve(scenario, options), Path(output)
    if os.path.lexists(folder / "manifest.json"):
        raise BadInput(f"{folder} is a recording. Choose another folder.")
    check_outside_recordings(folder)
    present = [name for name in (*_EXPORTED, *IMAGE_PARTS) if os.path.lexists(folder / name)]
    if present and not force:
        raise BadInput(
            f"{folder / present[0]} already exists. Choose another folder, or use --force."
        )
    progress(f"building {resolved.name}")
    boot = prepare(resolved, progress)
    make_folder(folder)
    return engine_of(boot.context).export(boot, folder)


def _fault(recording: Recording, perturbation: Perturbation | None) -> PlantedFault | None:
    earlier = recording.manifest.fault
    if perturbation is None:
        return earlier
    if earlier is not None:
        raise BadInput(
            f"{recording.path} is a replay with the perturbation {earlier.kind}, "
            "and a replay takes only one. Perturb the original recording."
        )
    return engine_of(recording.context).place_fault(recording, perturbation)


def transport_named(name: str | None) -> Transport | None:
    if name is None:
        return None
    return validated(Record, {"transport": name}, "Wrong option").transport


def own_image(image: Scenario | PathLike | None, sign: PathLike | None) -> Boot | None:
    """The replayer's own copy of an image, which is the only one that may be signed for."""
    if image is None:
        return None
    if sign is None:
        raise BadInput("--image only says which image may be signed for. Add --sign, or drop it.")
    scenario = resolve(image, {})
    if scenario.image is None:
        raise BadInput(f"{scenario.path} has no [image]. To sign for a program, leave out --image.")
    return prepare(scenario)


def _signer(
    original: Recording,
    key_file: Path,
    own: Boot | None,
    fault: PlantedFault | None,
    parallel: bool,
) -> "Callable[[Recording], Receipt]":
    """Refuses now, before the time for a replay is spent."""
    from ringprint import evidence  # cryptography is slow to import

    key = evidence.load_private_key(key_file)
    evidence.check_replay_signable(original, perturbed=fault is not None)
    engine_of(original.context).check_trust(original, own)
    return lambda replayed: evidence.sign_replay(original, replayed, key, parallel=parallel)
