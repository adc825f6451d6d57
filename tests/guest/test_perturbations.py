"""Each perturbation is caught in its own component, at the event and line where it was planted."""

import pytest
import ringprint
from support import answer, record, record_c, replay

COMPONENTS = {
    "swap-events:index=40": "event",
    "lock-address": "lock",
    "syscall-result:syscall=yield,index=7": "syscall",
    "context-switch:index=9": "context",
    "memory:index=50": "memory",
    "registers:index=50,register=rbx": "registers",
    "io": "io",
}


@pytest.fixture(scope="module", params=["parallel", "seeded"])
def recording(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("paper") / "rec"
    record("paper", path, "--order", "memory", "--scheduler", request.param)
    return ringprint.load_recording(path)


def assert_found_where_planted(recording, replayed):
    fault, found = replayed.fault, replayed.first_divergence
    assert (found.cpu, found.id) == (fault.cpu, fault.event)
    where = recording.symbols.place(recording.event(fault.cpu, fault.event).pc)
    assert (found.file, found.line) == ("paper.c", where.line)


@pytest.mark.parametrize("parallel", [False, True])
@pytest.mark.parametrize("perturbation", COMPONENTS)
def test_a_contained_fault_changes_one_component(recording, perturbation, parallel):
    replayed = ringprint.replay(recording, perturb=perturbation, parallel=parallel)
    assert replayed.differs == (COMPONENTS[perturbation],)
    assert_found_where_planted(recording, replayed)


@pytest.mark.parametrize(
    ("perturbation", "component"),
    [
        ("swap-order", "lock"),
        ("swap-order:index=5", "lock"),
        ("context-switch:what=thread,index=3", "context"),
    ],
)
def test_a_fault_that_derails_the_run_is_found_at_its_start(recording, perturbation, component):
    replayed = ringprint.replay(recording, perturb=perturbation)
    assert component in replayed.differs
    assert_found_where_planted(recording, replayed)


def test_a_diverged_replay_is_itself_repeatable(recording):
    first, second = (replay(recording.path, "--perturb", "swap-order", status=1) for _ in range(2))
    assert first["fingerprint"] == second["fingerprint"]


@pytest.mark.parametrize(("symbol", "line"), [("read_later", 6), ("never_read", 7)])
def test_a_quiet_flip_shows_after_the_next_load_or_in_the_final_digest(tmp_path, symbol, line):
    source = """
        #include <sched.h>
        int read_later, never_read;
        int main(void) {
            sched_yield();
            int copy = read_later;
            sched_yield();
            return 0;
        }
    """
    perturbation = f"memory:symbol={symbol},quiet=true"
    replayed = replay(record_c(tmp_path, source), "--perturb", perturbation, status=1)
    assert "memory" in replayed["differs"]
    assert replayed["first_divergence"]["line"] == line


def test_a_perturbation_that_changes_nothing_is_an_error(recording):
    perturbation = "syscall-result:syscall=yield,value=0"
    answer("replay", recording.path, "--perturb", perturbation, status=2)
