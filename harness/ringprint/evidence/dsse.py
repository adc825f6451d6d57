"""DSSE envelopes with one Ed25519 signature, written and read only as canonical JSON."""

import base64
from dataclasses import dataclass
from typing import Self

from cryptography.exceptions import InvalidSignature

from ringprint import canonical
from ringprint.evidence.keys import PrivateKey, PublicKey, key_id


def pae(payload_type: str, payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding: the bytes that are signed."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


@dataclass(frozen=True)
class Envelope:
    payload_type: str
    payload: bytes
    key_id: str
    signature: bytes

    @classmethod
    def sign(cls, payload_type: str, payload: bytes, key: PrivateKey) -> Self:
        signature = key.sign(pae(payload_type, payload))
        return cls(payload_type, payload, key_id(key.public_key()), signature)

    def is_signed_by(self, key: PublicKey) -> bool:
        try:
            key.verify(self.signature, pae(self.payload_type, self.payload))
        except InvalidSignature:
            return False
        return self.key_id == key_id(key)

    def encode(self) -> bytes:
        signature = {"keyid": self.key_id, "sig": base64.b64encode(self.signature).decode()}
        payload = base64.b64encode(self.payload).decode()
        return canonical.dumps(
            {"payload": payload, "payloadType": self.payload_type, "signatures": [signature]}
        )

    @classmethod
    def decode(cls, data: bytes) -> Self:
        """Raises ValueError unless `encode` would give these very bytes. Checks no signature."""
        match canonical.loads(data):
            case {
                "payload": str(payload),
                "payloadType": str(kind),
                "signatures": [{"keyid": str(signer), "sig": str(signature)}],
            }:
                envelope = cls(kind, base64.b64decode(payload), signer, base64.b64decode(signature))
                if envelope.encode() == data:
                    return envelope
        raise ValueError("it is not a canonical DSSE envelope with one signature")
