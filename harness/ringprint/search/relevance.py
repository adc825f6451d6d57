"""Chooses the steps that a failure depends on.

It starts from the ending, and from each departure that the shrinker could not drop. From a step it
goes on to the write that it read, the steps of other threads that it conflicts with, and the reads
of its own thread that came just before. Each link has a cost, and the cheapest steps are kept.
Values in registers are not seen, so the last kind of link is a guess, and costs most.
"""

import heapq
from collections import Counter
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from math import log10

import numpy as np

from ringprint.elf.symbols import Symbols
from ringprint.engines.notes import ANSWERS, PREEMPTIONS, NoteKind, Trait
from ringprint.recording import Outcome
from ringprint.recording.layout import STDERR, STDOUT, Entries, Sync, Syscall
from ringprint.search.conflicts import FUTEX, ON_FILES, TAKEN, TAKES, Conflicts

_MOST_STEPS, _MOST_HANDOVERS = 21, 4  # with four gaps, a story stays under 30 lines
_MOST_COST = 4.5
_FEW_DEPARTURES = 8
_MOST_WAITERS = 10
_MOST_VISITS = 200
_LOOKED_AT = 400  # of a thread's nearest steps
_DEPARTURES = (*PREEMPTIONS, *ANSWERS, NoteKind.SLICE)
_WAITS = (Sync.WAIT, Sync.SEM_WAIT, Sync.BARRIER, FUTEX)
_WAKES = (Sync.SIGNAL, Sync.BROADCAST, Sync.SEM_POST, FUTEX)

_Links = Iterator[tuple[float, int | None]]  # each with its cost


