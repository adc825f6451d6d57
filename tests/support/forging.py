"""Edits recordings as someone would who knows the format, and so gets past the checksums."""

import json
import shutil

import numpy as np
from blake3 import blake3
from ringprint.base import canonical
from ringprint.recording import RecordingWriter
from ringprint.recording.layout import Lane


def sealed(body):
    """A manifest or a proof with a correct checksum."""
    body = {key: value for key, value in body.items() if key != "checksum"}
    return canonical.dumps({**body, "checksum": blake3(canonical.dumps(body)).hexdigest()})


def edit_manifest(path, edit):
    body = json.loads((path / "manifest.json").read_bytes())
    edit(body)
    (path / "manifest.json").write_bytes(sealed(body))


def replace_file(path, name, data):
    """Replaces a file, and its size and hash in the manifest."""
    (path / name).write_bytes(data)
    listed = {"size": len(data), "blake3": blake3(data).hexdigest()}
    edit_manifest(path, lambda body: body["files"].update({name: listed}))


def streams_of(recording):
    """Every stream as an array that can be edited, by (CPU, lane)."""
    return {
        (cpu, lane): np.array(stream.rows(0, stream.entries))
        for cpu, lanes in enumerate(recording.streams)
        for lane, stream in lanes.items()
    }


def rewritten(recording, path, streams=None, *, kernel=None, program=None, **context):
    """A whole recording at `path` with other streams, images or context, and the same receipts."""
    streams = streams_of(recording) if streams is None else streams
    with RecordingWriter(
        path,
        recording.context.model_copy(update=context),
        kernel or recording.kernel,
        program or recording.program,
        recording.sources,
        recording.scenario,
        overwrite=True,
        image=recording.image,
    ) as writer:
        if story := recording.story:
            writer.teller = lambda _: story
        for (cpu, lane), rows in streams.items():
            writer.append(cpu, Lane(lane), rows.tobytes())
        made = writer.finish()
    if (recording.path / "receipts").is_dir():
        shutil.copytree(recording.path / "receipts", path / "receipts")
    return made


def flipped(data, bit):
    return data[: bit // 8] + bytes([data[bit // 8] ^ 1 << bit % 8]) + data[bit // 8 + 1 :]


DAMAGE = {
    "first bit": lambda data: flipped(data, 0),
    "middle bit": lambda data: flipped(data, len(data) * 4 + 3),
    "last bit": lambda data: flipped(data, len(data) * 8 - 1),
    "truncated": lambda data: data[:-1],
    "emptied": lambda data: b"",
    "extended": lambda data: data + b"\n",
}
