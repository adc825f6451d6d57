"""A verifier that follows format.md and fingerprint.md in the manual, with no ringprint code."""

import hashlib
import json
import struct

import rfc8785
import zstandard
from blake3 import blake3

LANES = ["event", "syscall", "lock", "context", "memory", "registers", "io", "schedule", "input"]


def fnv1a256(data):
    state = 0xDD268DBCAAC550362D98C384C4E576CCC8B1536847B6BBB31023B4C8CAEE0535
    for byte in data:
        state = (state ^ byte) * (2**168 + 0x163) % 2**256
    return state.to_bytes(32, "big")


HASHES = {
    "blake3": lambda data: blake3(data).digest(),
    "sha256": lambda data: hashlib.sha256(data).digest(),
    "fnv1a256": fnv1a256,
}


def tree(hash_, leaves):
    if len(leaves) < 2:
        return hash_(b"\0" + leaves[0] if leaves else b"")
    split = 1
    while split * 2 < len(leaves):
        split *= 2
    return hash_(b"\1" + tree(hash_, leaves[:split]) + tree(hash_, leaves[split:]))


def frame_entries(frame, count, size):
    content = zstandard.decompress(frame[1:])
    if frame[0] == 0:
        return content
    at, columns = size + size // 4, []
    for word, width in zip(
        struct.unpack_from(f"<{size // 4}I", content), content[size:at], strict=True
    ):
        planes = [content[at + plane * (count - 1) :][: count - 1] for plane in range(width)]
        at += width * (count - 1)
        columns.append([word])
        for index in range(count - 1):
            z = int.from_bytes([plane[index] for plane in planes], "little")
            columns[-1].append((columns[-1][-1] + (-(z + 1) // 2 if z % 2 else z // 2)) % 2**32)
    return b"".join(struct.pack(f"<{size // 4}I", *row) for row in zip(*columns, strict=True))


def stream(path, lane, cpu, count, size):
    if not count:
        return b""
    file, at, entries = (path / "streams" / f"{lane}.{cpu}").read_bytes(), 8, b""
    assert file[:8] == b"RPS1" + struct.pack("<HH", LANES.index(lane), cpu)
    for first in range(0, count, 16384):
        (length,) = struct.unpack_from("<I", file, at)
        entries += frame_entries(file[at + 4 :][:length], min(16384, count - first), size)
        at += 4 + length
    assert (at, len(entries)) == (len(file), count * size)
    return entries


def fingerprint(path):
    """Checks the files against the manifest, and computes the fingerprint from the streams."""
    manifest = json.loads((path / "manifest.json").read_bytes())
    assert manifest.pop("checksum") == blake3(rfc8785.dumps(manifest)).hexdigest()
    for name, listed in manifest["files"].items():
        data = (path / name).read_bytes()
        assert listed == {"size": len(data), "blake3": blake3(data).hexdigest()}
    hash_, cpus = HASHES[manifest["context"]["hash"]], manifest["context"]["cpus"]
    sizes = [12 + 4 * (cpus + (cpus % 2 == 0)), 64, 24, 16, 16, 64, 64]
    route = (manifest["context"].get("image") or {}).get("route")
    if route == "unmodified":
        sizes = [None, None, None, None, 40, 624, 64]
    if route == "interleaved":
        sizes = [sizes[0], 80, None, 24, 40, 624, 64]

    def label(lane, size, cpu):
        count = manifest["entries"][lane][cpu]
        data = stream(path, lane, cpu, count, size)
        root = tree(hash_, [data[at : at + 1024 * size] for at in range(0, len(data), 1024 * size)])
        return lane.encode().ljust(16, b"\0") + struct.pack("<IIQ", cpu, cpus, count) + root

    def node(left, right):
        return hash_(b"\1" + left + right)

    event, syscall, lock, context, memory, registers, io = (
        tree(hash_, [label(lane, size, cpu) for cpu in range(cpus)]) if size else bytes(32)
        for lane, size in zip(LANES[:7], sizes, strict=True)
    )
    state = node(node(event, syscall), node(lock, context))
    return node(state, node(node(memory, registers), io)).hex()
