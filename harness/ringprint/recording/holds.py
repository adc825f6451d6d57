"""The locks that are held when a run ends, and where each was taken."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from ringprint.elf.data import LOCK
from ringprint.elf.expressions import Access
from ringprint.recording.layout import Entries, Lane, Sync

if TYPE_CHECKING:
    from ringprint.recording.recording import Recording

_MOST_LOCKS = 2048
_MOST_HOLDS = 16  # of one lock by one thread
_MOST_ROWS = 1 << 18  # of one CPU's operations, beyond which each lock keeps only its latest
_TAKES = (Sync.LOCK, Sync.READ_LOCK)
_RENEWS = (Sync.INIT, Sync.DESTROY)


@dataclass(frozen=True)
class Hold:
    """One taking of a lock that was never released. Its thread may have ended."""

    thread: int
    name: str
    address: int
    is_shared: bool  # as a read lock is
    file: str | None
    line: int | None
    event: tuple[int, int]  # that took it, as the CPU and an id


def holds_at_end(recording: Recording) -> tuple[Hold, ...]:
    """In the order in which they were taken."""
    balances: Counter[int] = Counter()
    for rows in chain.from_iterable(
        _operations(recording, cpu) for cpu in range(len(recording.streams))
    ):
        addresses, which = np.unique(rows["address"], return_inverse=True)
        sums = np.bincount(which, _changes(rows)).astype(int)
        balances.update(
            dict(zip(addresses[sums != 0].tolist(), sums[sums != 0].tolist(), strict=True))
        )
    held = np.array([address for address, count in balances.items() if count > 0], np.uint64)
    if not len(held := held[:_MOST_LOCKS]):
        return ()
    parts = [(cpu, _latest(recording, cpu, held)) for cpu in range(len(recording.streams))]
    rows = np.concatenate([part for _, part in parts])
    cpus = np.concatenate([np.full(len(part), cpu, np.uint8) for cpu, part in parts])
    times = np.concatenate(
        [np.fromiter(recording.lamports(cpu, part["event"]), np.int64) for cpu, part in parts]
    )
    order = np.lexsort((times, rows["address"]))
    locks = np.split(order, np.flatnonzero(np.diff(rows["address"][order])) + 1)
    taken: list[int] = []
    for lock in locks:
        count = balances[int(rows["address"][lock[0]])]
        taken += sorted(_unreleased(rows, lock), key=lambda at: times[at])[-count:]
    taken.sort(key=lambda at: times[at])
    return tuple(_hold(recording, int(cpus[at]), rows[at]) for at in taken)


def _operations(recording: Recording, cpu: int) -> Iterator[Entries]:
    for rows in recording.streams[cpu][Lane.LOCK].frames():
        counts = np.isin(rows["operation"], (*_TAKES, *_RENEWS, Sync.UNLOCK))
        yield rows[counts & (rows["result"] == 0)]


def _latest(recording: Recording, cpu: int, addresses: Entries) -> Entries:
    """One CPU's operations on these locks."""
    parts, count = [recording.streams[cpu][Lane.LOCK].rows(0, 0)], 0
    for rows in _operations(recording, cpu):
        parts.append(rows[np.isin(rows["address"], addresses)])
        if (count := count + len(parts[-1])) > _MOST_ROWS:
            rows = np.concatenate(parts)
            order = rows["address"].argsort(kind="stable")
            ends = rows["address"][order].searchsorted(rows["address"][order], "right")
            is_late = ends - np.arange(len(rows)) <= _MOST_ROWS // 2 // len(addresses)
            parts, count = [rows[np.sort(order[is_late])]], int(is_late.sum())
    return np.concatenate(parts)


def _changes(rows: Entries) -> Entries:
    return np.select(
        [np.isin(rows["operation"], _TAKES), rows["operation"] == Sync.UNLOCK], [1, -1]
    )


def _unreleased(rows: Entries, lock: Entries) -> Iterator[int]:
    """`lock` has the places in `rows` of one lock's operations, in their order."""
    renewals = np.flatnonzero(np.isin(rows["operation"][lock], _RENEWS))
    lock = lock[renewals[-1] + 1 :] if len(renewals) else lock
    # Readers come and go in any order, and a plain mutex may be released by any thread.
    has_readers = (rows["operation"][lock] == Sync.READ_LOCK).any()
    owners = rows["thread"][lock] * has_readers
    for owner in np.unique(owners)[:_MOST_LOCKS]:
        own = lock[owners == owner]
        changes = _changes(rows[own])
        depths = changes.cumsum()
        stays = np.minimum.accumulate(depths[::-1])[::-1] >= depths
        kept = own[stays & (changes > 0)][-_MOST_HOLDS:]
        # Memory that is used again holds no lock, so an earlier thread's hold has lapsed.
        yield from (at for at in kept.tolist() if rows["thread"][at] == rows["thread"][kept[-1]])


def _hold(recording: Recording, cpu: int, row: Entries) -> Hold:
    event, address = recording.event(cpu, int(row["event"])), int(row["address"])
    name = recording.namer.name(address, Access(LOCK), [event.pc])
    is_shared = bool(row["operation"] == Sync.READ_LOCK)
    place = recording.symbols.place(event.pc)
    return Hold(int(row["thread"]), name, address, is_shared, *place, (cpu, event.id))
