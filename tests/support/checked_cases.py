"""The planted errors of tests/programs/checks/, and what a report of each has to say."""

from support import PROGRAMS, answer, replay

FOLDER = PROGRAMS / "checks"
# By program and case: the cause, and the operations of the report's acts.
FINDINGS = {
    "heap": {
        "check_then_use": "use_after_free write free allocate",
        "after_another_malloc": "use_after_free write free allocate",
        "across_realloc": "use_after_free read free allocate",
        "locked_after_free": "use_after_free lock free allocate",
        "twice": "double_free free free allocate",
        "realloc_after_free": "double_free free free allocate",
        "inner_pointer": "invalid_free free allocate",
        "local_variable": "invalid_free free",
        "one_past": "overflow write allocate",
        "one_before": "overflow write allocate",
        "far_past": "overflow write allocate",
        "empty_block": "overflow read allocate",
        "shrunk": "overflow write allocate",
        "aligned": "overflow write allocate",
        "no_room_for_nul": "overflow write allocate",
        "unterminated": "overflow read allocate",
        "copied_from": "overflow read allocate",
        "system_call": "overflow write allocate",
        "ended_thread": "dead_stack write thread_exit",
    },
    "sync": {
        "foreign_unlock": "not_held unlock lock",
        "second_unlock": "not_held unlock",
        "foreign_read_unlock": "not_held unlock read_lock",
        "idle_rwlock": "not_held unlock",
        "wait_without_mutex": "not_held wait_with",
        "destroyed_mutex": "use_after_destroy lock destroy",
        "destroyed_condition": "use_after_destroy wait destroy",
        "destroyed_while_held": "destroy_in_use destroy lock",
        "destroyed_while_awaited": "destroy_in_use destroy await",
        "mutex_of_a_wait": "destroy_in_use destroy await",
        "freed_while_awaited": "free_in_use free await",
        "initialised_while_held": "init_in_use init lock",
        "second_join": "not_joinable join join",
        "detached_join": "not_joinable join detach",
    },
}


def marked_line(source, case, role):
    lines = enumerate(source.read_text().splitlines(), 1)
    (number,) = (at for at, line in lines if line.endswith((f"// {case}: {role}", f"// *: {role}")))
    return number


def check_finding(program, case, folder, *options):
    """Searches, holds the report against the program's comments, and replays the recording."""
    source = FOLDER / f"{program}.c"
    cause, first, *others = FINDINGS[program][case].split()
    (failure,) = answer("explore", source, "-o", folder, *options, "--", case, status=1)["failures"]
    outcome = failure["outcome"]
    kind = {"heap": "heap", "sync": "misuse"}[program]
    assert (outcome["kind"], outcome["cause"], outcome["status"]) == (kind, cause, None)
    wanted = [(first, marked_line(source, case, first))]
    for each in others:
        wanted += [(each, marked_line(source, case, each + " (earlier)" * (each == first)))]
    assert [(act["operation"], act["line"]) for act in outcome["acts"]] == wanted
    assert outcome["line"] == failure["story"][-1]["line"] == wanted[0][1]
    replayed = replay(failure["recording"])
    assert (replayed["outcome"], replayed["fingerprint"]) == (outcome, failure["fingerprint"])
    return failure
