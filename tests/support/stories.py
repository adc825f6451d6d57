"""What the story of each planted bug has to say.

A cause is a list of patterns with semicolons between them. Each has to match a step, in this order,
among the failing schedule's steps and then those of the nearest one that passes.
"""

import re

MOST_LINES = 29
_BETWEEN_STORES = "writes has_name = 1; reads has_name = 1; reads has_address = 0"


def _lost(name):
    return f"reads {name} = ; reads {name} = ; writes {name} = ; writes {name} = "


C_CAUSES = {
    "aba": r"reads next\[1\] = 2; swaps top from 1 to 2; top from 3 to 1; swaps top from 1 to 2",
    "after_long_prelude": _lost("finished"),
    "amid_long_work": "writes summary_valid = true; reads summary = 0; writes summary = 999",
    "behind_sleep": _lost("next_ticket"),
    "behind_spin": "writes answered = 4; reads verdict = 0; writes verdict = 1",
    **{f"between_stores_{writers}": _BETWEEN_STORES for writers in (3, 10, 20, 100)},
    "check_then_act": "reads seats = [12]; updates seats from 1 to 0; updates seats from 0 to -1",
    "double_checked_init": "writes instance; reads instance = block 1; reads .*retries.* = 0",
    "double_release": "references from 1 to 0; reads references = 0; reads references = 0",
    "early_slot_release": r"posts empty; writes slots\[.\]; reads slots\[.\]",
    "forgotten_unlock": "^locks lock; reads busy = true; ends; waits to lock lock",
    "lock_cycle": r"^locks forks; ^locks forks; ^locks forks; ^locks forks; waits to lock forks",
    "lock_order": "^locks .*_lock; ^locks .*_lock; waits to lock .*_lock; waits to lock .*_lock",
    "lost_update": _lost("hits"),
    "lost_wakeup": "reads ready = false; writes ready = true; signals changed; ^waits on changed",
    "missing_barrier": r"writes posted\[.\] = 2; reads posted\[.\] = 2",
    "missing_join": r"reads halves\[0\] = 0; writes halves\[0\] = 21",
    "missing_while": "waits on has_item; writes items = 0; wakes from waiting; reads items = 0",
    "null_after_check": "reads open_log = &the_log; writes open_log = NULL; reads open_log = NULL",
    "peterson_swapped": r"writes turn; writes turn; reads wants.* = false; writes wants.* = true",
    "publish_before_data": "writes published = true; reads message = 0; writes message = 42",
    "reused_argument": r"writes ids\[0\] = 1; reads ids\[0\] = 1; reads ids\[0\] = 1",
    "signal_for_broadcast": "waits on opened; waits on opened; signals opened",
    "sleep_for_join": "its sleep ends; reads result = 0; writes result = 42",
    "split_critical_section": "writes current = 45; unlocks; reads current = 45; reads savings",
    "test_then_set": _lost("locked"),
    "torn_snapshot": "sequence from 0 to 1; reads sequence = 1; reads width; reads height",
    "use_after_free": "unlocks lock; (writes cached->value|frees block 1); reads entry->value",
    "use_before_init": "reads batch_size = 0; writes batch_size = 8",
    "wait_holding_lock": "^locks lock; waits on filled; waits to lock lock",
    "write_under_read_lock": f"read-locks lock; {_lost('member_count')}",
    "wrong_lock": r"^locks (back|front)\.lock; " + _lost(r"front\.stock"),
}
CXX_CAUSES = {
    "lock_order": r"^locks bank::\w+\.mutex; ^locks bank::; waits to lock; waits to lock",
    "load_then_store": _lost("load_then_store::tickets"),
    "unlocked_vector": r"reads entries\..*emplace_back; writes entries\.; writes entries\.",
    "lost_wakeup": "reads is_ready = false; writes is_ready = true; signals; ^waits on changed",
    "missing_notify": "reads stage = 0; waits in futex on stage; writes stage = 1",
    "empty_queue": "reads jobs.*empty; unlocks mutex; writes jobs.*pop_front; reads jobs.*::at",
    "expired_pointer": "reads .*::expired; updates .*shared_ptr::reset; reads .*weak_ptr::lock",
    "set_twice": "writes .*set_value; reads is_set = false; reads .*set_value",
}


def check_story(failure, cause):
    """`failure` is as in the JSON of `explore`."""
    assert len(failure["story"]) <= MOST_LINES
    lines = [*failure["story"], *(failure["passing"] or {"lines": []})["lines"]]
    actions = [
        line["action"] for line in lines if line["operation"] != "switch" or "sleep" in cause
    ]
    rest = iter(actions)
    for pattern in cause.split("; "):
        assert any(re.search(pattern, action) for action in rest), (pattern, actions)


def check_weak_story(failure):
    """It has the load that saw an old store or, for a race or a heap error, the steps to blame."""
    story, acts = failure["story"], failure["outcome"]["acts"]
    assert len(story) <= MOST_LINES
    told = {(line["thread"], line["line"]) for line in story[:-1]}
    assert {(act["thread"], act["line"]) for act in acts[:2]} <= told
    assert acts or any(re.search("has stored|counts as later", line["action"]) for line in story)
