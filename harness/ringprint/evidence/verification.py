"""`verify`: three separate questions about a recording, a proof, receipts or an answer."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ringprint.base.errors import BadEvidence, BadInput
from ringprint.base.files import cannot_read, open_regular
from ringprint.evidence import blind
from ringprint.evidence.proofs import MAX_PROOF_BYTES, ProvenEvent, check_proof
from ringprint.evidence.receipts import Receipt, binding_of, read_receipt, read_receipts
from ringprint.evidence.signing import PublicKey, key_id, public_key_of
from ringprint.recording import Recording, open_recording
from ringprint.recording.manifest import RECEIPTS
from ringprint.recording.reader import OnCount, looks_like_recording

Kind = Literal["recording", "proof", "receipts", "answer"]
Result = Literal["passed", "failed", "not_checked"]
CHECKS = ("integrity", "signature", "fingerprint")
# Several for each, so that a damaged file is still known for what it was.
_PROOF_MARKS = (b'{"block":', b'"component_path":', b'"ringprint-proof"')
_RECEIPT_MARKS = (b'{"payload":', b'"payloadType":', b'"signatures":')


@dataclass(frozen=True)
class Parties:
    """Who took part in a blind replay, by the IDs of their keys, and with which kit."""

    owner: str
    replayer: str
    kit_digest: str


@dataclass
class Verification:
    kind: Kind
    checks: dict[str, Result] = field(default_factory=lambda: dict.fromkeys(CHECKS, "not_checked"))
    problems: list[str] = field(default_factory=list)  # one for each check that failed
    warnings: list[str] = field(default_factory=list)  # why it shows less than it seems to
    fingerprint: str | None = None
    hash: str | None = None
    recording: Recording | None = None
    event: ProvenEvent | None = None
    receipts: list[Receipt] = field(default_factory=list)  # only those signed by the given keys
    parties: Parties | None = None  # of an answer that is whole

    @property
    def holds(self) -> bool:
        return not self.problems

    @contextmanager
    def checking(self, name: str) -> Iterator[None]:
        try:
            yield
            self.checks[name] = "passed"
        except BadEvidence as error:
            self.checks[name] = "failed"
            self.problems.append(str(error))


def verify(
    path: Path,
    keys: Sequence[PublicKey] = (),
    expect: str | None = None,
    progress: OnCount | None = None,
    claim: Path | None = None,
) -> Verification:
    """Each of `keys` must have signed. Evidence that does not hold is reported, not raised."""
    if expect is not None and not re.fullmatch("[0-9a-fA-F]{64}", expect):
        raise BadInput(f"{expect!r} is not a fingerprint. Give all 64 hexadecimal digits.")
    result = Verification("answer" if claim else _kind(path))
    if claim:
        _verify_answer(result, path, claim, keys)
    elif result.kind == "recording":
        _verify_recording(result, path, keys, progress)
    elif result.kind == "proof":
        _verify_proof(result, path, keys)
    else:
        _verify_receipts(result, path, keys)
    if result.hash == "fnv1a256":
        result.warnings.append(
            "FNV shows accidents only: anyone can make events that give a chosen fingerprint."
        )
    if expect is not None and result.fingerprint is not None:
        with result.checking("fingerprint"):
            if result.fingerprint != expect.lower():
                raise BadEvidence(
                    f"The fingerprint is {result.fingerprint}, and {expect.lower()} was expected."
                )
    return result


def authenticate(recording: Recording, keys: Sequence[PublicKey]) -> list[Receipt]:
    """The recording's receipts by these keys. Raises BadEvidence unless each key has one."""
    receipts = read_receipts(recording.path / RECEIPTS)
    binding = binding_of(recording)
    for receipt in receipts:
        if receipt.binding != binding:
            raise BadEvidence(
                f"The receipt {receipt.path} is for other bytes: the recording was edited after "
                "it was signed, or the receipt belongs to another."
            )
    return _signed_by(keys, receipts, recording.path)


def _kind(path: Path) -> Kind:
    if path.is_file():
        start = _beginning(path)
        if any(kind.encode() in start for kind in (blind.CLAIM_TYPE, blind.ANSWER_TYPE)):
            raise BadInput(
                f"{path} is one half of a blind replay, and shows nothing without the other. "
                "Use: ringprint verify ANSWER --claim CLAIM"
            )
        if any(mark in start for mark in _PROOF_MARKS):
            return "proof"
        if any(mark in start for mark in _RECEIPT_MARKS):
            return "receipts"
        raise BadInput(
            f"{path} is not a recording, a proof or a receipt. "
            "Name what `ringprint record`, `prove` or `sign` wrote."
        )
    if path.is_dir() and not looks_like_recording(path):
        first = min(path.glob("*.json"), default=None)
        if first and first.is_file() and _beginning(first).startswith(_RECEIPT_MARKS[0]):
            return "receipts"
    return "recording"


