"""Programs that end only once they have raced, as programs/replay/witness.h describes."""

import re

from support import PROGRAMS, replay, round_trip

# In sync order a replay of it diverges, unless its threads happen to repeat every read.
RACY_COUNTER = PROGRAMS / "replay/racy_counter.c"
RACY_THROWS = PROGRAMS / "cxx/racy_throws.cpp"
RACY_CALLS = PROGRAMS / "calls/racing.c"
GROUPS_OF_CALLS = ("files", "pipes", "mappings", "shared", "futexes", "signals")
_CHANGES = 20


def assert_raced(recorded):
    assert (recorded["outcome"]["kind"], recorded["outcome"]["status"]) == ("exit", 0)
    seen = re.fullmatch(r"(\d+) changes in \d+ looks: \w+\n", recorded["output"])
    assert int(seen[1]) >= _CHANGES


def race_and_replay(folder, program, *options):
    """Records a race, checks that both kinds of replay see the same, and returns the output."""
    recorded = round_trip(folder, program, *options)
    assert_raced(recorded)
    assert replay(recorded, "--parallel")["output"] == recorded["output"]
    return recorded["output"]
