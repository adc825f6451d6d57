"""Each perturbation is caught in its own component, at the event and line where it was planted."""

import itertools
from dataclasses import replace

import pytest
import ringprint
from ringprint.engines.rings.engine import RingsEngine
from ringprint.engines.rings.faults import has_swapped
from support import PROGRAMS, answer, cli, record, record_c, replay

FLIPPED, RIVALS = (PROGRAMS / "replay" / name for name in ("flipped.c", "rivals.c"))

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


def test_a_thread_that_is_passed_over_does_not_get_its_cpu_back_from_the_queue(tmp_path):
    source = PROGRAMS / "replay" / "one_in_line.c"
    recording = ringprint.record(source, tmp_path / "rec", cpus=2)
    for index in range(10):
        replayed = ringprint.replay(recording, perturb=f"context-switch:what=thread,index={index}")
        fault, found = replayed.fault, replayed.first_divergence
        assert (found.cpu, found.id) == (fault.cpu, fault.event)


def swaps(recording, folder, step=1):
    """Replays with every `step`-th eligible swap, each of which has to happen."""
    for index in itertools.count(0, step):
        try:
            perturb, output = f"swap-order:index={index}", folder / str(index)
            replayed = ringprint.replay(recording, perturb=perturb, output=output)
        except ringprint.BadInput as error:
            if index and "eligible events" in str(error):
                return
            raise
        assert has_swapped(recording, ringprint.load_recording(output), replayed.fault)
        yield replayed


@pytest.mark.parametrize("option", ["--cpus=2", "--scheduler=seeded"])
def test_every_eligible_swap_happens_despite_sleeps_spinners_and_recursion(tmp_path, option):
    recorded = record(RIVALS, tmp_path / "rec", option)
    for replayed in swaps(ringprint.load_recording(recorded["recording"]), tmp_path):
        fault, found = replayed.fault, replayed.first_divergence
        assert (found.cpu, found.id) == (fault.cpu, fault.event)


def test_a_swap_that_the_released_kernel_overlooks_still_counts(tmp_path):
    """It overlooks one by a thread that was already waiting for the lock, which is common here."""
    recorded = record("paper", tmp_path / "rec", "--order", "memory", "--runtime", 1)
    replays = swaps(ringprint.load_recording(recorded["recording"]), tmp_path, step=7)
    assert {replayed.verdict for replayed in replays} == {"diverged"}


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


@pytest.mark.parametrize(
    ("options", "unseen", "seen"),
    [
        ("--order=memory", ["overwritten"], ["dropped"]),
        ("--order=sync", ["overwritten", "dropped"], ["printed", "copied", "polled"]),
        ("--order=sync --scheduler=seeded --runtime=1", ["dropped"], ["printed"]),
    ],
)
def test_a_quiet_flip_diverges_or_is_an_error(tmp_path, options, unseen, seen):
    recorded = record(FLIPPED, tmp_path / "rec", *options.split())
    for symbol in seen:
        replay(recorded, "--perturb", f"memory:symbol={symbol},quiet", status=1)
    for symbol in unseen:
        asked = "--perturb", f"memory:symbol={symbol},quiet", "-o", tmp_path / "kept"
        message = replay(recorded, *asked, status=2)["error"]["message"]
        assert ("does not cover the values of plain loads" in message) == ("sync" in options)
        assert not (tmp_path / "kept").exists()


def test_no_engine_can_pass_a_fault_off_as_a_match(recording, monkeypatch):
    """This one plants nothing, and does not mention the fault."""
    run = RingsEngine.run

    def forgetful(engine, boot, *rest):
        return run(engine, replace(boot, replay=replace(boot.replay, fault=None)), *rest)

    monkeypatch.setattr(RingsEngine, "run", forgetful)
    with pytest.raises(ringprint.BadInput, match="never took effect on the fingerprint"):
        ringprint.replay(recording, perturb="io")


@pytest.mark.parametrize(("order", "omits"), [("memory", []), ("sync", ["plain_loads"])])
def test_a_match_says_what_it_covers(tmp_path, order, omits):
    path = record(FLIPPED, tmp_path / "rec", "--order", order)["recording"]
    coverage = replay(path)["coverage"]
    assert (coverage["omits"], "plain_loads" in coverage["covers"]) == (omits, not omits)
    shown = " ".join(cli("diff", path, path).stdout.split())
    assert "A match covers the events" in shown
    assert ("It does not cover the values of plain loads." in shown) == bool(omits)
