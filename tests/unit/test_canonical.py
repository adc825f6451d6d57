"""Canonical JSON, DSSE and Ed25519, against published vectors."""

import json
import struct

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization
from ringprint.base import canonical
from ringprint.evidence import load_private_key
from ringprint.evidence.signing import PrivateKey, pae
from support.vectors import vector_path, vectors


@pytest.mark.parametrize("name", ["arrays", "french", "structures", "unicode", "values", "weird"])
def test_canonical_json_agrees_with_the_vectors(name):
    loose, exact = (
        vector_path(f"rfc8785/{side}/{name}.json").read_bytes() for side in ("input", "output")
    )
    assert canonical.dumps(canonical.loads(loose)) == exact
    assert canonical.loads_exactly(exact) == json.loads(loose)
    with pytest.raises(ValueError, match="not canonical"):
        canonical.loads_exactly(loose)


def test_numbers_agree_with_the_vectors():
    lines = vector_path("rfc8785/numbers.csv").read_text().split()
    assert lines
    for bits, text in (line.split(",") for line in lines):
        (number,) = struct.unpack(">d", bytes.fromhex(bits.zfill(16)))
        assert canonical.dumps(number).decode() == text


@pytest.mark.parametrize(
    "text",
    [
        b'{"a":1,"a":1}',
        b'[{"a":1,"\\u0061":2}]',
        b"9007199254740992",
        b"-9007199254740992",
        b"9" * 5000,
        b"NaN",
        b"1e999",
        b'"\\ud800"',
        b'{"\\ud800":1}',
        b'"\xff"',
        b"\xef\xbb\xbf{}",
    ],
    ids=lambda text: repr(text[:24]),
)
def test_what_parsers_could_disagree_on_is_refused(text):
    assert canonical.loads(b"[9007199254740991,-9007199254740991]") == [2**53 - 1, 1 - 2**53]
    with pytest.raises(ValueError, match=r"."):
        canonical.loads(text)


def test_the_signed_encoding_agrees_with_the_vector():
    (case,) = vectors("dsse/pae.json")["cases"]
    assert pae(case["payload_type"], case["payload"].encode()).hex() == case["pae_hex"]


def test_loaded_keys_agree_with_the_vectors(tmp_path):
    cases = vectors("rfc8032/ed25519.json")["cases"]
    assert cases
    form = (
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.NoEncryption(),
    )
    for case in cases:
        pem = PrivateKey.from_private_bytes(bytes.fromhex(case["seed"])).private_bytes(*form)
        (tmp_path / "key").write_bytes(pem)
        key, message = load_private_key(tmp_path / "key"), bytes.fromhex(case["message"])
        assert key.public_key().public_bytes_raw().hex() == case["public_key"]
        assert key.sign(message).hex() == case["signature"]
        with pytest.raises(InvalidSignature):
            key.public_key().verify(bytes.fromhex(case["signature"]), message + b"\0")
