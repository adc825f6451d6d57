"""When QEMU or the harness dies, nothing keeps running and nothing passes for a recording."""

import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import ringprint
from ringprint.api.junit import write_junit
from support import COMMAND, DEADLINE_S, ROOT, answer, record_c, replay, write
from support.processes import Harness, wait_for
from support.samples import GOLDENS

ENDLESS = """
    #include <unistd.h>
    int main(void) {
        for (;;)
            usleep(1000);
    }
"""
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")


@pytest.fixture
def start():
    started = []

    def start(*arguments):
        started.append(Harness(*arguments))
        return started[-1]

    yield start
    for harness in started:
        harness.end()


@pytest.fixture
def endless(tmp_path):
    """A program that outlasts any test, and the options that let it."""
    return [write(tmp_path / "source" / "endless.c", ENDLESS), "--timeout", "1h"]


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


@pytest.mark.parametrize("qemu", ["/nowhere/qemu", "false"])
@pytest.mark.parametrize(
    "command", [["doctor"], ["run", "paper"], ["record", "paper", "-o", "rec"]]
)
def test_without_qemu(command, qemu, out, scratch, monkeypatch):
    monkeypatch.setenv("RINGPRINT_QEMU", qemu)
    monkeypatch.chdir(out)
    assert "apt-get install qemu-system-x86" in answer(*command, status=3)["error"]["message"]
    assert not [*out.iterdir(), *scratch.iterdir()]


@needs_proc
@pytest.mark.parametrize(
    ("transport", "number"),
    [("shared", signal.SIGKILL), ("qmp", signal.SIGKILL), ("serial", signal.SIGTERM)],
)
def test_qemu_dies(start, endless, out, scratch, transport, number):
    harness = start("record", *endless, "-o", out / "rec", "--transport", transport)
    os.kill(harness.guests()[0], number)
    assert "QEMU" in harness.error()
    assert not [*out.iterdir(), *scratch.iterdir()]


@needs_proc
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_interrupted(start, endless, out, scratch, number):
    harness = start("record", *endless, "-o", out / "rec", "--transport", "qmp")
    harness.guests()
    os.killpg(harness.process.pid, number)  # as a terminal does
    assert "Interrupted" in harness.error()
    assert not [*out.iterdir(), *scratch.iterdir()]


@needs_proc
def test_interrupted_at_once(start, endless, out):
    harness = start("record", *endless, "-o", out / "rec")
    wait_for(harness.has_started)
    harness.process.send_signal(signal.SIGINT)
    assert "Interrupted" in harness.error()


@needs_proc
def test_an_interrupted_replacement_keeps_the_old_recording(start, endless, tmp_path):
    old = record_c(tmp_path, "int main(void) { return 0; }")
    harness = start("record", *endless, "-o", old["recording"], "--force")
    harness.guests()
    harness.process.terminate()
    harness.error()
    assert answer("show", old["recording"])["fingerprint"] == old["fingerprint"]


@needs_proc
def test_interrupted_with_several_jobs(start, endless, scratch):
    harness = start("run", endless[0], *endless, "--jobs", 2)
    harness.guests(2)
    os.killpg(harness.process.pid, signal.SIGINT)
    assert "Interrupted" in harness.error()
    assert not list(scratch.iterdir())


@needs_proc
def test_the_harness_is_killed(start, endless, out):
    harness = start("record", *endless, "-o", out / "rec")
    harness.guests()
    harness.process.kill()
    wait_for(lambda: not harness.members())
    assert not (out / "rec").exists()
    for left in out.iterdir():
        assert "unfinished" in answer("replay", left, status=3)["error"]["message"]


@needs_proc
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_killed_run_leaves_no_temporary_folder(start, endless, scratch, jobs):
    harness = start("run", endless[0], *endless, "--jobs", jobs)
    harness.guests(jobs)
    harness.process.kill()
    wait_for(lambda: not harness.members())
    assert not list(scratch.iterdir())


def test_a_timeout_is_an_outcome_that_replays(tmp_path):
    recorded = record_c(tmp_path, ENDLESS, "--timeout", "100ms")
    assert recorded["outcome"]["kind"] == "timeout"
    assert replay(recorded)["outcome"] == recorded["outcome"]


def test_a_loop_without_a_safepoint_is_named(tmp_path, out):
    source = write(tmp_path / "spin.c", 'int main(void) {\n __asm__(".byte 0xeb, 0xfe");\n}')
    failed = answer("record", source, "-o", out / "rec", "--timeout", "1h", status=3)
    assert "spin.c:2" in failed["error"]["message"]
    assert not list(out.iterdir())


def test_no_room_to_write(tmp_path, out):
    recorded = record_c(tmp_path, "int main(void) { return 0; }")
    finished = subprocess.run(
        [*COMMAND, "replay", recorded["recording"], "-o", out / "rec", "--json"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        capture_output=True,
        timeout=DEADLINE_S,
    )
    assert finished.returncode == 3
    assert "too large" in json.loads(finished.stdout)["error"]["message"]
    assert not list(out.iterdir())


@contextlib.contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_no_room_leaves_no_part_of_a_file(tmp_path, out):
    files = answer("new", tmp_path / "whole")["files"]
    for size in (0, max(Path(name).stat().st_size for name in files) - 10):
        with room_for(size):
            assert "too large" in answer("new", out / "x", status=3)["error"]["message"]
    with room_for(0), pytest.raises(ringprint.NoAnswer, match="too large"):
        write_junit([], out / "junit.xml")
    assert not list(out.iterdir())


@pytest.mark.parametrize("entry", ["main", "cc", "cxx", "linked_program"])
def test_ctrl_c_at_the_first_import_gives_no_traceback(entry):
    script = f"""if True:
        import os, signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def interrupt(event, arguments):
            if event == "import" and arguments[0] not in ("ringprint", "ringprint.cli"):
                os.kill(os.getpid(), signal.SIGINT)
        sys.addaudithook(interrupt)
        from ringprint.cli import {entry}
        {entry}()
    """
    finished = subprocess.run([sys.executable, "-c", script, "doctor"], capture_output=True)
    assert finished.returncode == (3 if entry == "main" else -signal.SIGINT)
    assert b"Traceback" not in finished.stderr


def test_qemu_is_given_no_option_that_it_has_deprecated():
    sources = (ROOT / "harness").rglob("*.py")
    assert not [path for path in sources if '"-mon"' in path.read_text()]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_no_room_for_the_answer(tmp_path, form):
    with Path("/dev/full").open("w") as full:
        command = [*COMMAND, "new", tmp_path / "x", *form]
        finished = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert finished.returncode == 3
    assert "No space left" in finished.stderr
    assert "Traceback" not in finished.stderr


def test_a_reader_that_leaves_is_no_verdict():
    command = [*COMMAND, "show", GOLDENS / "relay", "--events"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.read(20_000)
        process.stdout.close()
    assert process.returncode == 3


def test_an_interrupt_that_strikes_in_a_finaliser_is_not_lost():
    script = """
import signal
from ringprint.base.interrupts import Interrupts
class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
try:
    with Interrupts(signal.SIGTERM):
        Doomed()
        signal.pause()
except KeyboardInterrupt:
    print("interrupted")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=DEADLINE_S)
    assert (done.stdout, done.stderr) == (b"interrupted\n", b"")
