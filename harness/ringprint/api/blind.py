"""The two sides of a blind replay: the owner's challenge, and the replayer's answer."""

import os
import secrets
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ringprint.api.evidence import check_not_the_key
from ringprint.api.runs import own_image, transport_named
from ringprint.base.errors import BadInput
from ringprint.base.files import (
    PathLike,
    cannot_write,
    write_file,
)
from ringprint.base.progress import Progress, silent
from ringprint.base.scratch import removed_afterwards, scratch_folder
from ringprint.engines import engine_of, runs
from ringprint.engines.runs import Execution
from ringprint.evidence import blind, check_replay_signable, load_private_key
from ringprint.evidence.signing import public_hex
from ringprint.recording import Recording, load_recording
from ringprint.recording.destinations import (
    check_file_destination,
    check_outside_recordings,
)
from ringprint.recording.kit import open_kit, write_kit
from ringprint.recording.reader import looks_like_kit
from ringprint.scenario import Scenario

_KIT, _CLAIM = "kit", "claim.json"


@dataclass(frozen=True)
class Challenged:
    kit: Path  # for the replayer
    claim: Path  # for everyone
    fingerprint: str
    kit_digest: str


@dataclass(frozen=True)
class Answered:
    verdict: Literal["match", "diverged"]
    execution: Execution  # the replay's own
    kit_digest: str
    path: Path | None  # of the answer, if one was written


def challenge(
    recording: Recording | PathLike, output: PathLike, *, key: PathLike, progress: Progress = silent
) -> Challenged:
    """Writes a kit and a signed claim into the new folder `output`.

    It never replaces one: a claim cannot be made again, and answers to it may be on their way.
    """
    folder, owner = Path(output), load_private_key(Path(key))
    if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise BadInput(f"{folder} already exists. Choose a new folder for each challenge.")
    check_outside_recordings(folder)
    opened = load_recording(recording, progress=progress)
    if opened.manifest.fault or opened.stalled:
        raise BadInput(
            f"{opened.path} is a replay that was perturbed or stalled, which no kit reproduces. "
            "Name the recording that it followed."
        )
    check_replay_signable(opened, perturbed=False)
    hidden = folder / f".{secrets.token_hex(4)}.partial"
    try:
        with removed_afterwards(hidden):
            kit = write_kit(opened, blind.draw_challenge(opened, owner), hidden)
            hidden.rename(folder / _KIT)
    except OSError as error:
        raise cannot_write(f"a kit in {folder}", error) from None
    write_file(folder / _CLAIM, blind.signed_claim(blind.claim_about(kit, opened), owner))
    return Challenged(folder / _KIT, folder / _CLAIM, opened.fingerprint, kit.digest)


def replay_kit(
    kit: PathLike,
    output: PathLike | None = None,
    *,
    sign: PathLike | None = None,
    parallel: bool = False,
    transport: str | None = None,
    force: bool = False,
    image: Scenario | PathLike | None = None,
    progress: Progress = silent,
) -> Answered:
    """If the replay matches, writes an answer to `output`, signed with the key in `sign`."""
    if (output is None) != (sign is None):
        raise BadInput("An answer takes both --sign PRIVATE and -o ANSWER. Give both, or neither.")
    if not looks_like_kit(Path(kit)):
        raise BadInput(
            f"{kit} is not a kit. Name DIR/kit, which `ringprint challenge -o DIR` wrote."
        )
    chosen, own = transport_named(transport), own_image(image, sign)
    opened, path = open_kit(Path(kit)), None if output is None else Path(output)
    replayer = None if sign is None else load_private_key(Path(sign))
    if path and sign is not None:  # refused now, before the time for a replay is spent
        if path.resolve().is_relative_to(opened.path.resolve()):
            raise BadInput(f"{path} is inside the kit, which must not change. Put it elsewhere.")
        check_not_the_key(path, Path(sign), "answer")
        check_file_destination(path, overwrite=force)
        engine_of(opened.context).check_trust(opened, own)
    challenged = opened.manifest.challenge
    with scratch_folder() as scratch:
        run = runs.replay_blind(
            opened, scratch / "replay", parallel=parallel, transport=chosen, progress=progress
        )
        execution = replace(Execution.of(*run), path=None)
        derived = blind.execution_key(run.recording, challenged.nonce)
    if run.recording.stalled or public_hex(derived) != challenged.execution_key:
        return Answered("diverged", execution, opened.digest, None)
    if path and replayer:
        answer = blind.signed_answer(blind.claim_about(opened, run.recording), derived, replayer)
        write_file(path, answer, overwrite=force)
    return Answered("match", execution, opened.digest, path)
