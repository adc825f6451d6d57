"""What a later release wrote is refused as that, with status 2, and is never called damaged."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from compat.questions import lay_out
from ringprint.base import canonical
from ringprint.evidence import load_private_key
from ringprint.evidence.signing import Envelope
from support import answer
from support.forging import sealed

SOAK = "soak guarded.toml counter.c --cpus 2 -o night --runs 3"
RECEIPT = "racy/receipts/recorder-*"


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    lay_out("d343157", tmp_path)
    monkeypatch.chdir(tmp_path)


def edit(pattern, key, value, *, is_whole=True):
    """Sets a dotted key, and with `is_whole` makes the checksum or the signature fit again."""
    (path,) = Path().glob(pattern)
    data = path.read_bytes()
    envelope = Envelope.decode(data) if b'"payloadType"' in data else None
    body = table = json.loads(envelope.payload if envelope else data)
    *outer, last = key.split(".")
    for name in outer:
        table = table[name]
    table[last] = value
    data = canonical.dumps(body)
    if envelope and is_whole:
        signer = load_private_key(Path("alice.key"))
        data = Envelope.sign(envelope.payload_type, data, signer).encode()
    elif envelope:
        data = replace(envelope, payload=data).encode()
    path.write_bytes(sealed(body) if is_whole and not envelope else data)


EVIDENCE = [
    ("racy/manifest.json", "version", 2, "verify racy"),
    ("racy/manifest.json", "context.novelty", 1, "replay racy"),
    ("racy/manifest.json", "context.hash", "sha3", "show racy"),
    ("ticker/manifest.json", "context.image.route", "novel", "verify ticker"),
    ("racy.proof", "version", 2, "verify racy.proof"),
    ("racy.proof", "novelty", 1, "verify racy.proof"),
    ("racy.proof", "hash", "sha3", "verify racy.proof"),
    (RECEIPT, "predicateType", "urn:ringprint:receipt:2", "verify racy --key alice.pub"),
    (RECEIPT, "predicate.novelty", 1, "verify racy/receipts --key alice.pub"),
    (RECEIPT, "predicate.role", "auditor", "recheck racy --against policy.toml --key alice.pub"),
]
OTHERS = [
    ("any.token", "version", 2, "recheck racy --against policy.toml"),
    ("entropy.token", "terms.novelty", 1, "record guarded.toml -o new"),
    ("entropy.token", "terms.syscall", "novel", "record guarded.toml -o new"),
    ("night/soak.json", "version", 2, SOAK),
    ("night/soak.json", "replayed_on.novelty", 1, SOAK),
]


@pytest.mark.parametrize(("file", "key", "value", "line"), EVIDENCE + OTHERS)
def test_it_says_to_use_a_later_release(file, key, value, line):
    edit(file, key, value)
    message = answer(*line.split(), status=2)["error"]["message"]
    assert "Use a later release" in message
    assert "damaged" not in message


@pytest.mark.parametrize(("file", "key", "value", "line"), EVIDENCE)
def test_the_same_change_without_its_checksum_or_signature_is_damage(file, key, value, line):
    edit(file, key, value, is_whole=False)
    answer(*line.split(), status=20)


def test_a_recording_of_a_later_version_may_have_other_files():
    edit("racy/manifest.json", "version", 2)
    for name in ("kernel.elf", "program.elf", "streams"):
        Path("racy", name).rename(Path("racy", f"new-{name}"))
    assert "Use a later release" in answer("verify", "racy", status=2)["error"]["message"]
