"""Ed25519 keys, in the PEM files that openssl reads and writes, and DSSE envelopes."""

import base64
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from ringprint.base import canonical
from ringprint.base.errors import BadInput
from ringprint.base.files import cannot_read, write_file

PrivateKey = Ed25519PrivateKey
PublicKey = Ed25519PublicKey
_MAX_KEY_BYTES = 64 << 10


@dataclass(frozen=True)
class KeyFiles:
    private: Path
    public: Path
    key_id: str


def key_id(key: PublicKey) -> str:
    """SHA-256 of the key's 32 bytes."""
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()


def public_hex(key: PrivateKey) -> str:
    """Its public key, as signed files spell one."""
    return key.public_key().public_bytes_raw().hex()


def public_key_of(digits: str) -> PublicKey:
    """Raises ValueError unless `public_hex` could have given them."""
    return PublicKey.from_public_bytes(bytes.fromhex(digits))


def generate_keys(name: Path) -> KeyFiles:
    """Writes NAME.key and NAME.pub. It never replaces a key, which could not be made again."""
    if name.name in ("", ".."):
        raise BadInput(f"{name} is not a name for a key. Try: ringprint keygen alice")
    key = PrivateKey.generate()
    files = KeyFiles(Path(f"{name}.key"), Path(f"{name}.pub"), key_id(key.public_key()))
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    public = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    write_file(files.private, secret, mode=0o600)
    try:
        write_file(files.public, public)
    except BaseException:
        files.private.unlink()
        raise
    return files


def load_private_key(path: Path) -> PrivateKey:
    try:
        key = serialization.load_pem_private_key(_read(path), password=None)
    except TypeError:
        raise BadInput(
            f"{path} is encrypted. Decrypt a copy with: openssl pkey -in KEY -out COPY"
        ) from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, PrivateKey):
        raise BadInput(
            f"{path} is not an Ed25519 private key in PEM. "
            "Name the .key file that `ringprint keygen` wrote."
        )
    return key


def load_public_key(path: Path) -> PublicKey:
    try:
        key = serialization.load_pem_public_key(_read(path))
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, PublicKey):
        raise BadInput(
            f"{path} is not an Ed25519 public key in PEM. "
            "Name the .pub file that `ringprint keygen` wrote."
        )
    return key


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_MAX_KEY_BYTES)
    except OSError as error:
        raise cannot_read(f"the key {path}", error) from None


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
