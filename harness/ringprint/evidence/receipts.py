"""Receipts: in-toto statements, signed by whoever recorded a run or replayed it."""

import hashlib
import os
import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from ringprint.base import canonical
from ringprint.base.errors import BadEvidence, BadInput, NoAnswer
from ringprint.base.files import LITTER, read_regular, write_file
from ringprint.evidence.signing import Envelope, PrivateKey, public_hex, public_key_of
from ringprint.recording import Recording
from ringprint.recording.context import Digest, Record, Unforgeable
from ringprint.recording.manifest import MANIFEST, RECEIPTS

PAYLOAD_TYPE = "application/vnd.in-toto+json"
MAX_RECEIPT_BYTES = 16 << 10
MAX_RECEIPTS = 1000


class Sha256(Record):
    sha256: Digest


class Subject(Record):
    name: str
    digest: Sha256


class Reproduction(Record):
    fingerprint: Digest  # of the replay
    qemu: str = Field(max_length=200)
    parallel: bool


class Predicate(Record):
    role: Literal["recorder", "replayer"]
    hash: Unforgeable
    fingerprint: Digest
    time: str = Field(pattern=r"^[0-9]{4}(-[0-9]{2}){2}T[0-9]{2}(:[0-9]{2}){2}Z$")
    nonce: str = Field(pattern="^[0-9a-f]{32}$")
    signer: Digest  # the public key: it lets anyone see damage, and authenticates nothing
    replay: Reproduction | None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        reproduced = self.replay.fingerprint if self.replay else None
        if reproduced != (self.fingerprint if self.role == "replayer" else None):
            raise ValueError("only a replayer's receipt has a replay, and that replay matches")
        return self


class Statement(Record):
    type: Literal["https://in-toto.io/Statement/v1"] = Field(alias="_type")
    subject: tuple[Subject, ...] = Field(min_length=2, max_length=6)  # the manifest, what boots
    predicate_type: Literal["urn:ringprint:receipt:1"] = Field(alias="predicateType")
    predicate: Predicate


@dataclass(frozen=True)
class Receipt:
    """One that is whole. Whether its signer is to be trusted is for `envelope.is_signed_by`."""

    path: Path
    envelope: Envelope
    statement: Statement

    @property
    def binding(self) -> tuple[object, ...]:
        """What it is about. Receipts for one recording agree in this."""
        claim = self.statement.predicate
        return self.statement.subject, claim.hash, claim.fingerprint

    @classmethod
    def decode(cls, path: Path, data: bytes) -> Self:
        """Raises ValueError if it is damaged, and BadInput if it is a later release's."""
        envelope = Envelope.decode(data)
        if envelope.payload_type != PAYLOAD_TYPE:
            raise ValueError("it holds no in-toto statement")
        # Every version keeps these two keys, so that damage is never taken for a later version.
        match body := canonical.loads_exactly(envelope.payload):
            case {"predicateType": str(kind), "predicate": {"signer": str(signer)}}:
                if not envelope.is_signed_by(public_key_of(signer)):
                    raise ValueError("its signature does not fit its contents")
                if found := re.fullmatch("urn:ringprint:receipt:([0-9]{1,9})", kind):
                    canonical.check_version("receipt", int(found[1]), 1)
                    return cls(path, envelope, canonical.understood(Statement, body, "receipt"))
        raise ValueError("it is no statement of ringprint's")


def binding_of(recording: Recording) -> tuple[object, ...]:
    return _subjects(recording), recording.context.hash, recording.fingerprint


def read_receipt(path: Path, *, follow_links: bool = False) -> Receipt:
    try:
        return Receipt.decode(
            path, read_regular(path, MAX_RECEIPT_BYTES, follow_links=follow_links)
        )
    except PermissionError:
        raise NoAnswer(f"{path} cannot be read. Check its permissions.") from None
    except (OSError, ValueError) as error:
        why = error.strerror if isinstance(error, OSError) else canonical.reason(error)
        raise BadEvidence(f"The receipt {path} is damaged or was edited: {why}.") from None


def read_receipts(folder: Path) -> list[Receipt]:
    """Every file of a folder, which need not exist."""
    if not folder.is_dir():
        return []
    with os.scandir(folder) as found:
        names = sorted(each.name for each in islice(found, MAX_RECEIPTS + 1))
    if len(names) > MAX_RECEIPTS:
        raise BadEvidence(f"{folder} holds more than {MAX_RECEIPTS} receipts.")
    own = (name for name in names if name not in LITTER and not name.endswith(".partial"))
    return [read_receipt(folder / name) for name in own]


def sign(recording: Recording, key: PrivateKey) -> Receipt:
    """Adds a receipt that vouches for the recording's bytes."""
    if recording.manifest.fault is not None:
        raise BadInput("A perturbed replay is never signed. Sign the recording that it followed.")
    return _add(recording, key, None)


def check_replay_signable(recording: Recording, *, perturbed: bool) -> None:
    """Raises what `sign_replay` would, before the time for a replay is spent."""
    _check_hash(recording)
    if perturbed:
        raise BadInput("A perturbed replay is never signed. Leave out --perturb or --sign.")


def sign_replay(
    recording: Recording,
    replay: Recording,
    key: PrivateKey,
    *,
    parallel: bool,
) -> Receipt:
    """Adds a receipt to `recording`, saying that `replay`, which the caller ran, reproduced it.

    The caller has asked the engine whether the guest could have cheated.
    """
    check_replay_signable(recording, perturbed=replay.manifest.fault is not None)
    followed = replay.manifest.replay_of == recording.fingerprint
    if not followed or replay.stalled or replay.fingerprint != recording.fingerprint:
        raise BadEvidence(f"No replay reproduced {recording.path}, so there is nothing to sign.")
    qemu = replay.context.qemu[:200]
    reproduction = Reproduction(fingerprint=replay.fingerprint, qemu=qemu, parallel=parallel)
    return _add(recording, key, reproduction)


def _check_hash(recording: Recording) -> None:
    if recording.context.hash == "fnv1a256":
        raise BadInput(
            "An FNV fingerprint is never signed, since anyone can make other events that give "
            "it. Record with --hash blake3 or --hash sha256."
        )


def _subjects(recording: Recording) -> tuple[Subject, ...]:
    files = {MANIFEST: recording.manifest_bytes, **recording.binaries}
    return tuple(
        Subject(name=name, digest=Sha256(sha256=hashlib.sha256(data).hexdigest()))
        for name, data in files.items()
    )


def _add(recording: Recording, key: PrivateKey, replay: Reproduction | None) -> Receipt:
    _check_hash(recording)
    role, nonce = "replayer" if replay else "recorder", secrets.token_hex(16)
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [subject.model_dump() for subject in _subjects(recording)],
        "predicateType": "urn:ringprint:receipt:1",
        "predicate": {
            "role": role,
            "hash": recording.context.hash,
            "fingerprint": recording.fingerprint,
            "time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "nonce": nonce,
            "signer": public_hex(key),
            "replay": replay.model_dump() if replay else None,
        },
    }
    envelope = Envelope.sign(PAYLOAD_TYPE, canonical.dumps(statement), key)
    path = recording.path / RECEIPTS / f"{role}-{envelope.key_id[:16]}-{nonce[:8]}.json"
    receipt = Receipt.decode(path, envelope.encode())
    write_file(path, envelope.encode())
    return receipt
