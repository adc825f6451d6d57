"""How soon a search finds a weakened memory order, and what a weak model costs."""

import os
import statistics

from support.models import NEEDED_ORDERS, hits_of

SCHEDULES, SEEDS = 2000, 10


def _found_at(name, order, model, seed):
    hits = hits_of("structures", [name, order], model, SCHEDULES, seed=seed)
    return hits[0].schedule + 1 if hits else SCHEDULES + 1


def _seconds(model):
    """Of the host's cores, for the four correct structures."""
    before = os.times()
    for name in NEEDED_ORDERS:
        assert not hits_of("structures", [name], model, SCHEDULES, check="heap,sync")
    return sum(os.times()[:4]) - sum(before[:4])


def search(table):
    cases = [(name, orders, "c11") for name, orders in NEEDED_ORDERS.items()]
    for name, orders, model in (*cases, ("deque", "take", "tso"), ("queue", "protect", "tso")):
        found = [
            _found_at(name, order, model, seed) for order in orders.split() for seed in range(SEEDS)
        ]
        table.add(f"{name}, {model}: schedules to a bug, median", statistics.median(found), unit="")
        table.add(f"{name}, {model}: worst", max(found), most=SCHEDULES, unit="")
    consistent = _seconds("sc")
    for model in ("tso", "c11"):
        table.add(f"{model} ÷ sc", _seconds(model) / consistent)
