"""Makes keys, receipts, proofs and capabilities, and decides recorded calls again."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ringprint import evidence
from ringprint.base.errors import BadInput
from ringprint.base.files import PathLike, write_file
from ringprint.base.progress import Progress, silent
from ringprint.engines import engine_of
from ringprint.evidence import KeyFiles, ProvenEvent, Receipt
from ringprint.evidence.signing import key_id
from ringprint.policy import recheck as rechecking
from ringprint.policy.resolve import terms_of
from ringprint.policy.tokens import issue
from ringprint.recording import Recording, load_recording
from ringprint.recording.context import Terms
from ringprint.recording.destinations import (
    check_file_destination,
    check_outside_recordings,
)
from ringprint.scenario.policy_tables import Grant
from ringprint.scenario.problems import validated


@dataclass(frozen=True)
class Token:
    path: Path
    key_id: str  # the issuer's
    terms: Terms


def keygen(name: PathLike) -> KeyFiles:
    """Writes an Ed25519 key pair: NAME.key to keep secret, and NAME.pub to hand out."""
    check_outside_recordings(Path(name).parent)
    return evidence.generate_keys(Path(name))


def sign(recording: Recording | PathLike, *, key: PathLike, progress: Progress = silent) -> Receipt:
    """Adds a receipt to the recording, signed with the private key in the file `key`."""
    private = evidence.load_private_key(Path(key))
    return evidence.sign(load_recording(recording, progress=progress), private)


def prove(
    recording: Recording | PathLike,
    output: PathLike,
    *,
    component: str,
    cpu: int,
    event: int,
    force: bool = False,
    progress: Progress = silent,
) -> ProvenEvent:
    """Writes evidence for the block that holds one event, and returns what that shows."""
    path = Path(output)
    check_file_destination(path, overwrite=force)
    opened = load_recording(recording, progress=progress)
    proof = evidence.prove(opened, component, cpu, event)
    proven = evidence.check_proof(proof)
    write_file(path, proof, overwrite=force)
    return proven


def grant(output: PathLike, *, key: PathLike, force: bool = False, **terms: object) -> Token:
    """Signs a capability. `terms` are the keys of a policy's grant, as in `syscall="write"`."""
    given = {name: value for name, value in terms.items() if value is not None}
    checked = terms_of(validated(Grant, given, "Wrong option"))
    path, private = Path(output), evidence.load_private_key(Path(key))
    check_not_the_key(path, Path(key), "token")
    check_file_destination(path, overwrite=force)
    issue(checked, private, path, overwrite=force)
    return Token(path, key_id(private.public_key()), checked)


def recheck(
    recording: Recording | PathLike, *, against: PathLike, keys: Iterable[PathLike] = ()
) -> rechecking.Recheck:
    """Finds the recorded calls that the policy in the file `against` would decide differently."""
    opened = load_recording(recording)
    engine_of(opened.context).check_offers("recheck")
    trusted = [evidence.load_public_key(Path(key)) for key in keys]
    return rechecking.recheck(opened, Path(against), trusted)


def check_not_the_key(output: Path, key: Path, what: str) -> None:
    if output.exists() and output.samefile(key):
        raise BadInput(f"{output} is the key itself. Choose another name for the {what}.")
