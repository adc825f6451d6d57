"""Proposes single changes to a failing schedule. The kernel finds the nearest that passes."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ringprint.engines.notes import ANSWERS, PREEMPTIONS, NoteKind, Trait
from ringprint.engines.searching import Detour
from ringprint.recording.layout import NONE, Entries, Sync
from ringprint.search.conflicts import ON_FILES, TAKES, Conflicts

_MOST_DETOURS = 40
_LAST_RESORT = 100  # as a rank
_MOST_PLACES = 1000
_MOST_LOOKED_AT = 100_000


class Proposal(NamedTuple):
    step: int  # that is to come later, or to go the usual way
    other: int | None  # that is to come first, if the failing run has it
    detour: Detour


def proposals(run: Conflicts, costs: dict[int, float]) -> list[Proposal]:
    """The most promising first. `costs` has the steps that the failure depends on."""
    found: dict[Detour, Proposal] = {}
    for _, proposal in sorted(_proposals(run, costs), key=lambda each: each[0]):
        found.setdefault(proposal.detour, proposal)
    return list(found.values())[:_MOST_DETOURS]


def _proposals(run: Conflicts, costs: dict[int, float]) -> Iterator[tuple[float, Proposal]]:
    for at in run.of_kind(*ANSWERS)[::-1][:4]:
        note = run.note(at)
        yield -_LAST_RESORT, Proposal(at, None, Detour(note.thread, note.own_step, is_answer=True))
    # A step that a preemption put off is told at the preemption, if it is never taken.
    costs = {each: cost for at, cost in costs.items() for each in (*run.same_step(at), at)} | costs
    preemptions = [at for at in run.of_kind(*PREEMPTIONS, NoteKind.SLICE) if at in costs]
    for at, cost in costs.items():
        others = _later_rivals(run, at, costs) if _may_wait(run, at) else []
        for other in others:
            is_routine = run.calls[at] in TAKES and run.note(other).result == 0
            rank = cost + costs.get(other, 5) + 2 * is_routine
            yield rank + _remoteness(run, at, other, preemptions), _holding(run, at, other)
        if _may_wait(run, at) and not others:
            yield (
                2 * cost + 2 * len(preemptions) + 3 * bool(run.writes[at]),
                _holding(run, at, None),
            )
    # Some reads come too early for a write that the failing run never gets to.
    ends = [(at, -1) for at in run.of_kind(NoteKind.LAST)]
    ends += [(at + 1, 1) for at in preemptions[-2:] if at + 1 < len(run.kinds)]
    for start, direction in ends:
        reads = islice(_foreign_reads(run, start, direction), 8)
        yield from ((_LAST_RESORT + n, _holding(run, at, None)) for n, at in enumerate(reads))
    # The cause may have reached the failure in a way that was not seen.
    shared = np.flatnonzero(run.is_shared & (run.kinds == NoteKind.STEP))[::-1]
    for at in _one_for_each_stack(run, shared)[: 2 * _MOST_DETOURS]:
        if _may_wait(run, at) and not run.is_bookkeeping(at):
            yield from (
                (_LAST_RESORT + 4, _holding(run, at, each)) for each in _later_rivals(run, at, {})
            )


def _foreign_reads(run: Conflicts, start: int, direction: int) -> Iterator[int]:
    """A thread's nearest at each place, from a step outwards, of what it has not written itself."""
    steps = run.of_thread(int(run.threads[start]))
    steps = steps[steps >= start] if direction > 0 else steps[steps <= start][::-1]
    steps = steps[run.is_plain_read[steps] & (run.traits[steps] & Trait.OWN_STACK == 0)]
    seen = set()
    for at in _one_for_each_stack(run, steps)[:_MOST_PLACES]:
        if run.starts[at] not in seen and not run.is_bookkeeping(at):
            seen.add(run.starts[at])
            source = run.source(at)
            if source is None or run.threads[source] != run.threads[at]:
                yield at


def _one_for_each_stack(run: Conflicts, steps: Entries) -> list[int]:
    """The first, in their order."""
    firsts = np.unique(run.notes.steps["stack"][steps], return_index=True)[1]
    return list(steps[np.sort(firsts)].tolist())


def _may_wait(run: Conflicts, at: int) -> bool:
    note = run.note(at)
    is_step = note.kind in (NoteKind.STEP, NoteKind.LEAVES) and not note.traits & Trait.HIDDEN
    is_free = note.call not in (Sync.UNLOCK, Sync.START, Sync.JOIN, Sync.THREAD_EXIT)
    return bool(is_step and is_free and (run.sizes[at] or note.call in ON_FILES))


def _later_rivals(run: Conflicts, at: int, costs: dict[int, float]) -> list[int]:
    """Each other thread's first step after this one that conflicts with it."""
    is_of_files = run.calls[at] in ON_FILES
    steps = np.flatnonzero(np.isin(run.calls, ON_FILES)) if is_of_files else run.alike(at)
    steps = steps[steps.searchsorted(at) :]
    steps = steps[run.threads[steps] != run.threads[at]][:_MOST_LOOKED_AT]
    steps = steps[(run.writes[steps] | run.writes[at]) & (run.calls[steps] != Sync.UNLOCK)]
    steps = steps[np.isin(run.kinds[steps], (*PREEMPTIONS, *ANSWERS), invert=True)]
    steps = steps[np.isin(steps, list(costs))] if is_of_files else steps
    firsts = np.sort(steps[np.unique(run.threads[steps], return_index=True)[1]]).tolist()
    chosen = [each for each in firsts if each in costs] or firsts[:1]
    return [each for each in chosen if not run.is_bound(at, each)]


def _remoteness(run: Conflicts, at: int, other: int, preemptions: list[int]) -> float:
    """What the first preemption has put in this order is nearest to the cause."""
    for number, switch in enumerate(preemptions):
        if other in run.same_step(switch) and switch < at:
            return 2 * number - 2
        if run.threads[switch] == run.threads[at] and at < switch < other:
            return 2 * number - 1
    return 2 * len(preemptions)


def _holding(run: Conflicts, at: int, other: int | None) -> Proposal:
    """Under a lock that the other step needs too, the thread is held back before it takes that."""
    note, held = run.note(at), at
    for taken in run.held_at(at):
        users = run.alike(taken)
        users = users[(users > taken) & (run.threads[users] != note.thread)]
        if taken < min(run.started_at.values(), default=0):  # when no other thread could go
            break
        if other is None or ((users < other) & (run.threads[users] == run.threads[other])).any():
            held = taken
    rival = NONE if other is None else run.note(other).thread
    call = run.note(at if other is None else other).call * (note.call in ON_FILES)
    span = note.address, int(run.sizes[at]), bool(run.writes[at])
    return Proposal(at, other, Detour(note.thread, run.note(held).own_step, rival, *span, call))
