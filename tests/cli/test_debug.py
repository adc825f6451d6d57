"""`debug`, with real gdb."""

import re
import socket
import subprocess
from types import SimpleNamespace

import pytest
import ringprint
from ringprint.debug.interface import Files, Interrupted
from ringprint.debug.session import _write_files, timeline_at
from ringprint.engines.interleaved import tape
from ringprint.engines.rings import transports
from ringprint.qemu.gdb import Link
from support import PROGRAMS, answer, cli_process, line_of, place_of, record, record_c, write
from support.debugging import batch, needs_gdb, printed, session

TALLY = PROGRAMS / "debug/tally.c"


def locks(recorded):
    """Each acquisition of the mutex as CPU:ID, with its thread."""
    events = ringprint.load_recording(recorded["recording"]).events()
    return [(f"{event.cpu}:{event.id}", event.thread) for event in events if event.name == "lock"]


@pytest.fixture(scope="module")
def tally(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debug")
    recorded = record_c(folder, TALLY.read_text())
    (folder / "program.c").unlink()  # the recording has it
    return recorded


@needs_gdb
@pytest.mark.parametrize(
    "options",
    [("--scheduler", "parallel"), ("--scheduler", "seeded", "--cflags", "-O1")],
    ids=["parallel", "seeded-optimised"],
)
def test_stop_look_go_back_and_continue(tmp_path, options):
    recorded = record_c(tmp_path, TALLY, *options)
    events = locks(recorded)
    before = [sum(thread for _, thread in events[:n]) for n in range(10)]  # thread N adds N
    look = ("print additions", "print tally", "print amount")
    output = session(
        recorded,
        *(*look, "backtrace"),
        *(f"goto {events[2][0]}", *look),
        *(f"goto {events[9][0]}", *look),
        "continue",
        event=events[7][0],
    )
    assert printed(output) == [str(v) for n in (7, 2, 9) for v in (n, before[n], events[n][1])]
    assert f"At event {events[7][0]}, in thread {events[7][1]}: lock mutex" in output
    inner, outer = place_of(TALLY, "locks"), place_of(TALLY, "adds")
    assert re.search(rf"#0 .*add \(amount=.*{inner}\n#1 .* work \(.*{outer}", output)
    assert "Its fingerprint is the same as the recording's" in output


@needs_gdb
def test_it_starts_at_the_failure_and_can_return_there_after_the_end(tally):
    again = ("goto end", "print untouched[90000] + total", "break main", "run", "print tally")
    output = session(tally, "print total", "continue", *again)
    assert "terminated with signal SIGABRT" in output
    assert output.count(f"{line_of(TALLY, 'fails')}\t    assert(total == 16);") == 2
    assert "an assertion failed" in output
    assert printed(output) == ["15", "15", "0"]


@needs_gdb
def test_steps_breakpoints_and_watchpoints(tally):
    event, thread = locks(tally)[0]
    output = session(
        tally,
        *("next", "print tally", "next", "print tally", "next", "next", "print own"),
        *("watch additions if additions == 6", "continue", "print additions", "delete"),
        *(f"break {line_of(TALLY, 'totals')}", "continue", "print additions", "event"),
        event=event,
    )
    assert printed(output) == ["0", str(thread), str(thread), "6", "10"]
    assert "Between events" in output


@needs_gdb
def test_single_steps_through_the_kernel_leave_the_run_alone(tally):
    output = session(tally, "break add", "continue", "delete", "stepi 150", "up", event="start")
    assert "pthread_mutex_lock" in output


@needs_gdb
def test_nothing_can_be_changed(tally):
    event, _ = locks(tally)[3]
    changes = ("set var additions = 99", "set var $rbp = 0", "call add(1)")
    output = session(tally, *changes, "print additions", "goto 7:0", "event", event=event)
    assert printed(output) == ["3"]
    assert "Cannot access memory" in output
    assert "There is no CPU 7" in output
    assert output.count(f"At event {event},") == 2


@needs_gdb
def test_a_deadlock_shows_more_threads_than_cpus_each_at_its_own_line(tmp_path):
    source = PROGRAMS / "debug/five_waiters.c"
    output = session(record_c(tmp_path, source, "--cpus", "2"), "info threads")
    joining, locking = place_of(source, "joins"), place_of(source, "locks")
    assert re.search(rf"\(thread 0, waiting\) .* main \(\) at .*{joining}", output)
    for n in range(1, 6):
        assert re.search(rf"\(thread {n}, waiting\) .* \(number=0x{n}\) at .*{locking}", output)


@needs_gdb
def test_a_fault_in_libc_is_shown_at_the_programs_call(tmp_path):
    source = write(
        tmp_path / "sources" / "far.c",
        """
        #include <string.h>
        int main(int count, char **words) {
            return strlen(words[count]);
        }
        """,
    )
    scenario = write(tmp_path / "a" / "s.toml", '[program]\nsources = ["../sources/far.c"]')
    recorded = record(scenario, tmp_path / "rec")
    source.unlink()
    long_folder = tmp_path / ("a long name " * 10)
    long_folder.mkdir()
    output = session(recorded, "print count", env={"TMPDIR": long_folder})
    assert "3\t    return strlen(words[count]);" in output
    assert "null pointer" in output
    assert printed(output) == ["1"]


@needs_gdb
def test_a_recording_cannot_make_gdb_run_a_script(tmp_path):
    source = r"""
        __asm__(".pushsection .debug_gdb_scripts, \"MS\", @progbits, 1\n"
                ".byte 4\n.asciz \"script\\nprint('the script ran')\\n\"\n.popsection");
        int main(void) { return 0; }
    """
    recorded = record_c(tmp_path, source)
    trusting = ("-nx", "-batch", "-iex", "set auto-load safe-path /")
    program = f"{recorded['recording']}/program.elf"
    plain = subprocess.run(["gdb", *trusting, program], capture_output=True, text=True, check=False)
    if "the script ran" not in plain.stdout:
        pytest.skip("this gdb runs no Python")
    finished = cli_process("debug", recorded["recording"], "--", *trusting)
    assert finished.status == 0
    assert "the script ran" not in finished.stdout + finished.stderr


@needs_gdb
def test_a_qemu_without_plugins_goes_forwards_only(tally, monkeypatch, capfd):
    monkeypatch.setattr(tape, "find_deck", lambda: None)
    monkeypatch.setattr(transports, "_SILENCE_S", 0.01)  # a held guest is not a silent one
    event, thread = locks(tally)[0]
    commands = batch(
        *("print total", "shell sleep 0.1", "reverse-step", f"goto {event}", "next", "next"),
        *("print tally", "watch additions if additions == 6", "continue", "print additions"),
    )
    assert answer("debug", tally["recording"], *commands)["verdict"] == "match"
    output = capfd.readouterr().err
    assert printed(output) == ["15", str(thread), "6"]
    assert "does not support this command" in output


@pytest.mark.parametrize("has_tape", [True, False])
def test_an_interrupt_stops_the_replay_which_can_then_go_on(tmp_path, monkeypatch, has_tape):
    def interrupt():
        raise Interrupted

    monkeypatch.setattr(tape, "_STRIDE", 10**5)
    if not has_tape:
        monkeypatch.setattr(tape, "find_deck", lambda: None)
    source = "#include <sched.h>\nint main(void) { for (int i = 0; i < 3000; i++) sched_yield(); }"
    recording = ringprint.load_recording(record_c(tmp_path, source, "--ring", "64K")["recording"])
    with timeline_at(recording, "start") as timeline:
        assert timeline.run((), interrupt).reason == "interrupt"
        assert timeline.conclude().fingerprint == recording.fingerprint


def test_an_interrupt_between_two_steps_is_not_lost():
    near, far = socket.socketpair()
    with near, far:
        gdb, server = Link(near), Link(far)
        gdb.interrupt()
        gdb.send("bs")
        assert server.receive() == "bs"
        assert [server.take_interrupt() for _ in range(2)] == [True, False]


def test_no_name_of_a_commands_file_leads_out_of_gdbs_folder(tmp_path):
    folder, outside = tmp_path / "folder", tmp_path / "outside"
    outside.mkdir()
    links = {"/up": "../..", "/away": str(outside), "/away/planted": "/", "/up/outside/too": "/"}
    files = Files(b"", {"/../../outside/file": b"1", "/lib/own.so": b"2"}, links)
    _write_files(
        SimpleNamespace(files=lambda: files, recording=SimpleNamespace(sources={})), folder
    )
    assert not list(outside.iterdir())
    assert (folder / "root/up/lib/own.so").read_bytes() == b"2"


def test_without_gdb_there_is_no_answer(tally, monkeypatch):
    monkeypatch.setenv("RINGPRINT_GDB", "no-such-gdb")
    assert "install gdb" in answer("debug", tally["recording"], status=3)["error"]["message"]


@pytest.mark.parametrize(
    ("event", "words"), [("3", "CPU:ID"), ("4:0", "no CPU 4"), ("0:9999", "no event 9999")]
)
def test_an_event_that_does_not_exist_is_bad_input(tally, event, words):
    error = answer("debug", tally["recording"], "--event", event, status=2)["error"]
    assert words in error["message"]
