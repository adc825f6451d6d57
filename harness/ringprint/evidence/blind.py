"""The claim and the answer of a blind replay, as docs/reference/evidence.md defines them."""

import hashlib
import secrets
import struct
from pathlib import Path
from typing import Literal

from blake3 import blake3
from pydantic import Field

from ringprint.base import canonical
from ringprint.base.errors import BadEvidence
from ringprint.base.files import cannot_read, read_regular
from ringprint.evidence.signing import Envelope, PrivateKey, key_id, public_hex, public_key_of
from ringprint.recording import Recording
from ringprint.recording.context import Digest, Record, Unforgeable
from ringprint.recording.kit import Challenge, Kit
from ringprint.recording.layout import COMPONENTS

CLAIM_TYPE = "application/vnd.ringprint.claim+json"
ANSWER_TYPE = "application/vnd.ringprint.answer+json"
KNOWLEDGE_TYPE = "application/vnd.ringprint.knowledge+json"
_DOMAIN = b"ringprint execution key 1"
_STREAM_LABEL = struct.Struct("<HHQ")  # lane, CPU and size: no two runs give the same bytes
_MAX_BYTES = 16 << 10


class Claim(Challenge):
    version: Literal[1]
    hash: Unforgeable
    fingerprint: Digest
    kit: Digest

    @property
    def digest(self) -> str:
        return hashlib.sha256(_encoded(self)).hexdigest()


class Knowledge(Record):
    """What the execution's key signs. It names the replayer, so no other can pass it on."""

    version: Literal[1]
    claim: Digest
    replayer: Digest  # an Ed25519 public key


class Answer(Knowledge):
    proof: str = Field(pattern="^[0-9a-f]{128}$")  # the execution key's signature


def execution_key(run: Recording, nonce: str) -> PrivateKey:
    """It takes every byte of every component, so no digest of them gives it."""
    secret = blake3(_DOMAIN, key=bytes.fromhex(nonce))
    for lane in COMPONENTS:
        for cpu, lanes in enumerate(run.streams):
            size = lanes[lane].entries * lanes[lane].type.itemsize
            secret.update(_STREAM_LABEL.pack(lane, cpu, size))
            for chunk in run.chunks(cpu, lane):
                secret.update(chunk)
    return PrivateKey.from_private_bytes(secret.digest())


def draw_challenge(recording: Recording, owner: PrivateKey) -> Challenge:
    nonce = secrets.token_hex(32)
    derived = execution_key(recording, nonce)
    return Challenge(owner=public_hex(owner), nonce=nonce, execution_key=public_hex(derived))


def claim_about(kit: Kit, run: Recording) -> Claim:
    """The owner and the replayer each work it out, from the kit and a run of their own."""
    return Claim(
        version=1,
        hash=run.context.hash,
        fingerprint=run.fingerprint,
        kit=kit.digest,
        **kit.manifest.challenge.model_dump(),
    )


def signed_claim(claim: Claim, owner: PrivateKey) -> bytes:
    return Envelope.sign(CLAIM_TYPE, _encoded(claim), owner).encode()


def signed_answer(claim: Claim, derived: PrivateKey, replayer: PrivateKey) -> bytes:
    known = Knowledge(version=1, claim=claim.digest, replayer=public_hex(replayer))
    proof = Envelope.sign(KNOWLEDGE_TYPE, _encoded(known), derived).signature
    answer = Answer(proof=proof.hex(), **known.model_dump())
    return Envelope.sign(ANSWER_TYPE, _encoded(answer), replayer).encode()


def read_claim(path: Path) -> Claim:
    return _read(path, Claim, CLAIM_TYPE, "owner")


def read_answer(path: Path) -> Answer:
    return _read(path, Answer, ANSWER_TYPE, "replayer")


def check_answer(answer: Answer, claim: Claim) -> None:
    if answer.claim != claim.digest:
        raise BadEvidence(
            "The answer is to another claim, or its replay gave another fingerprint than this "
            "claim states."
        )
    known = Knowledge(version=1, claim=answer.claim, replayer=answer.replayer)
    key = public_key_of(claim.execution_key)
    proof = Envelope(KNOWLEDGE_TYPE, _encoded(known), key_id(key), bytes.fromhex(answer.proof))
    if not proof.is_signed_by(key):
        raise BadEvidence(
            "The answer does not prove that its signer knew the execution: it comes from no "
            "replay that matched, or was made for another replayer."
        )


def _encoded(record: Record) -> bytes:
    return canonical.dumps(record.model_dump(mode="json"))


def _read(
    path: Path, model: type[canonical.Model], payload_type: str, role: str
) -> canonical.Model:
    """Checks the signature, by the key that the payload gives under `role`."""
    what = model.__name__.lower()
    try:
        envelope = Envelope.decode(read_regular(path, _MAX_BYTES, follow_links=True))
        body = canonical.loads_exactly(envelope.payload)
        if envelope.payload_type != payload_type or not isinstance(body, dict):
            raise ValueError(f"it holds no {what}")
        if not envelope.is_signed_by(public_key_of(str(body.get(role)))):
            raise ValueError("its signature does not fit its contents")
        canonical.check_version(what, body.get("version"), 1)
        return canonical.understood(model, body, what)
    except OSError as error:
        raise cannot_read(f"the {what} {path}", error) from None
    except ValueError as error:
        why = canonical.reason(error)
        raise BadEvidence(f"The {what} {path} is damaged or was edited: {why}.") from None
