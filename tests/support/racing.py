"""Programs that end only once they have raced, as programs/replay/witness.h describes, and
programs whose races are to be found."""

import re

from support import PROGRAMS, answer, replay, round_trip

# In sync order a replay of it diverges, unless its threads happen to repeat every read.
RACY_COUNTER = PROGRAMS / "replay/racy_counter.c"
RACY_THROWS = PROGRAMS / "cxx/racy_throws.cpp"
RACY_CALLS = PROGRAMS / "calls/racing.c"
GROUPS_OF_CALLS = ("files", "pipes", "mappings", "shared", "futexes", "signals")
# In these, just the variables named racy_* race. programs/races/pairs.h says how to choose one.
PAIRED = [PROGRAMS / "races" / f"{name}.c" for name in ("orders", "lifetimes", "machine")]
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


def check_race_in_search(folder, program, variable, *options):
    """The search finds the race of this case, and `replay` and `races` find it in the recording."""
    options = "--check=races", f"--env=ONLY={variable}", "--schedules=20", *options
    (failure,) = answer("explore", program, "-o", folder, *options, status=1)["failures"]
    outcome = failure["outcome"]
    assert outcome["kind"] == "race"
    assert outcome["acts"][0]["object"].partition("+")[0] == variable
    assert replay(failure["recording"])["outcome"] == outcome
    (race,) = answer("races", failure["recording"], status=1)["races"]
    assert race["variable"] == variable
    both = [(access["thread"], access["line"]) for access in reversed(race["accesses"])]
    assert [(act["thread"], act["line"]) for act in outcome["acts"]] == both
    told = {(line["thread"], line["line"]) for line in failure["story"][:-1]}
    assert both[1] in told
    return failure
