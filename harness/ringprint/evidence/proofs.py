"""Proofs that one block of entries lies under a fingerprint, without the other blocks."""

import base64
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from ringprint.base import canonical
from ringprint.base.errors import BadEvidence, BadInput
from ringprint.recording import Recording, codec
from ringprint.recording.checkpoints import checkpoint_count
from ringprint.recording.contents import CHECKPOINTS, EVENTS, SLICES
from ringprint.recording.context import MAX_CPUS, Digest, Record, Unforgeable
from ringprint.recording.events import entry_fields
from ringprint.recording.fingerprint import (
    ABSENT,
    Tree,
    hash_function,
    label,
    leaf_hash,
    root_from_path,
)
from ringprint.recording.layout import BLOCK_ENTRIES, COMPONENTS, DENSE, Entries, Lane
from ringprint.recording.manifest import Count
from ringprint.recording.recording import component_of

VERSION = 1
MAX_PROOF_BYTES = 1 << 20
_WITH_SEVERAL = (Lane.SYSCALL, Lane.MEMORY, Lane.IO)  # entries for one event
_LANES = {lane.label: lane for lane in COMPONENTS}


class Proof(Record):
    format: Literal["ringprint-proof"]
    version: int
    # Not FNV: a forger could choose it, and reach any expected fingerprint.
    hash: Unforgeable
    fingerprint: Digest
    of_checkpoints: bool = False  # whether its entries are those of checkpoints
    of_slices: bool = False  # or an interleaved run's events
    component: str
    cpu: int
    cpus: int = Field(ge=1, le=MAX_CPUS)
    event: Count
    entries: Count  # in the whole stream
    block: Count
    data: str  # the block as one frame, in base64
    stream_path: tuple[Digest, ...]
    component_path: tuple[Digest, ...]
    top_path: tuple[Digest, ...]


@dataclass(frozen=True)
class ProvenEvent:
    """What a proof shows, if its fingerprint is one that the reader has reason to trust."""

    fingerprint: str
    hash: str
    component: str
    cpu: int
    id: int
    entries: tuple[dict[str, str], ...]  # the event's own
    at_edge: bool  # a neighbouring block may hold more of them
    disclosed: int  # how many entries the block holds


def prove(recording: Recording, component: str, cpu: int, event: int) -> bytes:
    """The proof file for the block with an event's first entry in a component."""
    if component not in _LANES:
        raise BadInput(f"There is no component {component!r}. Choose from {', '.join(_LANES)}.")
    algorithm, lane = recording.context.hash, _LANES[component]
    if algorithm == "fnv1a256":
        raise BadInput(
            "A path of FNV hashes proves nothing, since anyone can forge one. "
            "Record with --hash blake3 or --hash sha256."
        )
    contents = recording.context.contents
    if lane in contents.absent:
        present = [each.label for each in COMPONENTS if each not in contents.absent]
        raise BadInput(
            f"{lane.label} is absent from an unmodified image or a command. "
            f"Choose {', '.join(present[:-1])} or {present[-1]}."
        )
    of_checkpoints = contents.is_of_checkpoints(lane)
    (_check_checkpoint if of_checkpoints else _check_event)(recording, lane, cpu, event)
    stream = recording.streams[cpu][lane]
    block = stream.position(event) // BLOCK_ENTRIES
    frame = codec.encode(stream.block(block).view("u1").data, stream.type.itemsize)
    top = Tree(hash_function(algorithm))
    for each in COMPONENTS:
        digest = recording.components[each.label]
        top.append_hash(bytes.fromhex(digest) if digest else ABSENT)
    proof = Proof(
        format="ringprint-proof",
        version=VERSION,
        hash=algorithm,
        fingerprint=recording.fingerprint,
        of_checkpoints=of_checkpoints,
        of_slices=contents.has_slices and not of_checkpoints,
        component=component,
        cpu=cpu,
        cpus=recording.context.cpus,
        event=event,
        entries=stream.entries,
        block=block,
        data=base64.b64encode(frame).decode(),
        stream_path=_path(stream.tree, block),
        component_path=_path(component_of(recording.streams, lane, algorithm), cpu),
        top_path=_path(top, lane),
    )
    return canonical.seal(proof)


