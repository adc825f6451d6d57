"""A recording whose integrity is established."""

import heapq
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from ringprint.base import canonical
from ringprint.base.errors import BadEvidence, BadInput
from ringprint.elf.kernel_symbols import KernelSymbols
from ringprint.elf.symbols import Names
from ringprint.recording.bootable import Bootable, Streams
from ringprint.recording.checkpoints import machine_output
from ringprint.recording.context import Algorithm, Context
from ringprint.recording.events import Event, read_events, read_slices, stray_entry
from ringprint.recording.fingerprint import Fingerprint, Tree, component_tree, hash_function
from ringprint.recording.layout import BLOCK_ENTRIES, COMPONENTS, STDOUT, Entries, Lane
from ringprint.recording.manifest import (
    SCENARIO,
    STORY,
    Manifest,
    source_file,
)
from ringprint.recording.naming import Namer
from ringprint.recording.story import Story
from ringprint.recording.stream import Stream
from ringprint.recording.summary import Summary, summarise

MOST_DWARF_BYTES = 16 << 20  # pyelftools would take minutes to find a line of Linux
_symbols_of = lru_cache(maxsize=2)(Names)  # a recording and its replays have one program
_kernel_symbols_of = lru_cache(maxsize=1)(KernelSymbols)


def empty_streams(folder: Path, context: Context) -> Streams:
    cpus, hash_ = context.cpus, hash_function(context.hash)
    return [
        {lane: Stream(folder, cpu, lane, cpus, hash_, context.contents) for lane in Lane}
        for cpu in range(cpus)
    ]


def component_of(streams: Streams, lane: Lane, algorithm: Algorithm) -> Tree:
    roots = [(lanes[lane].entries, lanes[lane].tree.root()) for lanes in streams]
    return component_tree(hash_function(algorithm), lane, roots)


def fingerprint_of(streams: Streams, algorithm: Algorithm) -> Fingerprint:
    roots = [
        None if streams[0][lane].is_absent else component_of(streams, lane, algorithm).root()
        for lane in COMPONENTS
    ]
    return Fingerprint.of(hash_function(algorithm), roots)