def _beginning(path: Path) -> bytes:
    try:
        with open_regular(path, follow_links=True) as file:
            return file.read(MAX_PROOF_BYTES + 1)
    except OSError as error:
        raise cannot_read(str(path), error) from None
    except ValueError as error:
        raise BadInput(f"Cannot read {path}: {error}. Save the evidence in a file.") from None


def _verify_recording(
    result: Verification, path: Path, keys: Sequence[PublicKey], progress: OnCount | None
) -> None:
    with result.checking("integrity"):
        result.recording = open_recording(path, progress)
    if recording := result.recording:
        result.fingerprint, result.hash = recording.fingerprint, recording.context.hash
        if keys:
            with result.checking("signature"):
                result.receipts = authenticate(recording, keys)


def _verify_proof(result: Verification, path: Path, keys: Sequence[PublicKey]) -> None:
    with result.checking("integrity"):
        data = _beginning(path)
        if len(data) > MAX_PROOF_BYTES:
            raise BadEvidence(f"{path} is longer than any proof.")
        result.event = check_proof(data)
        result.fingerprint, result.hash = result.event.fingerprint, result.event.hash
    if keys and result.event:
        with result.checking("signature"):
            raise BadEvidence(
                "A proof carries no signature. Verify a receipt with --key, "
                "and then the proof with --expect and that receipt's fingerprint."
            )


def _verify_receipts(result: Verification, path: Path, keys: Sequence[PublicKey]) -> None:
    if not keys:
        raise BadInput("A receipt shows nothing without its signer's public key. Add --key.")
    with result.checking("signature"):
        receipts = read_receipts(path) if path.is_dir() else [read_receipt(path, follow_links=True)]
        if len({receipt.binding for receipt in receipts}) > 1:
            raise BadEvidence(f"The receipts in {path} are not all for the same recording.")
        result.receipts = _signed_by(keys, receipts, path)
        claim = result.receipts[0].statement.predicate
        result.fingerprint, result.hash = claim.fingerprint, claim.hash


def _verify_answer(
    result: Verification, path: Path, claim_path: Path, keys: Sequence[PublicKey]
) -> None:
    if path.is_dir() or blind.CLAIM_TYPE.encode() in _beginning(path):
        raise BadInput(f"{path} is not an answer. Name the file that `replay KIT --sign` wrote.")
    is_answer = claim_path.is_file() and blind.ANSWER_TYPE.encode() in _beginning(claim_path)
    if is_answer or claim_path.is_dir():
        raise BadInput(f"{claim_path} is not a claim. Name the claim.json that `challenge` wrote.")
    with result.checking("integrity"):
        claim, answer = blind.read_claim(claim_path), blind.read_answer(path)
        blind.check_answer(answer, claim)
        result.fingerprint, result.hash = claim.fingerprint, claim.hash
        owner, replayer = (key_id(public_key_of(key)) for key in (claim.owner, answer.replayer))
        result.parties = Parties(owner, replayer, claim.kit)
        if owner == replayer:
            result.warnings.append(
                "One key signed both the claim and the answer, which takes no replay."
            )
        elif owner not in map(key_id, keys):
            result.warnings.append(
                "No --key is the owner's. Anyone can claim any fingerprint, and answer that claim "
                "without running anything."
            )
    if keys and (parties := result.parties):
        with result.checking("signature"):
            for signer in map(key_id, keys):
                if signer not in (parties.owner, parties.replayer):
                    raise BadEvidence(
                        f"The key {signer[:16]} signed neither the claim nor the answer."
                    )


def _signed_by(keys: Sequence[PublicKey], receipts: list[Receipt], path: Path) -> list[Receipt]:
    for key in keys:
        if not any(receipt.envelope.is_signed_by(key) for receipt in receipts):
            state = "no receipt" if receipts else "no receipt at all, so none"
            raise BadEvidence(
                f"{path} has {state} signed by the key {key_id(key)[:16]}. "
                "Check --key, or ask its owner to sign."
            )
    return [each for each in receipts if any(map(each.envelope.is_signed_by, keys))]
