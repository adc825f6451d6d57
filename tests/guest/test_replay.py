"""Racing programs replay exactly in memory order."""

import os

import pytest
import ringprint
from support import ROOT, answer, cli, record, replay, round_trip
from support.program_generator import generate

LIBRARY = sorted({path.stem for path in (ROOT / "scenarios").glob("*.toml")} - {"linux"})
GENERATED = range(int(os.environ.get("RINGPRINT_GENERATED_PROGRAMS", 24)))


@pytest.mark.parametrize("name", LIBRARY)
def test_every_bundled_scenario_meets_its_expectations(name):
    (scenario,) = answer("run", name)["scenarios"]
    assert scenario["cases"]
    assert all(case["passed"] for case in scenario["cases"])


def test_each_replay_of_the_amplifier_prints_its_own_result(tmp_path):
    recordings = [record("amplifier", tmp_path / str(number)) for number in range(5)]
    assert len({recorded["output"] for recorded in recordings}) == 5
    for recorded in recordings:
        assert replay(recorded)["output"] == recorded["output"]
        assert replay(recorded, "--parallel")["output"] == recorded["output"]


def test_the_amplifier_diverges_in_sync_order_and_says_what_to_do(tmp_path):
    recorded = record("amplifier", tmp_path / "rec", "--order", "sync")
    finished = cli("replay", recorded["recording"])
    assert finished.status == 1
    assert "--order memory" in " ".join(finished.stdout.split())


@pytest.mark.parametrize("seed", GENERATED)
def test_generated_programs_replay(tmp_path, seed):
    options = ("--cflags", "-O2" if seed % 2 else "-O0", "--cpus", (4, 2, 8, 4, 1)[seed % 5])
    recorded = round_trip(tmp_path, generate(seed), *options)
    assert recorded["outcome"]["kind"] != "timeout"
    assert replay(recorded, "--parallel")["verdict"] == "match"


def test_a_pointer_into_a_stack_that_its_thread_goes_on_using(tmp_path):
    source = """
        #include <pthread.h>
        #include <stdio.h>
        static long *volatile dangling;
        static volatile int done;
        static void leak(void) { long local[32]; dangling = local; }
        static long churn(long n) { return n < 2 ? n : churn(n - 1) + churn(n - 2); }
        static void *watch(void *unused) {
            unsigned long seen = 0;
            for (int i = 0; i < 3000; i++)
                seen = seen * 31 + dangling[i % 32]; // races with pushes, which have no hooks
            printf("%lu\\n", seen);
            done = 1;
            return unused;
        }
        int main(void) {
            pthread_t thread;
            leak();
            pthread_create(&thread, 0, watch, 0);
            while (!done) churn(8);
            pthread_join(thread, 0);
        }
    """
    outputs = set()
    for _ in range(4):
        recorded = round_trip(tmp_path, source)
        assert replay(recorded, "--parallel")["verdict"] == "match"
        outputs.add(recorded["output"])
    assert len(outputs) > 1


def test_the_kernel_copies_a_buffer_that_another_thread_is_writing(tmp_path):
    source = """
        #include <pthread.h>
        #include <sys/random.h>
        #include <unistd.h>
        static char text[200];
        static volatile int done;
        static void *scribble(void *unused) {
            for (unsigned i = 0; !done; i++) text[i % sizeof text] += i;
            return unused;
        }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, scribble, 0);
            for (int i = 0; i < 100; i++) {
                write(2, text, sizeof text);
                getrandom(text + 50, 100, 0);
            }
            done = 1;
            pthread_join(thread, 0);
        }
    """
    assert replay(round_trip(tmp_path, source), "--parallel")["verdict"] == "match"


@pytest.mark.parametrize("order", ["sync", "memory"])
def test_spinners_are_preempted_and_migrate(tmp_path, order):
    source = """
        #include <pthread.h>
        #include <stdatomic.h>
        static atomic_long turn;
        static void *spin(void *id) {
            for (long round = 0; round < 4; round++) {
                while (turn != round * 5 + (long)id) {}
                turn++;
            }
            return 0;
        }
        int main(void) {
            pthread_t threads[5];
            for (long i = 0; i < 5; i++) pthread_create(&threads[i], 0, spin, (void *)i);
            for (long i = 0; i < 5; i++) pthread_join(threads[i], 0);
        }
    """
    recorded = round_trip(tmp_path, source, "--cpus", 2, "--order", order)
    events = list(ringprint.load_recording(recorded["recording"]).events())
    assert "preempt" in cli("show", recorded["recording"], "--events").stdout
    places = {(event.thread, event.cpu) for event in events if event.thread}
    assert len(places) > len({thread for thread, _ in places})