def check_proof(data: bytes) -> ProvenEvent:
    """Raises BadEvidence unless the block leads to the fingerprint that the proof states."""
    try:
        proof = canonical.unseal(Proof, data, VERSION)
        if proof.component not in _LANES:
            raise ValueError("it names no component")
        lane = _LANES[proof.component]
        rows = _block(proof, lane)
        if _climb(proof, lane, rows.tobytes()).hex() != proof.fingerprint:
            raise ValueError("its block and path do not lead to its fingerprint")
        return _event(proof, lane, rows)
    except ValueError as error:
        raise BadEvidence(f"The proof does not hold: {canonical.reason(error)}.") from None


def _check_event(recording: Recording, lane: Lane, cpu: int, event: int) -> None:
    kind = recording.event(cpu, event).kind
    if not len(recording.streams[cpu][lane].of_events(event, event + 1)):
        raise BadInput(
            f"Event {event} of CPU {cpu} is a {kind} event, with no entry in {lane.label}. "
            f"Try --component {kind}."
        )


def _check_checkpoint(recording: Recording, lane: Lane, cpu: int, number: int) -> None:
    count = checkpoint_count(recording)
    cpus = recording.context.cpus if lane == Lane.REGISTERS else 1
    if not (0 <= cpu < cpus and 0 <= number < count):
        on = "CPU 0 alone" if cpus == 1 else f"CPUs 0 to {cpus - 1}"
        raise BadInput(
            f"There is no checkpoint {number} of CPU {cpu}: {lane.label} has {on}, with {count} "
            "checkpoints numbered from 0. Change --cpu or --event."
        )
    stream = recording.streams[cpu][lane]
    if not len(stream.of_events(number, number + 1)):
        raise BadInput(
            f"Checkpoint {number} has no entry in {lane.label}, where nothing had changed. "
            "`ringprint show --checkpoints` says what changed at each."
        )


def _path(tree: Tree, index: int) -> tuple[str, ...]:
    return tuple(digest.hex() for digest in tree.path(index))


def _block(proof: Proof, lane: Lane) -> Entries:
    count = min(BLOCK_ENTRIES, proof.entries - proof.block * BLOCK_ENTRIES)
    if count < 1:
        raise ValueError("its block lies past the end of the stream")
    contents = SLICES if proof.of_slices else CHECKPOINTS if proof.of_checkpoints else EVENTS
    entry = contents.entry_type(lane, proof.cpus)
    frame = base64.b64decode(proof.data, validate=True)
    return np.frombuffer(codec.decode(frame, count, entry.itemsize), entry)


def _climb(proof: Proof, lane: Lane, block: bytes) -> bytes:
    hash_ = hash_function(proof.hash)

    def up(digest: bytes, index: int, size: int, path: tuple[str, ...]) -> bytes:
        return root_from_path(hash_, digest, index, size, [bytes.fromhex(each) for each in path])

    if not 0 <= proof.cpu < proof.cpus:
        raise ValueError("it names no CPU of the run")
    blocks = -(-proof.entries // BLOCK_ENTRIES)
    stream = up(leaf_hash(hash_, block), proof.block, blocks, proof.stream_path)
    leaf = leaf_hash(hash_, label(lane, proof.cpu, proof.cpus, proof.entries, stream))
    component = up(leaf, proof.cpu, proof.cpus, proof.component_path)
    return up(component, lane, len(COMPONENTS), proof.top_path)


def _event(proof: Proof, lane: Lane, rows: Entries) -> ProvenEvent:
    first = proof.block * BLOCK_ENTRIES
    owners = np.arange(first, first + len(rows)) if lane in DENSE else rows["event"].astype("i8")
    own = owners == proof.event
    if not own.any():
        raise ValueError("its block has no entry of the event that it names")
    touches = (own[0] and first > 0) or (own[-1] and first + len(rows) < proof.entries)
    return ProvenEvent(
        fingerprint=proof.fingerprint,
        hash=proof.hash,
        component=proof.component,
        cpu=proof.cpu,
        id=proof.event,
        entries=tuple(entry_fields(lane, entry) for entry in rows[own]),
        at_edge=bool(touches) and lane in _WITH_SEVERAL and not proof.of_slices,
        disclosed=len(rows),
    )
