"""Racing programs replay exactly in memory order."""

import os
import shutil

import pytest
import ringprint
from support import PROGRAMS, ROOT, answer, cli, record, record_c, replay, round_trip
from support.program_generator import generate
from support.racing import RACY_COUNTER, assert_raced, race_and_replay

# tests/engines/test_commands.py runs linux-race, and `make test-linux` the other.
ON_LINUX = {"linux", "linux-race"}
SWEEPS = {"fingerprint-cost", "lost-updates"}  # of which tests/cli/test_sweeps.py runs a part
LIBRARY = sorted({path.stem for path in (ROOT / "scenarios").glob("*.toml")} - ON_LINUX - SWEEPS)
# Ten pair each level with each count of CPUs. `make stress` goes on to 500.
GENERATED = range(int(os.environ.get("RINGPRINT_GENERATED_PROGRAMS", 10)))


@pytest.mark.parametrize("name", LIBRARY)
def test_every_bundled_scenario_meets_its_expectations(name):
    (scenario,) = answer("run", name)["scenarios"]
    assert scenario["cases"]
    assert all(case["passed"] for case in scenario["cases"])


def test_each_replay_of_the_amplifier_prints_its_own_result(tmp_path):
    for number in range(5):
        recorded = record("amplifier", tmp_path / str(number))
        assert replay(recorded)["output"] == recorded["output"]
        assert replay(recorded, "--parallel")["output"] == recorded["output"]


def test_each_recording_of_a_race_has_its_own_result(tmp_path):
    assert len({race_and_replay(tmp_path, RACY_COUNTER) for _ in range(5)}) == 5


def test_a_race_diverges_in_sync_order_and_says_what_to_do(tmp_path):
    recorded = record_c(tmp_path, RACY_COUNTER, "--order", "sync")
    assert_raced(recorded)
    replayed = replay(recorded, status=1)
    assert replayed["output"] != recorded["output"]
    assert {"io", "memory"} <= set(replayed["differs"])
    finished = cli("replay", recorded["recording"])
    assert finished.status == 1
    assert "--order memory" in finished.stdout


@pytest.mark.parametrize("seed", GENERATED)
def test_generated_programs_replay(tmp_path, seed):
    options = ("--cflags", "-O2" if seed % 2 else "-O0", "--cpus", (4, 2, 8, 4, 1)[seed % 5])
    recorded = round_trip(tmp_path, generate(seed), *options)
    assert recorded["outcome"]["kind"] != "timeout"
    assert replay(recorded, "--parallel")["verdict"] == "match"


def test_a_pointer_into_a_stack_that_its_thread_goes_on_using(tmp_path):
    for _ in range(4):
        race_and_replay(tmp_path, PROGRAMS / "replay/dangling_pointer.c")


def test_the_kernel_copies_a_buffer_that_another_thread_is_writing(tmp_path):
    race_and_replay(tmp_path, PROGRAMS / "replay/copied_buffer.c")


@pytest.mark.parametrize("order", ["sync", "memory"])
def test_spinners_are_preempted_and_migrate(tmp_path, order):
    source = PROGRAMS / "replay/spinners.c"
    recorded = round_trip(tmp_path, source, "--cpus", 2, "--order", order)
    events = list(ringprint.load_recording(recorded["recording"]).events())
    assert "preempt" in cli("show", recorded["recording"], "--events").stdout
    places = {(event.thread, event.cpu) for event in events if event.thread}
    assert len(places) > len({thread for thread, _ in places})


def test_inputs_come_from_the_recording_and_not_from_the_files(tmp_path):
    (tmp_path / "in.txt").write_text("from stdin\n")
    (tmp_path / "data.txt").write_text("from a file\n")
    shutil.copy(PROGRAMS / "replay/inputs.c", tmp_path / "p.c")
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


def test_comparisons_of_a_fixed_size_are_ordered(tmp_path):
    for _ in range(3):
        race_and_replay(tmp_path, PROGRAMS / "replay/fixed_size_comparison.c")


def test_constant_expressions_in_copies_and_aligned_thread_locals(tmp_path):
    source = PROGRAMS / "replay/constant_expressions.c"
    assert round_trip(tmp_path, source)["outcome"]["kind"] == "exit"


def test_waiting_without_the_mutex_waits_as_on_linux(tmp_path):
    source = """
        #include <pthread.h>
        static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
        static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
        int main(void) { pthread_cond_wait(&condition, &mutex); }
    """
    assert round_trip(tmp_path, source)["outcome"]["kind"] == "deadlock"