def test_inputs_come_from_the_recording_and_not_from_the_files(tmp_path):
    (tmp_path / "in.txt").write_text("from stdin\n")
    (tmp_path / "data.txt").write_text("from a file\n")
    source = """
        #include <stdio.h>
        #include <sys/random.h>
        #include <time.h>
        int main(void) {
            char line[64];
            unsigned long noise;
            struct timespec now;
            fputs(fgets(line, sizeof line, stdin), stdout);
            fputs(fgets(line, sizeof line, fopen("data.txt", "r")), stdout);
            getrandom(&noise, sizeof noise, 0);
            clock_gettime(CLOCK_REALTIME, &now);
            printf("%lu\\n%ld\\n%llu\\n", noise, now.tv_nsec, __builtin_ia32_rdtsc());
        }
    """
    (tmp_path / "p.c").write_text(source)
    scenario = tmp_path / "p.toml"
    scenario.write_text('[program]\nsources = ["p.c"]\nstdin = "in.txt"\nfiles = ["data.txt"]\n')
    first, second = (record(scenario, tmp_path / name) for name in ("a", "b"))
    ones, others = first["output"].splitlines(), second["output"].splitlines()
    assert ones[:2] == others[:2] == ["from stdin", "from a file"]
    assert all(one != other for one, other in zip(ones[2:], others[2:], strict=True))
    for name in ("in.txt", "data.txt", "p.c"):
        (tmp_path / name).unlink()
    assert replay(first)["output"] == first["output"]


def test_running_out_of_guest_memory_is_past_a_limit(tmp_path):
    (tmp_path / "big.c").write_text(
        "static char big[200 << 20];\n"
        "int main(void) { for (long i = 0; i < sizeof big; i += 4096) big[i] = 1; }\n"
    )
    failed = answer("record", tmp_path / "big.c", "-o", tmp_path / "r", "--memory", "64M", status=2)
    assert "machine.memory" in failed["error"]["message"]
    assert not (tmp_path / "r").exists()


def test_a_loop_in_assembly_gives_no_answer_with_its_line(tmp_path):
    (tmp_path / "stuck.c").write_text('int main(void) {\n    __asm__("1: jmp 1b");\n}\n')
    failed = answer("record", tmp_path / "stuck.c", "-o", tmp_path / "r", status=3)
    assert "stuck.c:2" in failed["error"]["message"]


def test_comparisons_of_a_fixed_size_are_ordered(tmp_path):
    source = """
        #include <pthread.h>
        #include <stdio.h>
        #include <string.h>
        static long word, zero;
        static void *flip(void *unused) {
            for (int i = 0; i < 20000; i++) *(volatile long *)&word ^= 1;
            return unused;
        }
        int main(void) {
            pthread_t thread;
            unsigned long seen = 0;
            pthread_create(&thread, 0, flip, 0);
            for (int i = 0; i < 20000; i++) seen = seen * 31 + (memcmp(&word, &zero, 8) == 0);
            pthread_join(thread, 0);
            printf("%lu\\n", seen);
        }
    """
    for _ in range(3):
        round_trip(tmp_path, source)


def test_constant_expressions_in_copies_and_aligned_thread_locals(tmp_path):
    source = """
        #include <assert.h>
        #include <string.h>
        struct inner { long values[5]; };
        static struct { int a, b, c, d; struct inner in; } array[2] = {[1] = {1, 2, 3, 4, {{7}}}};
        static _Thread_local _Alignas(128) int aligned;
        static long first(struct inner in) { return in.values[0]; }
        int main(void) {
            memset(&array[1].b, 0, (char *)&array[1].d - (char *)&array[1].b);
            assert(first(array[1].in) == 7 && array[1].c == 0 && array[1].d == 4);
            volatile unsigned long address = (unsigned long)&aligned;
            assert(address % 128 == 0);
        }
    """
    assert round_trip(tmp_path, source)["outcome"]["kind"] == "exit"


def test_waiting_without_the_mutex_waits_as_on_linux(tmp_path):
    source = """
        #include <pthread.h>
        static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
        static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
        int main(void) { pthread_cond_wait(&condition, &mutex); }
    """
    assert round_trip(tmp_path, source)["outcome"]["kind"] == "deadlock"
