"""Keys, receipts and proofs, and the checks of them that docs/reference/evidence.md describes."""

from ringprint.evidence.proofs import ProvenEvent, check_proof, prove
from ringprint.evidence.receipts import Receipt, check_replay_signable, sign, sign_replay
from ringprint.evidence.signing import KeyFiles, generate_keys, load_private_key, load_public_key
from ringprint.evidence.verification import Verification, authenticate, verify

__all__ = [
    "KeyFiles",
    "ProvenEvent",
    "Receipt",
    "Verification",
    "authenticate",
    "check_proof",
    "check_replay_signable",
    "generate_keys",
    "load_private_key",
    "load_public_key",
    "prove",
    "sign",
    "sign_replay",
    "verify",
]
