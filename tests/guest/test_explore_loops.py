"""Loops in a search: those that never end, those that wait, and those that only seem to."""

import pytest
from support import PROGRAMS, answer, cli, record, replay
from support.searches import failures, two_threads

SHARED = "atomic_int go, late, held[2]; long count; pthread_mutex_t lock;"
TOO_LATE = "if (!late) go = 1;"
IDLE = "for (int i = 0; i < 200 && !late; i++);"
WATCHDOG = PROGRAMS / "explore/watchdog.c"
LOCKED_POLL = (
    "for (int seen = 0; !seen; pthread_mutex_unlock(&lock)) pthread_mutex_lock(&lock), seen = go;"
)


def take_both(first, second):
    take = "for (int free = 0; !atomic_compare_exchange_weak(&held[{}], &free, 1);) free = 0;"
    return f"{take.format(first)} {take.format(second)} held[0] = held[1] = 0;"


def actions(failure, thread):
    return [line["action"] for line in failure["story"] if line["thread"] == thread]


@pytest.mark.parametrize(
    ("first", "second", "level"),
    [
        (TOO_LATE, "late = 1; while (!go);", 0),
        (TOO_LATE, "late = 1; while (!go) sched_yield();", 2),
        (TOO_LATE, f"late = 1; {LOCKED_POLL}", 0),
        ("pthread_mutex_lock(&lock);", "while (pthread_mutex_trylock(&lock));", 0),
        (
            "pthread_mutex_lock(&lock); while (!go);",
            f"{IDLE} pthread_mutex_lock(&lock); go = 1;",
            0,
        ),
        ("if (late) for (;;);", "late = 1;", 0),
        (take_both(0, 1), take_both(1, 0), 0),
        (take_both(0, 1), take_both(1, 0), 2),
    ],
    ids=["load", "yield", "lock", "try", "blocked", "nothing", "crossed", "crossed -O2"],
)
def test_spinning_for_ever_is_reported_at_once(tmp_path, first, second, level):
    program = two_threads(tmp_path, first, second, SHARED)
    searched = answer("explore", program, f"--cflags=-O{level}", status=1)
    (failure,) = searched["failures"]
    assert searched["steps"] < 20_000
    assert (failure["outcome"]["kind"], failure["outcome"]["cause"]) == ("timeout", "step_limit")
    assert failure["outcome"]["description"].startswith("livelock")
    assert replay(failure["recording"])["outcome"] == failure["outcome"]


@pytest.mark.parametrize(
    ("loop", "level"),
    [
        ("for (int i = 0; i < 20000 && !go; i++);", 0),
        ("for (int i = 0; i < 20000 && !go; i++);", 2),
        ("for (double x = 0; x < 20000 && !go; x++);", 2),
        ("volatile int far[9000]; for (far[8000] = 0; far[8000] < 20000 && !go; far[8000]++);", 2),
        ("while (!go && clock() / 20000 == 0);", 2),
        ("while (!go && __builtin_ia32_rdtsc() >> 24 == 0);", 2),
        ("for (short draw = 1; !go && draw % 4096;) getentropy(&draw, 2);", 2),
    ],
    ids=["stack", "register", "vector", "far stack", "clock", "cycle counter", "entropy"],
)
def test_a_loop_that_will_end_is_no_livelock(tmp_path, loop, level):
    program = two_threads(tmp_path, "while (!late);", f"{loop} late = 1;", SHARED)
    assert answer("explore", program, f"--cflags=-O{level}", "--schedules", 3)["failures"] == []


def test_a_livelock_that_counts_is_shrunk_to_a_fair_schedule(tmp_path):
    program = two_threads(tmp_path, TOO_LATE, "late = 1; while (!go) count++;", SHARED)
    (failure,) = failures(program, "--timeout", 0.2)
    assert failure["outcome"]["description"] == "the run reached its limit of steps"
    assert failure["preemptions"] == 0
    assert actions(failure, 1)[-1] == "reads late = 1"
    assert replay(failure["recording"])["outcome"] == failure["outcome"]


