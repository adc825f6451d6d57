"""A kit: a recording without its results, which someone else replays blind."""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from ringprint.base import canonical
from ringprint.base.files import read_regular
from ringprint.recording.bootable import Bootable, Streams
from ringprint.recording.context import Context, Digest, Record
from ringprint.recording.layout import FED, Lane
from ringprint.recording.manifest import (
    KIT_MANIFEST,
    MAX_MANIFEST_BYTES,
    STREAMS,
    Listing,
    binary_files,
)
from ringprint.recording.reader import blaming, read_listed
from ringprint.recording.recording import Recording

VERSION = 1


class Challenge(Record):
    """The part of a claim that a replayer cannot work out. None of it gives the fingerprint."""

    owner: Digest  # an Ed25519 public key, as is the last
    nonce: Digest
    execution_key: Digest


class KitManifest(Listing):
    format: Literal["ringprint-kit"]
    challenge: Challenge

    def attached(self) -> list[str]:
        return binary_files(self.context)

    @model_validator(mode="after")
    def _holds_no_results(self) -> Self:
        if any(any(self.entries[lane.label]) for lane in Lane if lane not in FED):
            raise ValueError("it holds more than a replay is given")
        return self

    @model_validator(mode="after")
    def _can_be_claimed(self) -> Self:
        if self.context.hash == "fnv1a256":
            raise ValueError("no claim is made for an FNV fingerprint")
        return self


@dataclass(frozen=True, repr=False, eq=False)
class Kit(Bootable):
    path: Path
    manifest: KitManifest
    digest: str  # of the manifest, which covers every other file
    attached: Mapping[str, bytes]
    streams: Streams

    @property
    def context(self) -> Context:
        return self.manifest.context


def open_kit(path: Path) -> Kit:
    """Checks every byte, as `open_recording` does."""
    with blaming(path, KIT_MANIFEST):
        encoded = read_regular(path / KIT_MANIFEST, MAX_MANIFEST_BYTES)
        manifest = canonical.unseal(KitManifest, encoded, VERSION, "kit")
    files = read_listed(path, KIT_MANIFEST, manifest)
    return Kit(path, manifest, hashlib.sha256(encoded).hexdigest(), *files)


def write_kit(recording: Recording, challenge: Challenge, path: Path) -> Kit:
    """Fills a new folder. Raises OSError if it cannot."""
    stored = recording.manifest
    fed = [lanes[lane] for lanes in recording.streams for lane in FED if lanes[lane].entries]
    unfed = {lane.label: (0,) * stored.context.cpus for lane in Lane if lane not in FED}
    names = [*recording.binaries, *(stream.name for stream in fed)]
    manifest = KitManifest(
        format="ringprint-kit",
        version=VERSION,
        context=stored.context,
        entries=stored.entries | unfed,
        files={name: stored.files[name] for name in names},
        challenge=challenge,
    )
    (path / STREAMS).mkdir(parents=True)
    for name in names:
        shutil.copyfile(recording.path / name, path / name)
    (path / KIT_MANIFEST).write_bytes(canonical.seal(manifest))
    return open_kit(path)
