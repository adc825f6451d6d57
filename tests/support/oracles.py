"""The outcomes that x86-TSO and RC11 allow a litmus test, worked out from their definitions.

Neither shares a method with the kernel. TSO is a machine with a store buffer for each thread. RC11
is the axioms of Lahav, Vafeiadis, Kang, Hur and Dreyer, held against every candidate execution.
"""

from functools import cache, reduce
from itertools import permutations, product
from operator import or_
from typing import NamedTuple

CELLS = {"x": (0,), "y": (1,), "z": (2,), "w": (0, 1)}
LOCK = 3


def tso_outcomes(threads, *, buffers_stores=True):
    """A thread's state is its position, its buffer and the digits that it has read."""

    def written(memory, cells, value):
        return tuple(value if cell in cells else old for cell, old in enumerate(memory))

    def moves(operations, memory, position, buffer, digits):
        if buffer:
            yield written(memory, *buffer[0]), (position, buffer[1:], digits)
        if position == len(operations):
            return
        kind, variable, value, expected, order, _ = operations[position]
        cells, old, after = CELLS[variable], memory[CELLS[variable][0]], position + 1
        if kind == "R":
            own = [store for store in buffer if set(store[0]) & set(cells)]
            if not own or set(cells) <= set(own[-1][0]):  # or else it waits for that store
                read = "".join(str(own[-1][1] if own else memory[cell]) for cell in cells)
                yield memory, (after, buffer, digits + read)
        elif kind == "W" and order != "s" and buffers_stores:
            yield memory, (after, (*buffer, (cells, value)), digits)
        elif kind == "F" and order not in "sm":
            yield memory, (after, buffer, digits)
        elif buffer or (kind == "L" and memory[LOCK]):
            return
        elif kind in "LU":
            yield written(memory, (LOCK,), int(kind == "L")), (after, (), digits)
        else:
            writes = kind in "WX" or (kind == "C" and old == expected)
            read = str(old) if kind in "XC" else ""
            yield written(memory, cells, value) if writes else memory, (after, (), digits + read)

    @cache
    def ends(memory, states):
        following = [
            ends(changed, (*states[:at], state, *states[at + 1 :]))
            for at, operations in enumerate(threads)
            for changed, state in moves(operations, memory, *states[at])
        ]
        outcome = "".join(digits for *_, digits in states) + "".join(map(str, memory[:LOCK]))
        return frozenset().union(*following) or frozenset([outcome])

    return set(ends((0, 0, 0, 0), ((0, (), ""),) * len(threads)))


class Relation(tuple):
    """For each event, a bit for each that it is related to."""

    __slots__ = ()

    @classmethod
    def of(cls, size, holds):
        return cls(sum(1 << b for b in range(size) if holds(a, b)) for a in range(size))

    def __or__(self, other):
        return Relation(a | b for a, b in zip(self, other, strict=True))

    def __and__(self, other):
        return Relation(a & b for a, b in zip(self, other, strict=True))

    def __matmul__(self, other):
        return Relation(
            reduce(or_, (to for b, to in enumerate(other) if row >> b & 1), 0) for row in self
        )

    def closure(self):
        rows = list(self)
        for middle in range(len(rows)):
            rows = [row | rows[middle] if row >> middle & 1 else row for row in rows]
        return Relation(rows)

    def is_irreflexive(self):
        return not any(row >> a & 1 for a, row in enumerate(self))

    def is_acyclic(self):
        return self.closure().is_irreflexive()


class Event(NamedTuple):
    thread: int
    kind: str
    variable: str | None
    reads: bool
    writes: bool
    value: int
    expected: int
    order: str


