"""Holds the memory models against their oracles, for stress.py."""

import itertools
import random

from support.litmus import (
    CLASSICS,
    STYLES,
    generate,
    outcomes_of,
    parse,
    reached,
    styled,
)
from support.models import NEEDED_ORDERS, hits_of
from support.oracles import tso_outcomes

WEAK_MODELS = ("c11", "tso")
CLASSIC_CASES = list(itertools.product(CLASSICS.values(), STYLES, WEAK_MODELS))
FEWEST_SCHEDULES, MOST_SCHEDULES = 1000, 125_000
MOST_OUTCOMES = 40  # with more, the rarest would take a search too long


def classic(number, folder):
    test, style, model = CLASSIC_CASES[number]
    allowed, _ = outcomes_of(styled(test, style), model)
    assert reached(styled(test, style), model, allowed, allowed, MOST_SCHEDULES) == allowed


def is_telling(test, model):
    """Whether the model differs from sequential consistency here, or would with weaker orders."""
    bare = " ".join(word.partition(":")[0] for word in test.split() if word[0] not in "FLU")
    consistent = tso_outcomes(parse(bare), buffers_stores=False)
    if len(consistent) > MOST_OUTCOMES:
        return False
    weakest, _ = outcomes_of(bare, model)
    return len(consistent) < len(weakest) <= MOST_OUTCOMES


def generated(seed, folder):
    model, draws = WEAK_MODELS[seed % 2], random.Random(seed)
    while not is_telling(test := generate(draws, model), model):
        pass
    allowed, within_reach = outcomes_of(test, model)
    found = reached(test, model, allowed, within_reach, MOST_SCHEDULES, FEWEST_SCHEDULES)
    assert found == within_reach, (model, test, found - within_reach, within_reach - found)
    return test


def correct_programs(seed, folder):
    for model in WEAK_MODELS:
        for name in NEEDED_ORDERS:
            assert not hits_of("structures", [name], model, 5000, seed=seed), (name, model)
        for check in ("all", "none"):
            assert not hits_of("ordered", [], model, 500, check=check, seed=seed), (check, model)
        assert not hits_of("ordered", ["crowded"], model, 10, seed=seed), model