@pytest.mark.parametrize("runtime", [1, 2])
def test_schedules_on_both_sides_of_the_step_limit(tmp_path, runtime):
    loop = "for (int i = late ? 60000 : 30000; i; i--) count++;"
    program = two_threads(tmp_path, "late = 1;", loop, SHARED)
    arguments = "--timeout", 0.1, "--runtime", runtime, "-k", "--schedules", 6, "--seed", 1
    (failure,) = failures(program, *arguments)
    assert failure["outcome"]["cause"] == "step_limit"
    assert failure["count"] < 6


def test_the_story_of_a_long_run_ends_where_the_run_does(tmp_path):
    loop = "for (;;) count++;"
    program = two_threads(tmp_path, loop, loop, SHARED)
    finished = cli("explore", program, "--timeout", 0.15)
    (heading,) = (line for line in finished.stdout.splitlines() if line.startswith("Schedule"))
    *_, last = (line for line in finished.stdout.splitlines() if line.startswith("  thread"))
    assert heading.split()[-1] == last.split()[1]
    assert "with 0 preemptions" in finished.stdout
    assert "other steps" in finished.stdout
    assert finished.stdout.count("\n  thread") < 30


WAITS = [
    ("", "while (!go) count++;"),
    ("sleep(5);", "while (!go);"),
    ("sleep(3600);", "while (!go) count++;"),
    ("sleep(100);", "while (!go) count++, sched_yield();"),
    ("sleep(100);", "while (!go) count++, usleep(10);"),
    ("for (int i = 0; i < 30; i++) sleep(1);", "while (!go) count++;"),
    ("sleep(100);", LOCKED_POLL),
]


@pytest.mark.parametrize(("setter", "waiter"), WAITS)
def test_waiting_in_a_loop_takes_few_steps(tmp_path, setter, waiter):
    program = two_threads(tmp_path, f"{setter} go = 1;", waiter, SHARED)
    searched = answer("explore", program, "--schedules", 30)
    assert searched["steps"] < 30 * 100_000  # a step is a microsecond


@pytest.mark.parametrize(("setter", "waiter"), WAITS[2:6])
def test_the_seeded_scheduler_waits_within_its_limit_too(tmp_path, setter, waiter):
    program = two_threads(tmp_path, f"{setter} go = 1;", waiter, SHARED)
    recorded = record(program, tmp_path / "rec", "--scheduler", "seeded", "--timeout", 0.3)
    assert recorded["outcome"]["kind"] == "exit"
    assert replay(recorded)["fingerprint"] == recorded["fingerprint"]


def test_a_bug_after_a_long_wait_is_found(tmp_path):
    waiter = "while (!go) sched_yield(); assert(count);"
    program = two_threads(tmp_path, "sleep(60); go = 1; count = 1;", waiter, SHARED)
    (failure,) = failures(program, "--timeout", 0.2)
    assert (failure["outcome"]["kind"], failure["preemptions"]) == ("assert", 1)


@pytest.mark.parametrize("work", ["(void)0", "count++", "sched_yield()", "usleep(100)"])
def test_a_loop_that_only_looks_like_waiting_wakes_no_watchdog(tmp_path, work):
    flags = f"--cflags=-DWORK={work}"
    assert answer("explore", WATCHDOG, flags, "--schedules", 20)["failures"] == []
    recorded = record(WATCHDOG, tmp_path / "rec", flags, "--scheduler", "seeded")
    assert recorded["outcome"]["kind"] == "exit"


def test_nor_does_it_hide_a_bug_that_needs_the_sleep_to_last(tmp_path):
    loop = "for (int i = 0; i < 2000; i++) count++; assert(go);"
    program = two_threads(tmp_path, "late = 1; sleep(5); go = 1;", f"while (!late); {loop}", SHARED)
    (failure,) = failures(program, "--schedules", 20)
    assert (failure["outcome"]["kind"], failure["preemptions"]) == ("assert", 0)
