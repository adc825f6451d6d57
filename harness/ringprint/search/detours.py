"""Proposes single changes to a failing schedule. The kernel finds the first that passes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ringprint.engines.notes import ANSWERS, PREEMPTIONS, NoteKind, Trait
from ringprint.engines.searching import Detour
from ringprint.recording.layout import NONE, Sync
from ringprint.search.conflicts import ON_FILES, TAKES, Conflicts

_MOST_DETOURS = 24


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
        yield -1, Proposal(at, None, Detour(note.thread, note.own_step, is_answer=True))
    # A step that a preemption put off is told at the preemption, if it is never taken.
    costs = {each: cost for at, cost in costs.items() for each in (*run.same_step(at), at)} | costs
    for at, cost in costs.items():
        note = run.note(at)
        is_step = note.kind in (NoteKind.STEP, NoteKind.LEAVES) and not note.traits & Trait.HIDDEN
        if not is_step or not (run.sizes[at] or note.call in ON_FILES):
            continue
        if note.call in (Sync.UNLOCK, Sync.START, Sync.JOIN, Sync.THREAD_EXIT):
            continue
        others = _later_rivals(run, at, costs)
        for other in others:
            rank = (
                cost
                + costs.get(other, 5)
                + 2 * (note.call in TAKES and run.note(other).result == 0)
            )
            yield rank - _spans_a_preemption(run, at, other), _holding(run, at, other)
        if not others and note.call not in ON_FILES:
            yield 2 * cost + 3, _holding(run, at, None)


def _later_rivals(run: Conflicts, at: int, costs: dict[int, float]) -> list[int]:
    """Each other thread's first step after this one that conflicts with it."""
    is_of_files = run.calls[at] in ON_FILES
    steps = np.flatnonzero(np.isin(run.calls, ON_FILES)) if is_of_files else run.alike(at)
    steps = steps[(steps > at) & (run.threads[steps] != run.threads[at])]
    steps = steps[(run.writes[steps] | run.writes[at]) & (run.calls[steps] != Sync.UNLOCK)]
    steps = steps[np.isin(run.kinds[steps], (*PREEMPTIONS, *ANSWERS), invert=True)]
    steps = steps[np.isin(steps, list(costs))] if is_of_files else steps
    firsts = np.sort(steps[np.unique(run.threads[steps], return_index=True)[1]]).tolist()
    chosen = [each for each in firsts if each in costs] or firsts[:1]
    return [each for each in chosen if not run.is_bound(at, each)]


def _spans_a_preemption(run: Conflicts, at: int, other: int) -> bool:
    is_own = np.isin(run.threads[at:other], run.threads[[at, other]])
    return bool((np.isin(run.kinds[at:other], PREEMPTIONS) & is_own).any())


def _holding(run: Conflicts, at: int, other: int | None) -> Proposal:
    """Under a lock that the other step needs too, the thread is held back before it takes that."""
    note, held = run.note(at), at
    for taken in run.held_at(at):
        users = run.alike(taken)
        users = users[(users > taken) & (run.threads[users] != note.thread)]
        if other is None or ((users < other) & (run.threads[users] == run.threads[other])).any():
            held = taken
    rival = NONE if other is None else run.note(other).thread
    call = run.note(other).call if other is not None and note.call in ON_FILES else 0
    span = note.address, int(run.sizes[at]), bool(run.writes[at])
    return Proposal(at, other, Detour(note.thread, run.note(held).own_step, rival, *span, call))
