"""However a program ends, that is an outcome with a line, and a replay reaches it unaided."""

import pytest
from support import ROOT, answer, cli, replay, round_trip, write

# Another thread is still busy when line 8 ends the run.
PROGRAM = """
    #include <assert.h>
    #include <pthread.h>
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    static volatile int zero, spins; static int *volatile null;
    static void *busy(void *unused) { for (;;) spins++; }
    static int end(int depth) { ENDING; return depth; }
    int main(void) {
        pthread_t thread;
        pthread_create(&thread, 0, busy, 0);
        while (!spins) {}
        return end(1);
    }
"""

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
    source = PROGRAM.replace("ENDING", statement)
    recorded = round_trip(tmp_path, source, "--scheduler", scheduler)
    outcome = recorded["outcome"]
    assert (outcome["kind"], outcome["status"]) == (kind, status)
    assert (outcome["file"], outcome["line"]) == ("program.c", 8)
    assert words in outcome["description"]
    if scheduler == "parallel":
        assert replay(recorded, "--parallel")["outcome"] == outcome


@pytest.mark.parametrize("options", [["--order", "sync"], [], ["--scheduler", "seeded"]])
@pytest.mark.parametrize("loop", ["for (;;) {}", "while (!flag) {}", "for (;;) sleep(1000);"])
def test_a_timeout(tmp_path, loop, options):
    source = f"#include <unistd.h>\nvolatile int flag;\nint main(void) {{\n    {loop}\n}}\n"
    recorded = round_trip(tmp_path, source, "--timeout", 0.1, "--cflags", "-O2", *options)
    assert (recorded["outcome"]["kind"], recorded["outcome"]["line"]) == ("timeout", 4)


def test_a_deadlock_has_no_status_that_could_meet_an_expectation(tmp_path):
    source = ROOT / "scenarios" / "deadlock.c"
    text = f'[program]\nsources = ["{source}"]\n[expect]\noutcome = "any"\nstatus = 0\n'
    (scenario,) = answer("run", write(tmp_path / "any.toml", text), status=1)["scenarios"]
    assert (scenario["outcome"]["kind"], scenario["outcome"]["status"]) == ("deadlock", None)


def test_the_first_of_several_exits_wins(tmp_path):
    source = """
        #include <pthread.h>
        #include <unistd.h>
        static pthread_barrier_t start;
        static void *leave(void *id) { pthread_barrier_wait(&start); _exit((long)id); }
        int main(void) {
            pthread_t thread;
            pthread_barrier_init(&start, 0, 4);
            for (long i = 1; i <= 4; i++) pthread_create(&thread, 0, leave, (void *)i);
            pthread_join(thread, 0);
        }
    """
    for _ in range(5):
        recorded = round_trip(tmp_path, source)
        assert recorded["outcome"]["status"] in (1, 2, 3, 4)
        assert replay(recorded, "--parallel")["outcome"] == recorded["outcome"]


@pytest.mark.parametrize("scheduler", ["parallel", "seeded"])
def test_a_deadlock_names_who_holds_what_and_who_waits_where(tmp_path, scheduler):
    source = """
        #include <pthread.h>
        static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
        static pthread_barrier_t both;
        static void *other(void *unused) {
            pthread_mutex_lock(&right);
            pthread_barrier_wait(&both);
            pthread_mutex_lock(&left);
            return unused;
        }
        int main(void) {
            pthread_t thread;
            pthread_barrier_init(&both, 0, 2);
            pthread_create(&thread, 0, other, 0);
            pthread_mutex_lock(&left);
            pthread_barrier_wait(&both);
            pthread_mutex_lock(&right);
        }
    """
    recorded = round_trip(tmp_path, source, "--scheduler", scheduler)
    assert (recorded["outcome"]["kind"], recorded["outcome"]["line"]) == ("deadlock", 16)
    lines = cli("show", recorded["recording"]).stdout.splitlines()
    for words in (["right", "thread 1", "program.c:16"], ["left", "thread 0", "program.c:7"]):
        assert any(all(word in line for word in words) for line in lines)
