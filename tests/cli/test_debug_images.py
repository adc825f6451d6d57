"""`debug` with real gdb on each kind of image."""

import re

import pytest
import ringprint
from ringprint.debug.session import timeline_at
from support import answer, record, tiny_images
from support.debugging import needs_gdb, printed, session

pytestmark = needs_gdb


@pytest.fixture(scope="module")
def ticker(tmp_path_factory):
    """Under QEMU's own recorder, with an interrupt every 500 instructions."""
    folder = tmp_path_factory.mktemp("ticker")
    return record(tiny_images.scenario(folder, checkpoint_every=None), folder / "rec")


def test_one_vcpu_goes_back_to_a_write_and_a_call_and_on_to_the_same_ending(ticker):
    output = session(
        ticker,
        *("info threads", "set var salt = 0", "watch scratch", "reverse-continue"),
        *("print scratch", "delete", "break mix", "reverse-continue", "print scratch", "delete"),
        *("watch scratch", "continue", "print scratch", "print salt", "delete"),
        *("break *finished", "continue", "continue"),
    )
    assert re.search(r"\* 1 +Thread 1 \(vCPU 0\) .*finished", output)
    assert "Cannot access memory" in output
    assert "Breakpoint 2, mix ()" in output
    assert "Breakpoint 4, finished ()" in output
    assert printed(output) == ["298", "298", "299", "7"]
    assert "Its fingerprint is the same as the recording's." in output


def test_one_vcpu_that_has_left_the_run_is_no_match(ticker):
    with timeline_at(ringprint.load_recording(ticker["recording"]), "start") as timeline:
        timeline._reel._player.machine.flip_memory(32 << 20, 1)
        with pytest.raises(ringprint.NoAnswer, match="did not repeat the run"):
            timeline.conclude()


def test_one_vcpu_has_checkpoints_for_events(ticker):
    error = answer("debug", ticker["recording"], "--event", "0:2", status=2)["error"]
    assert "checkpoints 0:0 to 0:1" in error["message"]


def test_a_q35_goes_back(tmp_path):
    """QEMU aborts on loading its chipset's registers over mapped ones."""
    files, tables = {"kernel": tiny_images.small()}, {"record": {"seed": 1}}
    scenario = tiny_images.scenario(tmp_path, files=files, tables=tables, machine="q35")
    recorded = record(scenario, tmp_path / "rec")
    with timeline_at(ringprint.load_recording(recorded["recording"]), "start") as timeline:
        assert timeline.conclude().matches


def test_a_kernel_with_the_recorder_goes_back_to_a_write_and_to_an_event(tmp_path):
    recorded = record("relay", tmp_path / "rec")
    total = "print balances[0] + balances[1] + balances[2] + balances[3] == 4000000"
    output = session(
        recorded,
        *("info threads", total, "watch balances", "reverse-continue", total, "delete"),
        *("goto 0:1", "print rp_cpus[0].events", "set var task_count = 0", "goto start"),
        *("break set_up", "continue", "watch task_count", "continue", "delete", "continue"),
    )
    assert re.findall(r"Thread \d \(vCPU (\d)\)", output) == list("0123")
    assert "balances[to] += amount;" in output
    assert printed(output) == ["1", "0", "1"]
    assert "Cannot access memory" in output
    assert "Old value = 0\nNew value = 8" in output
    assert "Its fingerprint is the same as the recording's." in output
