"""The hash functions of the harness and of the guest, against published vectors."""

import json
import random
import struct

import pytest
from ringprint.recording.fingerprint import bits_flipped, hash_function
from support import ROOT, record, write
from support.avalanche import avalanche
from support.second_verifier import HASHES
from support.vectors import vectors

ALGORITHMS = ("blake3", "sha256", "fnv1a256")


def published(algorithm):
    """Pairs of a message and its digest."""
    if algorithm == "blake3":
        return [
            (bytes(index % 251 for index in range(case["input_len"])), case["hash"][:64])
            for case in vectors("blake3/test_vectors.json")["cases"]
        ]
    if algorithm == "sha256":  # the roots of the trees with no leaf and with one empty leaf
        roots = vectors("rfc6962/tree.json")["root_hex_by_size"]
        return [(b"", roots[0]), (b"\0", roots[1])]
    cases = vectors("fnv1a256/fnv1a256.json")["cases"]
    return [(case["input"].encode(), case["hash_hex"]) for case in cases]


def guest_digests(folder, messages):
    """Runs the recorder's C code as a program, and returns each message's digests by name."""
    (folder / "messages").write_bytes(b"".join(struct.pack("<I", len(m)) + m for m in messages))
    recorder = ROOT / "guest" / "recorder"
    sources = [ROOT / "tests/programs/format/digests.c"]
    sources += [recorder / f"{name}.c" for name in ("hash", "blake3", "sha256")]
    scenario = f"""
        [program]
        sources = {json.dumps(list(map(str, sources)))}
        include_dirs = {json.dumps([str(recorder)])}
        cflags = ["-O2"]
        stdin = "messages"
    """
    path = write(folder / "digests.toml", scenario)
    recorded = record(path, folder / "rec", "--order", "sync", "--cpus", 1)
    assert recorded["outcome"]["status"] == 0
    lines = recorded["output"].splitlines()
    return [dict(zip(ALGORITHMS, line.split(), strict=True)) for line in lines]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_harness_agrees_with_the_vectors(algorithm):
    cases = published(algorithm)
    assert cases
    for message, digest in cases:
        assert hash_function(algorithm)(message).hex() == digest


def test_the_guest_agrees_with_the_vectors(tmp_path):
    cases = [(name, *case) for name in ALGORITHMS for case in published(name)]
    found = guest_digests(tmp_path, [message for _, message, _ in cases])
    for (name, _, digest), digests in zip(cases, found, strict=True):
        assert digests[name] == digest


def test_guest_harness_and_reference_agree_around_every_boundary(tmp_path):
    sizes = [*range(131), *(1024 * chunks + more for chunks in range(1, 9) for more in (-1, 0, 1))]
    messages = [random.Random(size).randbytes(size) for size in sizes]
    for message, digests in zip(messages, guest_digests(tmp_path, messages), strict=True):
        for name in ALGORITHMS:
            assert (
                digests[name] == hash_function(name)(message).hex() == HASHES[name](message).hex()
            )


def test_only_fnv_has_a_poor_avalanche():
    assert 124 < avalanche("blake3", 1, 100) < 132
    assert avalanche("fnv1a256", 1, 100) < 12
    assert bits_flipped("f0" * 32, "00" * 31 + "f1") == 4 * 31 + 1