class Relevance:
    def __init__(self, run: Conflicts, outcome: Outcome, symbols: Symbols) -> None:
        self._run, self._outcome, self._symbols = run, outcome, symbols
        self._line_of = cache(symbols.place)
        is_taken = np.isin(run.kinds, TAKEN)
        is_complaint = (run.calls == Syscall.WRITE) & (run.notes.steps["address"] == STDERR)
        self._first_start = min(run.started_at.values(), default=0)
        of_files = np.isin(run.calls, ON_FILES) & ~is_complaint
        of_files[: self._first_start] = False
        of_files &= len(np.unique(run.threads[of_files])) > 1
        is_memory = run.calls == 0
        is_telling = is_memory | np.isin(run.calls, (*_WAITS, *_WAKES, Syscall.FREE))
        self._is_of_files = is_taken & of_files
        is_library_call = run.traits & Trait.INTERNAL > 0
        self._is_shared = is_taken & (of_files | (run.is_shared & (is_telling | is_library_call)))
        self._is_input = (
            self._is_shared
            & run.reads
            & ~np.isin(run.calls, (*_WAKES[:3], Syscall.WRITE))
            & ~is_library_call
        )
        self._is_own_read = run.is_plain_read & (run.traits & Trait.LIBRARY == 0)
        _, which, counts = np.unique(run.notes.steps["pc"], return_inverse=True, return_counts=True)
        self._visits = counts[which]  # for each step, how often its instruction ran
        self._is_rare = self._visits < _LOOKED_AT // 4

    def chosen(self, decisive: tuple[int, ...] = ()) -> dict[int, float]:
        """Each step with its cost, the cheapest first. `decisive` are known to matter."""
        queue = [(cost, -at) for cost, at in self._seeds(decisive) if at is not None]
        heapq.heapify(queue)
        costs: dict[int, float] = {}
        seen: set[int] = set()
        rounds: Counter[object] = Counter()
        while queue and len(costs) < _MOST_STEPS and len(seen) < _MOST_VISITS:
            cost, negated = heapq.heappop(queue)
            if -negated in seen:
                continue
            seen.add(at := -negated)
            # A loop's earlier rounds say little that its later ones do not.
            note = self._run.note(at)
            if cost > 0 and note.kind == NoteKind.STEP:
                place = note.thread, note.stack, note.what
                deed = note.thread, self._line(at), note.what, note.address, note.value
                cost += (1.25 if self._run.writes[at] else 1.75) * rounds[place]
                cost += _MOST_COST * rounds[deed] * note.is_access
                if cost > _MOST_COST:
                    continue
                rounds.update([place, deed])
            if (shown := self._shown(at)) is not None:
                costs.setdefault(shown, cost)
            is_set_up = cost > 2 and at < self._first_start
            for more, other in () if is_set_up else self._links(at):
                if other is not None:
                    more += 3 * self._run.is_bookkeeping(other)
                    if cost + more <= _MOST_COST:
                        heapq.heappush(queue, (cost + more, -other))
            if cost <= 2.5 and self._is_shared[at]:
                for more, other in self._locking_around(at):
                    heapq.heappush(queue, (max(cost + more, _MOST_COST - 1), -other))
        return costs | dict.fromkeys(
            islice(self._handovers(sorted(costs)), _MOST_HANDOVERS), _MOST_COST
        )

    def _handovers(self, steps: list[int]) -> Iterator[int]:
        """Without these releases, two threads would seem to hold one lock."""
        run = self._run
        takes = [at for at in steps if run.is_locking[at] and run.calls[at] in TAKES]
        for at in takes:
            is_passed_on = any(other > at and run.conflict(at, other) for other in takes)
            if is_passed_on and (release := self._release(at)) and release not in steps:
                yield release

    def _release(self, taken: int) -> int | None:
        run = self._run
        own = run.own(taken, 1, run.is_locking & (run.starts == run.starts[taken]))
        return next((at for at in islice(own, 1) if run.calls[at] == Sync.UNLOCK), None)

    def _shown(self, at: int) -> int | None:
        """The step whose line stands for this one."""
        run, kind = self._run, self._run.kinds[at]
        if kind == NoteKind.COPIES:
            return next(iter(run.same_step(at)), at)
        if kind == NoteKind.RETURNS and run.kinds[at - 1] == NoteKind.OVERDUE:
            return at - 1
        if kind in ANSWERS:
            steps = run.same_step(at)
            return steps[-1 if kind == NoteKind.SPURIOUS else 0] if steps else None
        if kind in (NoteKind.PENDING, NoteKind.STUCK):  # whose thread's last note may tell of it
            last = next(run.own(at, -1, run.kinds >= 0), at)
            is_same = run.note(last).own_step == run.note(at).own_step
            is_told = run.kinds[last] in (NoteKind.PREEMPTED, NoteKind.SLICE, NoteKind.LEAVES)
            return last if is_same and is_told and run.note(last).what == run.note(at).what else at
        return at

    def _seeds(self, decisive: tuple[int, ...]) -> _Links:
        run = self._run
        yield from ((0, at) for at in decisive)
        # Of many, the shrinker has probably run out of time before it could drop the harmless ones.
        departures = run.of_kind(*PREEMPTIONS, *ANSWERS)
        cost = 0 if len(departures) <= _FEW_DEPARTURES else _MOST_COST - 0.25
        yield from ((cost, at) for at in departures[-_FEW_DEPARTURES:])
        for at in run.of_kind(NoteKind.LAST):
            yield -1, at
            yield from ((0, each) for each in self._acts(at))
        if self._outcome.kind in ("deadlock", "timeout"):
            ends = run.of_kind(NoteKind.STUCK, NoteKind.PENDING)
            waiters = [at for at in ends if run.calls[at] != Sync.JOIN] or ends
            # Those that hold a lock may form a cycle. Of the others, two stand for all at a place.
            holders = [at for at in waiters if run.held_at(at)]
            places: Counter[object] = Counter()
            for at in (each for each in waiters if each not in holders):
                places[place := (run.note(at).pc, run.note(at).address)] += 1
                holders += [at] * (places[place] <= 2)
            yield from ((0, at) for at in holders[:_MOST_WAITERS])
        if self._outcome.kind == "exit":
            writes = [at for at in run.where(Syscall.WRITE)[-64:] if run.note(at).address == STDOUT]
            yield from ((2 + n, at) for n, at in enumerate(writes[:-3:-1]))

    def _acts(self, last: int) -> Iterator[int]:
        """The steps that a check has blamed."""
        run = self._run
        for act in self._outcome.acts:
            if act.operation == "allocate":
                continue
            steps = run.of_thread(act.thread)
            steps = steps[np.isin(run.kinds[steps], TAKEN)]
            pcs = run.notes.steps["pc"][steps]
            there = [
                pc for pc in np.unique(pcs).tolist() if self._line_of(pc) == (act.file, act.line)
            ]
            steps = steps[np.isin(pcs, there)][::-1][:_LOOKED_AT].tolist()
            blamed = [at for at in run.same_step(last) if at != last]
            fits = (at for at in steps if any(at == b or run.conflict(at, b) for b in blamed))
            is_call = act.operation not in ("read", "write", "atomic_read", "atomic_write")
            alike = (at for at in steps if bool(run.calls[at]) == is_call)
            yield from islice(chain(fits, alike), 1)

    def _links(self, at: int) -> _Links:
        run, note = self._run, self._run.note(at)
        if note.kind in (*_DEPARTURES, NoteKind.COPIES):
            # A thread may be switched out before a step that concerns no other.
            steps = run.same_step(at)
            is_private = (
                note.kind not in ANSWERS and note.is_access and not run.is_shared[steps].any()
            )
            yield from ((4 if is_private else 0.25, each) for each in steps)
        else:
            yield from ((0, each) for each in run.same_step(at, _DEPARTURES))
        if note.kind == NoteKind.STALE:
            yield from ((1, run.source(each, run.note(each).value)) for each in run.same_step(at))
        if note.kind in (*PREEMPTIONS, NoteKind.SLICE):
            yield from self._near(at, -1, self._is_shared, 0.5)
            yield from self._near(at, 1, self._is_shared, 1.5)
            yield from self._just_released(at)
        elif note.kind == NoteKind.LAST:
            yield from self._links_of_ending(at)
        elif note.kind == NoteKind.STUCK or (note.call in TAKES and note.result != 0):
            yield from self._links_of_wait(at)
        elif note.kind not in ANSWERS and not (run.is_locking[at] or note.call == Sync.THREAD_EXIT):
            yield from self._links_of_step(at)

    def _just_released(self, at: int) -> _Links:
        """The critical section that a thread has left as it is switched out."""
        run = self._run
        steps = islice(run.own(at, -1, self._is_own_read | self._is_shared | run.is_locking), 3)
        for each in steps:
            if run.calls[each] == Sync.UNLOCK and run.is_shared[each]:
                cost = 2 + self._routine(each, at)
                yield cost, each
                yield cost + 0.5, next(run.own(each, -1, self._is_own_read | self._is_shared), None)

    def _links_of_ending(self, at: int) -> _Links:
        run = self._run
        if self._outcome.kind == "fault":
            yield from ((0, each) for each in run.same_step(at))
        yield from self._near(at, -1, self._is_input, 0.5)
        # A value may have waited in a local variable through a long loop.
        yield from self._near(at, -1, self._is_input & self._is_rare, 2.5)
        # What the failing line read of the thread's own memory helps to make sense of it.
        reads = list(islice(run.own(at, -1, self._is_own_read), 3))
        line = self._line(reads[0]) if reads and self._outcome.kind == "exit" else self._line(at)
        yield from ((2, each) for each in reads if self._line(each) == line)

    def _links_of_wait(self, at: int) -> _Links:
        run = self._run
        if run.calls[at] in TAKES:
            for holder in run.holders(at):
                yield 0.25, holder
                if run.threads[holder] != run.threads[at]:
                    yield from self._near(holder, 1, self._is_shared, 1.5)
                    yield 1.5, next(run.own(holder, 1, run.calls == Sync.THREAD_EXIT), None)
            return
        steps = run.alike(at)
        wakes = steps[np.isin(run.calls[steps], _WAKES) & (run.threads[steps] != run.threads[at])]
        yield from ((0.75 + 2 * n, each) for n, each in enumerate(wakes[:-3:-1].tolist()))
        yield from self._near(at, -1, self._is_input & (run.calls == 0), 0.5)
        yield from ((2.5, each) for each in run.held_at(at)[:2])

    def _links_of_step(self, at: int) -> _Links:
        run, note = self._run, self._run.note(at)
        if note.kind in (NoteKind.RETURNS, NoteKind.LEAVES):
            yield from ((1, each) for each in run.same_step(at))
        if note.is_access and run.reads[at] and (source := run.source(at)) is not None:
            start = run.started_at.get(note.thread, 0)
            is_set_up = source < start and run.is_bound(source, at) and not run.is_shared[source]
            is_early = is_set_up or source < self._first_start
            yield 3.5 if is_early else 0.75 if run.is_shared[at] else 2, source
        elif note.is_access and run.reads[at] and not run.is_shared[at]:
            yield 0.5, self._written_beside(at)
        for direction in (-1, 1):
            other = run.rival(at, direction)
            if other is not None and not run.is_bound(*sorted((at, other))):
                yield 1.25, other
        if self._is_of_files[at]:  # such as the two ends of a pipe, or two uses of a path
            others = np.flatnonzero(self._is_of_files & (run.threads != note.thread))
            middle = int(others.searchsorted(at))
            yield from ((2.25, each) for each in others[max(middle - 1, 0) : middle + 1].tolist())
        yield from self._near(at, -1, self._is_input, 1.5 if run.writes[at] else 2)

    def _written_beside(self, at: int) -> int | None:
        """Where nothing was ever written, another thread may have written the wrong element."""
        run, size = self._run, int(self._run.sizes[at])
        start = int(run.starts[at])
        steps = run.touching(max(start - size, 0), 3 * size)
        steps = steps[(steps < at) & run.writes[steps] & (run.sizes[steps] == size)]
        last = steps[run.is_shared[steps] & (run.threads[steps] != run.threads[at])][-1:].tolist()
        return next(
            (each for each in last if self._is_one_variable(start, int(run.starts[each]))), None
        )

    def _is_one_variable(self, *addresses: int) -> bool:
        names = {(self._symbols.variable(each) or "").partition("+")[0] for each in addresses}
        return len(names) == 1

    def _near(self, at: int, direction: int, mask: Entries, cost: float) -> _Links:
        """The thread's nearest steps, one for each address and direction of access."""
        run, own_line = self._run, self._line(at)
        seen: set[tuple[int, bool]] = set()
        for each in islice(run.own(at, direction, mask), _LOOKED_AT):
            if each < self._first_start < at:
                return
            key = int(run.starts[each]), bool(run.writes[each])
            if key in seen or (seen and run.is_bookkeeping(each) and cost > 1):
                continue
            is_same_data = run.sizes[at] and run.starts[at] == run.starts[each]
            if is_same_data or self._line(each) == own_line:
                yield min(cost, 0.75) + 0.25 * len(seen), each
            else:
                yield cost + 1.25 * len(seen) + self._routine(each, at), each
            seen |= set() if run.is_bookkeeping(each) else {key}
            if len(seen) == 4:
                return

    def _routine(self, at: int, beside: int) -> float:
        """A step that a run takes far more often than the one beside it probably has other work."""
        return 2 * max(log10(self._visits[at] / self._visits[beside] / 4), 0)

    def _locking_around(self, at: int) -> Iterator[tuple[float, int]]:
        run = self._run
        for taken in run.held_at(at)[:1]:
            yield 2, taken
            if release := self._release(taken):
                yield 2.25, release

    def _line(self, at: int) -> object:
        return self._line_of(self._run.note(at).pc)
