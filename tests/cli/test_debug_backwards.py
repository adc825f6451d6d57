"""`debug` going backwards with real gdb: on ringprint's kernel, on Linux, and on an image."""

import re
from itertools import groupby

import pytest
import ringprint
from ringprint.debug.interface import never_stop
from ringprint.debug.session import timeline_at
from support import PROGRAMS, line_of, record, record_c, tiny_images, write
from support.debugging import needs_gdb, printed, session
from support.linux import cc

pytestmark = needs_gdb

LIMIT = PROGRAMS / "debug/limit.c"


def traced(*commands):
    """Each is followed by a note of where it has stopped."""
    return [word for command in commands for word in (command, r"echo at\040", "frame")]


def visited(output):
    """The lines of those notes. How often gdb stops within one line depends on the compiler."""
    lines = re.findall(r"^at #\d.*:(\d+)$", output, re.MULTILINE)
    return [int(line) for line, _ in groupby(lines)]


def lines_of(source, marks):
    return [line_of(source, mark) for mark in marks.split()]


@pytest.mark.parametrize("kernel", ["ringprint", "linux"])
def test_back_to_a_write_a_call_and_a_line_and_on_to_the_same_ending(kernel, tmp_path):
    if kernel == "linux":
        recorded = record(cc(LIMIT, tmp_path / "limit", "-pie", "-fPIE"), tmp_path / "rec")
    else:
        recorded = record_c(tmp_path, LIMIT)
    output = session(
        recorded,
        *(*traced("print spare"), "print untouched[90000]", "print errno", "watch limit"),
        *(*traced("reverse-continue"), "print limit", "print kept", "print errno", "print own"),
        *("delete", "thread apply all backtrace"),
        *traced("reverse-step", "reverse-step", "reverse-finish", *["reverse-next"] * 3),
        *(f"break {line_of(LIMIT, 'sets')}", *traced("reverse-continue"), "print i", "delete"),
        *("break doubled", *traced("continue", "finish", "next"), "continue"),
    )
    overshot = line_of(LIMIT, "closes") - 1
    assert [line for line in visited(output) if line != overshot] == lines_of(
        LIMIT, "fails clears doubles calls closes sets doubles calls clears"
    )
    assert printed(output) == ["200000", "0", "0", "50", "14", "9", "7", "50"]
    assert re.search(rf" main \(\) at .*:{line_of(LIMIT, 'joins')}\n", output)
    assert "??" not in output
    assert "Backtrace stopped" not in output
    assert "terminated with signal SIGABRT" in output


def test_a_command_that_returned_from_main_is_shown_in_its_exit(tmp_path):
    write(tmp_path / "empty.c", "int main(void) { return 0; }")
    recorded = record(cc(tmp_path / "empty.c", tmp_path / "empty"), tmp_path / "rec")
    assert re.search(r"^at #0 .*_exit ", session(recorded, *traced("echo")), re.MULTILINE)


def explored_image(folder, bug, expect):
    machine = {"memory": "64M", "cpus": 2}
    tables = {"machine": machine, "record": {"clock": "2030-01-01"}, "expect": expect}
    keys = {"files": {"kernel": tiny_images.drivers()}, "until": None, "checkpoint_every": None}
    scenario = tiny_images.scenario(folder, tables=tables, append=bug, **keys)
    (failure,) = ringprint.explore(scenario, folder / "found", schedules=300).failures
    return {"recording": failure.recording, "fingerprint": failure.recorded.fingerprint}


@pytest.fixture(scope="module")
def triple_fault(tmp_path_factory):
    """Which takes vCPU 1 to be held between two writes."""
    return explored_image(tmp_path_factory.mktemp("image"), "r", {})


def test_no_hit_is_missed_while_gdb_takes_a_held_thread_past_a_breakpoint(tmp_path):
    """One vCPU is held before its write, and meanwhile the other comes to the same one."""
    output = session(
        explored_image(tmp_path, "l", {"output_lacks": ["total 1"]}),
        *("awatch total", "reverse-continue", "reverse-continue", "delete", "set $store = $pc"),
        *(
            r'dprintf *$store, "writes over %d\n", total',
            "goto end",
            "reverse-continue",
            "continue",
        ),
    )
    assert re.findall(r"writes over (\d)", output) == ["1", "0", "0", "1"]


def test_an_images_threads_are_its_vcpus(triple_fault):
    output = session(
        triple_fault,
        *("info threads", "watch device", "reverse-continue", "print *device", "delete"),
        *("break begin", "reverse-continue", "print has_begun", "print $cr0 & 1", "delete"),
        *("watch has_begun", "continue", "print has_begun", "delete", "continue"),
    )
    assert re.search(r"\* 1 +Thread 1 \(vCPU 0\) .*use_device", output)
    assert re.search(r"2 +Thread 2 \(vCPU 1\) .*replace_device", output)
    assert "Thread 2 hit Hardware watchpoint 1: device" in output
    assert printed(output) == ["1", "0", "1", "1"]
    assert "The replay has ended: the machine was reset" in output


def test_a_stop_at_any_instruction_leaves_the_run_alone(triple_fault):
    """Also while a vCPU is being started, when QEMU miscounts."""
    with timeline_at(ringprint.load_recording(triple_fault["recording"]), "start") as timeline:
        tape = timeline.tape
        for position in range(max(tape.start, tape.end - 200_000), tape.end, 122):
            tape.go_to(position, never_stop)
        assert timeline.conclude().matches


def test_a_machine_that_has_left_the_run_is_no_match(triple_fault):
    with timeline_at(ringprint.load_recording(triple_fault["recording"]), "start") as timeline:
        timeline.tape._machine.flip_memory(32 << 20, 1)
        with pytest.raises(ringprint.NoAnswer, match="did not repeat the run"):
            timeline.conclude()