def rc11_outcomes(threads):
    """All that RC11 allows, and those of them that some one order of running explains.

    In the second kind, program order, reads-from and the order of seq_cst events have no cycle.
    """
    allowed, in_order = set(), set()
    swaps = sum(operation.kind == "C" for thread in threads for operation in thread)
    for successes in product((True, False), repeat=swaps):
        events = list(_events(threads, iter(successes)))
        for parts in product(*(_histories(events, variable) for variable in "xyzm")):
            source = {read: write for _, sources in parts for read, write in sources.items()}
            shown = [source[at] for at, event in enumerate(events) if event.kind in "RXC"]
            shown += [order[-1] if order else None for order, _ in parts[:3]]
            outcome = "".join(str(_value(events, write)) for write in shown)
            if outcome not in in_order:
                verdicts = _judge(events, [order for order, _ in parts], source)
                for outcomes, holds in zip((allowed, in_order), verdicts, strict=True):
                    outcomes.update([outcome] * holds)
    return allowed, in_order


def _events(threads, successes):
    """A mutex is a variable m, which a lock swaps from 0 to 1."""
    for number, thread in enumerate(threads):
        for kind, variable, value, expected, order, failure in thread:
            if kind in "LU":
                locks = kind == "L"
                yield Event(number, kind, "m", locks, True, int(locks), 0, "a" if locks else "r")
                continue
            fails = kind == "C" and not next(successes)
            roles = kind in "RXC", kind in "WXC" and not fails
            place = None if kind == "F" else variable
            yield Event(number, kind, place, *roles, value, expected, failure if fails else order)


def _value(events, write):
    return 0 if write is None else events[write].value


def _histories(events, variable):
    """Each modification order, with the write that each read reads. None is the initial one."""
    own = [at for at, event in enumerate(events) if event.variable == variable]
    loads = [at for at in own if not events[at].writes]
    for order in permutations(at for at in own if events[at].writes):
        if any(a > b and events[a].thread == events[b].thread for a, b in _pairs(order)):
            continue
        updates = {b: a for a, b in zip((None, *order), order, strict=False) if events[b].reads}
        for chosen in product((None, *order), repeat=len(loads)):
            source = updates | dict(zip(loads, chosen, strict=True))
            if all(
                events[read].kind not in "CL"
                or events[read].writes == (_value(events, write) == events[read].expected)
                for read, write in source.items()
            ):
                yield order, source


def _pairs(order):
    return {(a, b) for at, a in enumerate(order) for b in order[at + 1 :]}


def _judge(events, orders, source):
    """Whether the execution is consistent, and whether it is in one order of running besides."""

    def relation(holds):
        return Relation.of(len(events), holds)

    def only(holds):
        return relation(lambda a, b: a == b and holds(events[a]))

    later = set().union(*map(_pairs, orders))
    same = only(lambda _: True)
    local = relation(lambda a, b: events[a].variable and events[a].variable == events[b].variable)
    po = relation(lambda a, b: a < b and events[a].thread == events[b].thread)
    rf = relation(lambda a, b: source.get(b) == a)
    mo = relation(lambda a, b: (a, b) in later)
    rb = local & relation(
        lambda a, b: (
            a in source
            and a != b
            and events[b].writes
            and (source[a] is None or (source[a], b) in later)
        )
    )
    eco = (rf | mo | rb).closure()
    if not (po | rf).is_acyclic() or not (po @ eco).is_irreflexive():
        return False, False

    writes, fences = only(lambda e: e.writes), only(lambda e: e.kind == "F")
    sequence = writes @ (same | po & local) @ writes @ (same | (rf @ writes).closure())
    release = only(lambda e: e.order in "rbs") @ (same | fences @ po)
    acquire = (same | po @ fences) @ only(lambda e: e.order in "abs")
    hb = (po | release @ sequence @ rf @ acquire).closure()
    if not (hb @ (same | eco)).is_irreflexive():
        return False, False

    sc = only(lambda e: e.order == "s")
    sc_fences = sc & fences
    po_elsewhere = po & Relation(~row for row in local)
    scb = po | po_elsewhere @ hb @ po_elsewhere | hb & local | mo | rb
    psc = (sc | sc_fences @ hb) @ scb @ (sc | hb @ sc_fences)
    psc |= sc_fences @ (hb | hb @ eco @ hb) @ sc_fences
    return psc.is_acyclic(), (po | rf | psc).is_acyclic()
