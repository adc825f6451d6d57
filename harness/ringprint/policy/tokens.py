"""Signed capabilities: a grant's terms and its issuer's key, in a DSSE envelope."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

from ringprint.base import canonical
from ringprint.base.files import write_file
from ringprint.evidence.signing import Envelope, PrivateKey, public_hex, public_key_of
from ringprint.recording.context import Digest, Grant, Record, Terms

PAYLOAD_TYPE = "application/vnd.ringprint.capability+json"


class _Claim(Record):
    version: Literal[1]
    issuer: Digest  # an Ed25519 public key
    terms: Terms


def issue(terms: Terms, key: PrivateKey, path: Path, *, overwrite: bool = False) -> None:
    claim = _Claim(version=1, issuer=public_hex(key), terms=terms)
    envelope = Envelope.sign(PAYLOAD_TYPE, canonical.dumps(claim.model_dump(mode="json")), key)
    write_file(path, envelope.encode(), overwrite=overwrite)


def check_token(token: str, trusted_issuers: Collection[str]) -> Grant:
    """Raises ValueError for what is no token. One that does not hold is a grant that denies."""
    envelope = Envelope.decode(token.encode())
    if envelope.payload_type != PAYLOAD_TYPE:
        raise ValueError("it is an envelope for something else")
    body = canonical.loads(envelope.payload)
    canonical.check_version("token", body.get("version") if isinstance(body, dict) else None, 1)
    claim = canonical.understood(_Claim, body, "token", exactly=False)
    return Grant(
        terms=claim.terms,
        token=token,
        is_trusted=claim.issuer in trusted_issuers,
        is_authentic=envelope.is_signed_by(public_key_of(claim.issuer)),
    )
