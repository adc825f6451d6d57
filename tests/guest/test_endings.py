"""However a program ends, that is an outcome with a line, and a replay reaches it unaided."""

import pytest
from support import (
    PROGRAMS,
    ROOT,
    answer,
    cli,
    define,
    line_of,
    place_of,
    replay,
    round_trip,
    write,
)

WHILE_BUSY = PROGRAMS / "endings/while_busy.c"

ENDINGS = {
    "exit": ("exit(7)", "exit", 7, "status 7"),
    "assert": ("assert(zero)", "assert", 134, "assert"),
    "abort": ("abort()", "assert", 134, "abort"),
    "null pointer": ("*null = 1", "fault", 139, "null"),
    "null pointer inside libc": ("zero = strlen((char *)null)", "fault", 139, "null"),
    "null mutex": ("pthread_mutex_lock((void *)null)", "fault", 139, "null"),
    "stack overflow": ("zero += end(depth + 1)", "fault", 139, "stack"),
    "division": ("depth /= zero", "fault", 136, "division"),
    "kernel memory": ("*(volatile long *)0x100000 = 1", "fault", 139, "kernel"),
    "a ring": ("*(volatile long *)0xffff800000400000 = 1", "fault", 139, "kernel"),
    "a wild pointer": ("*(volatile long *)0xdead000000000000 = 1", "fault", 139, "wild"),
    "a constant": ('*(volatile char *)"text" = 1', "fault", 139, "read-only"),
    "a huge frame": ("volatile char big[40 << 20]; big[0] = 1", "fault", 139, "stack"),
    "wide division": ("zero = ((__int128)depth << 70) / zero", "fault", 136, "division"),
    "illegal instruction": ("__builtin_trap()", "fault", 132, "instruction"),
}


@pytest.mark.parametrize("scheduler", ["parallel", "seeded"])
@pytest.mark.parametrize("name", ENDINGS)
def test_an_ending_while_another_thread_runs(tmp_path, name, scheduler):
    statement, kind, status, words = ENDINGS[name]
    recorded = round_trip(
        tmp_path, WHILE_BUSY, define("ENDING", statement), "--scheduler", scheduler
    )
    outcome = recorded["outcome"]
    assert (outcome["kind"], outcome["status"]) == (kind, status)
    assert (outcome["file"], outcome["line"]) == (WHILE_BUSY.name, line_of(WHILE_BUSY, "ends"))
    assert words in outcome["description"]
    if scheduler == "parallel":
        assert replay(recorded, "--parallel")["outcome"] == outcome


@pytest.mark.parametrize("options", [["--order", "sync"], [], ["--scheduler", "seeded"]])
@pytest.mark.parametrize("loop", ["for (;;) {}", "while (!flag) {}", "for (;;) sleep(1000);"])
def test_a_timeout(tmp_path, loop, options):
    source = f"#include <unistd.h>\nvolatile int flag;\nint main(void) {{\n    {loop}\n}}\n"
    timeout = 0.1 if "seeded" in options else 0.5  # the host's time, in which the CPUs start too
    recorded = round_trip(tmp_path, source, "--timeout", timeout, "--cflags", "-O2", *options)
    assert (recorded["outcome"]["kind"], recorded["outcome"]["line"]) == ("timeout", 4)


def test_a_deadlock_has_no_status_that_could_meet_an_expectation(tmp_path):
    source = ROOT / "scenarios" / "deadlock.c"
    text = f'[program]\nsources = ["{source}"]\n[expect]\noutcome = "any"\nstatus = 0\n'
    (scenario,) = answer("run", write(tmp_path / "any.toml", text), status=1)["scenarios"]
    assert (scenario["outcome"]["kind"], scenario["outcome"]["status"]) == ("deadlock", None)


def test_the_first_of_several_exits_wins(tmp_path):
    source = PROGRAMS / "endings/several_exits.c"
    for _ in range(5):
        recorded = round_trip(tmp_path, source)
        assert recorded["outcome"]["status"] in (1, 2, 3, 4)
        assert replay(recorded, "--parallel")["outcome"] == recorded["outcome"]


@pytest.mark.parametrize("scheduler", ["parallel", "seeded"])
def test_a_deadlock_names_who_holds_what_and_who_waits_where(tmp_path, scheduler):
    source = PROGRAMS / "endings/crossed_locks.c"
    recorded = round_trip(tmp_path, source, "--scheduler", scheduler)
    outcome = recorded["outcome"]
    assert (outcome["kind"], outcome["line"]) == ("deadlock", line_of(source, "main waits"))
    lines = cli("show", recorded["recording"]).stdout.splitlines()
    for words in (
        ["right", "thread 1", place_of(source, "main waits")],
        ["left", "thread 0", place_of(source, "other waits")],
    ):
        assert any(all(word in line for word in words) for line in lines)