@dataclass(frozen=True, repr=False, eq=False)
class Recording(Bootable):
    """Made by `open_recording` and by `RecordingWriter`. The streams stay on disk."""

    path: Path
    manifest: Manifest
    manifest_bytes: bytes
    attached: Mapping[str, bytes]
    streams: Streams
    tree: Fingerprint

    @property
    def context(self) -> Context:
        return self.manifest.context

    @property
    def stalled(self) -> bool:
        return self.manifest.stalled

    @property
    def symbol_file(self) -> bytes:
        """The file that gives names and source lines to the events' addresses."""
        return self.program or self.image.get("symbols", self.kernel)

    @property
    def scenario(self) -> str:
        return self.attached[SCENARIO].decode(errors="replace")

    @property
    def sources(self) -> dict[str, bytes]:
        names = enumerate(self.manifest.sources)
        return {name: self.attached[source_file(number, name)] for number, name in names}

    @cached_property
    def story(self) -> Story | None:
        """What `explore` told of this run, if it found it. The fingerprint does not cover it."""
        try:
            return Story.decode(self.attached[STORY]) if STORY in self.attached else None
        except ValueError as error:
            raise BadEvidence(
                f"{self.path} is damaged or was edited. {STORY}: {canonical.reason(error)}. "
                "Get an intact copy."
            ) from None

    @property
    def fingerprint(self) -> str:
        return self.tree.root

    @property
    def state(self) -> str | None:
        return self.tree.state

    @property
    def components(self) -> dict[str, str | None]:
        return self.tree.components

    @cached_property
    def symbols(self) -> Names:
        is_huge = self.context.contents.has_checkpoints and len(self.symbol_file) > MOST_DWARF_BYTES
        return _symbols_of(b"" if is_huge else self.symbol_file)

    @cached_property
    def namer(self) -> Namer:
        return Namer(self.symbols, self.sources)

    @cached_property
    def kernel_symbols(self) -> KernelSymbols:
        return _kernel_symbols_of(self.symbol_file)

    @cached_property
    def summary(self) -> Summary:
        return summarise(self)

    @property
    def total_events(self) -> int:
        """Or its checkpoints, if it holds nothing else."""
        lane = Lane.EVENT if self.context.contents.has_events else Lane.REGISTERS
        return sum(lanes[lane].entries for lanes in self.streams)

    def event_count(self, cpu: int) -> int:
        return self.streams[cpu][Lane.EVENT].entries if 0 <= cpu < len(self.streams) else 0

    def event(self, cpu: int, id: int) -> Event:
        if not 0 <= cpu < self.context.cpus:
            raise BadInput(f"There is no CPU {cpu}. The last one is {self.context.cpus - 1}.")
        if not 0 <= id < self.event_count(cpu):
            raise BadInput(
                f"CPU {cpu} has no event {id}. It has {self.event_count(cpu)}, numbered from 0."
            )
        return next(self.events_of(cpu, id, id + 1))

    def find_event(self, text: str) -> Event:
        """Takes CPU:ID, `start` or `end`."""
        text = "0:0" if text == "start" else text
        if found := re.fullmatch(r"([0-9]{1,10}):([0-9]{1,10})", text):
            return self.event(int(found[1]), int(found[2]))
        if text != "end":
            raise BadInput(
                f"{text!r} is not an event. Write CPU:ID, as `ringprint show --events` lists them, "
                "or start, or end."
            )
        counts = {cpu: self.event_count(cpu) for cpu in range(self.context.cpus)}
        lasts = [self.event(cpu, count - 1) for cpu, count in counts.items() if count]
        return max(lasts or [self.event(0, 0)], key=lambda event: event.lamport)

    def events_of(self, cpu: int, start: int = 0, stop: int | None = None) -> Iterator[Event]:
        """Those events of one CPU in the range that exist."""
        stop = self.event_count(cpu) if stop is None else min(stop, self.event_count(cpu))
        for first in range(max(start, 0), stop, BLOCK_ENTRIES):
            last = min(first + BLOCK_ENTRIES, stop)
            block = self.streams[cpu], self.context.cpus, first, last
            if self.context.contents.has_slices:
                yield from read_slices(*block, has_launcher=bool(self.context.command))
            else:
                yield from read_events(*block)

    def events(self) -> Iterator[Event]:
        """Every event, by Lamport time and then CPU."""
        each = map(self.events_of, range(self.context.cpus))
        return heapq.merge(*each, key=lambda event: event.lamport)

    def lamports(self, cpu: int, events: Entries) -> Iterator[int]:
        """The Lamport times of some of a CPU's events."""
        stream = self.streams[cpu][Lane.EVENT]
        if len(events) and int(events.max()) >= stream.entries:
            raise stray_entry(cpu)
        frames, offsets = np.divmod(events, stream.frame_entries)
        cuts = [0, *(np.flatnonzero(np.diff(frames)) + 1).tolist(), len(events)]
        for start, stop in zip(cuts, cuts[1:] if len(events) else [], strict=False):
            yield from stream.frame(int(frames[start]))["lamport"][offsets[start:stop]].tolist()

    def start_of_output(self, size: int, channel: int = STDOUT) -> bytes:
        data = bytearray()
        for piece in self.output(channel):
            data += piece
            if len(data) >= size:
                break
        return bytes(data[:size])

    def output(self, channel: int = STDOUT) -> Iterator[bytes]:
        """All that the program wrote to a channel, in order and in small pieces."""
        if self.context.contents.has_checkpoints:
            return machine_output(self, channel)
        return (data for _, data in self.writes(channel))

    def writes(self, *channels: int) -> Iterator[tuple[int, bytes]]:
        """A program's, to any of these channels, in order. Each piece comes with its channel."""

        def pieces(cpu: int) -> Iterator[tuple[int, int, bytes]]:
            for frame in self.streams[cpu][Lane.IO].frames():
                rows = frame[np.isin(frame["channel"], channels)]
                times = self.lamports(cpu, rows["event"])
                columns = rows["channel"].tolist(), rows["data"], rows["size"].tolist()
                for lamport, channel, data, size in zip(times, *columns, strict=True):
                    yield lamport, channel, data.tobytes()[:size]

        merged = heapq.merge(*map(pieces, range(self.context.cpus)), key=lambda piece: piece[0])
        return (piece[1:] for piece in merged)


def seconds_to_fingerprint(recording: Recording) -> float:
    """To hash its entries and build the whole tree again, without reading or unpacking them."""
    streams, seconds = empty_streams(recording.path, recording.context), 0.0
    for cpu, lanes in enumerate(streams):
        for lane in COMPONENTS:
            for chunk in recording.chunks(cpu, lane):
                started = time.perf_counter()
                lanes[lane].absorb(memoryview(chunk))
                seconds += time.perf_counter() - started
    started = time.perf_counter()
    root = fingerprint_of(streams, recording.context.hash).root
    seconds += time.perf_counter() - started
    assert root == recording.fingerprint
    return seconds
