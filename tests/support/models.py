"""Searches of the programs in tests/programs/models, which neither shrink nor record."""

from ringprint.engines import prepare
from ringprint.scenario import resolve
from ringprint.scenario.model import Explore
from ringprint.search.exploration import searcher_for, with_checks
from ringprint.search.sharing import search

from support import PROGRAMS

MODELS = PROGRAMS / "models"
# The orders that each structure needs, by their names in structures.c.
NEEDED_ORDERS = {
    "deque": "push take steal see_bottom grow see_array",
    "queue": "see_next swing_tail see_tail protect scan let_go",
    "seqlock": "begin_write end_write begin_read end_read",
    "ring": "fill see_filled drain see_drained",
}
WEAKENINGS = [(name, order) for name, orders in NEEDED_ORDERS.items() for order in orders.split()]


def hits_of(program, args, model, schedules, *, check="all", seed=0, keep_going=False):
    options = {"args": list(args), "cflags": ["-O1"], "seed": seed, "scheduler": "seeded"}
    scenario = resolve(MODELS / f"{program}.c", options)
    asked = Explore().replaced(memory_model=model, check=check)
    boot = with_checks(prepare(scenario, for_command="explore"), asked)
    return search(searcher_for(scenario, boot, "mix", keep_going=keep_going), schedules).hits
