"""The plugin and its driver, on small kernels. RINGPRINT_QEMU chooses the QEMU under test."""

import ctypes
import functools
import io
import os
import random
import signal
import socket
import struct
import threading
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from blake3 import blake3
from elftools.elf.elffile import ELFFile
from ringprint.base.errors import BadInput, NoAnswer
from ringprint.build import toolchain
from ringprint.engines.interleaved import boots
from ringprint.engines.interleaved.link import build_of, check_qemu
from ringprint.engines.interleaved.machine import Machine, Stop
from ringprint.engines.interleaved.releases import plugin_for
from ringprint.engines.interleaved.setup import Setup
from ringprint.qemu.find import find_qemu
from ringprint.qemu.process import QemuProcess
from ringprint.recording.contents import PAGE
from ringprint.recording.layout import CONSOLE, REPORT, STDERR, STDOUT, Lane
from support import PROGRAMS, tiny_images
from support.processes import wait_for

FAR = 10**9  # instructions, and beyond the end of every kernel here
ROUNDS, DIGEST_ROUNDS, GROUPS = 2000, 100, 5  # of racers.c
CONTEXT = np.dtype(
    [("event", "<u4"), ("previous", "<u2"), ("reason", "<u2"), ("count", "<u8"), ("pc", "<u8")]
)
SYSCALL = np.dtype(
    [
        *(("event", "<u4"), ("number", "<u4"), ("count", "<u8"), ("pc", "<u8")),
        *(("arguments", "<u8", 6), ("fs_base", "<u8")),
    ]
)


def image(append="", *, cpus=4, board="pc", has_launcher=False, **inputs):
    return Setup(inputs, append, cpus, 64 << 20, board, has_launcher=has_launcher)


def racers(**settings):
    return image(kernel=tiny_images.racers(), has_launcher=True, **settings)


def symbol(kernel, name):
    table = ELFFile(io.BytesIO(kernel)).get_section_by_name(".symtab")
    return table.get_symbol_by_name(name)[0]["st_value"]


@contextmanager
def started(setup, start=Machine):
    with QemuProcess() as process:
        yield start(process, find_qemu(), setup)


def state(machine):
    pages = (page for extent in machine.ram.touched() for page in extent)
    memory = blake3()
    for page in pages:
        if machine.ram.pages[page].any():
            memory.update(struct.pack("<I", page) + machine.ram.pages[page].tobytes())
    return machine.instructions, machine.running_cpu, memory.digest(), machine.cpus().tobytes()


class Run:
    """From where a machine stands to its end. `steps` are the lengths of the first runs."""

    def __init__(self, machine, seed=1, slice=100, steps=(), given=b""):
        self.events, self.output = defaultdict(bytes), defaultdict(bytes)
        self.start, self.seen = machine.instructions, {}
        machine.give(given)
        machine.interleave(seed, slice)
        machine.log_events(self._log)
        for step in steps:
            until = machine.instructions + step
            if (stop := machine.run(until)) != Stop.COUNT:
                break
            assert machine.instructions == until
            self.seen[until] = machine.running_cpu, machine.cpus().tobytes()
        else:
            stop = machine.run(FAR)
        for channel, data in machine.take_output():
            self.output[channel] += data
        self.stop, self.state = stop, state(machine)

    def _log(self, cpu, lane, entries):
        self.events[cpu, lane] += entries

    def __eq__(self, other):
        mine, theirs = ((r.stop, r.state, r.events, r.output) for r in (self, other))
        return mine == theirs


def race(setup=None, **how):
    with started(setup or racers(), boots.booted) as machine:
        run = Run(machine, **how)
    assert run.stop == Stop.END
    return run


def random_steps(longest, count):
    return random.Random(longest).choices(range(1, longest + 1), k=count)


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """The folder of booted machines, in a cache that starts empty."""
    tiny_images.racers(), plugin_for(find_qemu())
    monkeypatch.setenv("RINGPRINT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / boots.CACHE_FOLDER


def boot_count(setup):
    lines = []
    with started(setup, functools.partial(boots.booted, progress=lines.append)):
        return len(lines)


def test_a_seed_repeats_and_others_lose_other_updates():
    runs = [race(seed=seed) for seed in (1, 2, 3)]
    assert race(seed=1) == runs[0]
    counts = {int.from_bytes(run.output[STDOUT], "little") for run in runs}
    assert len(counts) == 3
    assert all(ROUNDS <= count < 4 * ROUNDS for count in counts)


def test_stops_alter_nothing_and_a_count_is_one_state():
    single, short = race(steps=[1] * 5000), race(steps=random_steps(7, 1500))
    assert race() == single == short == race(steps=random_steps(500, 2000))
    shared = single.seen.keys() & short.seen.keys()
    assert len(shared) > 1000
    assert [count for count in shared if single.seen[count] != short.seen[count]] == []


@pytest.mark.parametrize(("cpus", "board"), [(1, "pc"), (3, "q35"), (16, "pc")])
def test_a_restored_machine_goes_on_like_one_that_was_never_saved(cpus, board, own_cache):
    setup = racers(cpus=cpus, board=board)
    with started(setup) as machine:
        assert machine.run(FAR) == Stop.READY
        unsaved = Run(machine, seed=5)
    assert unsaved.output[CONSOLE] == b"booted\ndone\n"
    assert race(setup, seed=5) == unsaved  # a miss
    assert race(setup, seed=5) == unsaved  # a hit
    assert {cpu for cpu, _ in unsaved.events} == set(range(cpus))


def test_the_cache_is_keyed_checked_and_bounded(own_cache, monkeypatch):
    assert [boot_count(racers()) for _ in range(2)] == [1, 0]
    (first,) = own_cache.iterdir()
    whole = first.read_bytes()
    first.write_bytes(whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:])
    assert [boot_count(racers()) for _ in range(2)] == [1, 0]
    monkeypatch.setattr(boots, "CACHE_BYTES", len(whole) * 3 // 2)
    assert boot_count(replace(racers(), epoch_ns=10**18)) == 1
    (second,) = own_cache.iterdir()
    assert second != first


def test_a_cache_that_cannot_be_written_only_costs_time(monkeypatch):
    expected = race()
    monkeypatch.setenv("RINGPRINT_CACHE", os.devnull)
    assert race() == expected


def test_a_kernel_that_never_gets_ready_is_named(own_cache):
    with pytest.raises(NoAnswer, match=r"(?s)did not start its first process.*\nready"):
        boot_count(image(kernel=tiny_images.small(), has_launcher=True))
    assert not own_cache.exists()


def test_events_say_what_ran_and_when():
    run = race(racers(cpus=2))
    entry = np.dtype([("kind", "<u2"), ("cpu", "<u2"), ("id", "<u4"), ("time", "<u4", 4)])
    events = [np.frombuffer(run.events[cpu, Lane.EVENT], entry) for cpu in (0, 1)]
    in_order = sorted(np.concatenate(events), key=lambda event: event["time"][0])
    counts = [0, 0, 0]
    for lamport, event in enumerate(in_order, 1):
        assert event["id"] == counts[event["cpu"]]
        counts[event["cpu"]] += 1
        assert event["time"].tolist() == [lamport, *counts]

    switches = [np.frombuffer(run.events[cpu, Lane.CONTEXT], CONTEXT) for cpu in (0, 1)]
    calls = [np.frombuffer(run.events[cpu, Lane.SYSCALL], SYSCALL) for cpu in (0, 1)]
    first = switches[in_order[0]["cpu"]][0]
    assert (first["previous"], first["reason"], first["count"]) == (0xFFFF, 0, run.start)
    assert set(np.concatenate(switches)["reason"]) == {0, 1, 2, 3}
    for cpu in (0, 1):
        assert set(switches[cpu]["previous"]) - {0xFFFF} == {1 - cpu}
        assert set(events[cpu]["kind"][switches[cpu]["event"]]) == {Lane.CONTEXT}
        assert set(events[cpu]["kind"][calls[cpu]["event"]]) == {Lane.SYSCALL}
        assert calls[cpu]["number"].tolist() == list(range(0, ROUNDS, 100))
        assert {(a[0], a[2]) for a in calls[cpu]["arguments"].tolist()} == {(cpu, 2**64 - 1)}

    call = calls[1][7]
    with started(racers(cpus=2), boots.booted) as machine:
        machine.interleave(1, 100)
        machine.run(int(call["count"]) + 1)
        assert (machine.running_cpu, machine.cpus()[1]["rcx"]) == (1, call["pc"] + 2)
        assert machine.cpus()[1]["rip"] == symbol(tiny_images.racers(), "on_syscall")


def test_host_calls_are_answered_in_order_and_bad_ones_fail():
    with started(racers(), boots.booted) as machine:
        machine.give(b"some ")
        machine.give(b"input")
        assert machine.run(FAR) == Stop.END
        *output, (last_channel, _) = machine.take_output()
    assert last_channel == STDOUT
    assert output == [
        (CONSOLE, b"booted\n"),
        (STDERR, b"some input"),
        (CONSOLE, b"done\n"),
        (REPORT, b"\xff" * 24),
    ]


def test_host_calls_are_pauses_without_a_launcher():
    with started(replace(racers(), has_launcher=False)) as machine:
        run = Run(machine)
        assert machine.cpus()["halted"].all()
    assert (run.stop, run.output) == (Stop.HALTED, {STDOUT: b"booted\ndone\n"})


@pytest.mark.parametrize(("name", "offset"), [("on_syscall", 0), ("on_timer", 1)])
def test_breakpoints_stop_each_time_and_alter_nothing(name, offset):
    address, hits = symbol(tiny_images.racers(), name) + offset, []
    with started(racers(), boots.booted) as machine:
        machine.interleave(1, 100)
        while machine.run(FAR, address) == Stop.BREAKPOINT:
            assert machine.cpus()[machine.running_cpu]["rip"] == address
            hits.append(machine.running_cpu)
        assert state(machine) == race().state
    assert all(hits.count(cpu) >= ROUNDS // 100 for cpu in range(4))


@pytest.mark.parametrize("slice", [1, 2, 3, 5, 7, 10, 1000])
def test_instructions_do_as_they_do_natively(slice):
    run = race(slice=slice, seed=slice, given=b"i")
    assert np.frombuffer(run.output[STDOUT], "<u8").tolist() == native_digests() * 4


@functools.cache
def native_digests():
    flags = ["-O1", "-ffreestanding"]
    library = toolchain.host_library([PROGRAMS / "linux" / "instructions.c"], flags)
    digests = (ctypes.c_uint64 * GROUPS)()
    with QemuProcess() as files:
        path = files.file([library], in_memory=True).path
        ctypes.CDLL(path).digest_instructions(DIGEST_ROUNDS, digests)
    return list(digests)


def test_an_impossible_flag_is_no_answer():
    with started(racers(cpus=1), boots.booted) as machine:
        assert machine.flip_register(0, "eflags", 1 << 22)
        with pytest.raises(NoAnswer, match=r"vCPU 0 at \w+ has eflags 0x40.*no fault of the guest"):
            machine.run(FAR)


def test_flips_reach_the_guest():
    counter = symbol(tiny_images.racers(), "counter")
    with started(racers(cpus=1), boots.booted) as machine:
        assert machine.flip_memory(counter + 4, 1)
        before = machine.cpus()[0]["r15"]
        assert machine.flip_register(0, "r15", 1 << 40)
        assert machine.cpus()[0]["r15"] == before ^ 1 << 40
        assert machine.flip_register(0, "r15", 1 << 40)
        assert Run(machine).output[STDOUT] == (ROUNDS + (1 << 32)).to_bytes(8, "little")


@pytest.mark.parametrize(
    ("mode", "stop"), [("r", Stop.RESET), ("p", Stop.POWER_OFF), ("h", Stop.HALTED)]
)
def test_an_ending_is_exact_and_final(mode, stop):
    setup = image(mode, kernel=tiny_images.ticker())
    with started(setup) as machine:
        straight = Run(machine)
        assert straight.stop == stop == machine.run(FAR)
        assert state(machine) == straight.state
    with started(setup) as machine:
        length = straight.state[0] - machine.instructions
        assert Run(machine, steps=[length - 40, *[1] * 39]) == straight


def test_a_multiboot_kernel_starts_with_none_of_qemus_memory():
    kernel = tiny_images.small()
    with started(image(kernel=kernel, initrd=b"module\0")) as machine:
        assert machine.cpus()[0]["rip"] == symbol(kernel, "start")
        text = ELFFile(io.BytesIO(kernel)).get_section_by_name(".text")
        assert not any(machine.ram.pages[text["sh_addr"] // PAGE].tobytes()[PAGE // 2 :])
        first = state(machine)
    with started(image(kernel=kernel, initrd=b"module\0")) as machine:
        assert state(machine) == first


@pytest.mark.parametrize("board", ["pc", "q35"])
def test_a_disk_boots_and_is_written_privately(board):
    runs = []
    for steps in ((), random_steps(20000, 2000)):
        with started(image(board=board, disk=tiny_images.disk())) as machine:
            runs.append(Run(machine, steps=steps))
            copy = psutil.Process(machine.process.pid).cwd() + "/disk"
            assert np.fromfile(copy, np.uint8, 6, offset=512).tobytes() == b"iello\n"
    assert runs[0] == runs[1]
    assert (runs[0].stop, runs[0].output) == (Stop.HALTED, {STDOUT: b"hello\n"})


def test_dma_lands_at_the_same_instruction():
    setup, runs = image("d", kernel=tiny_images.ticker(), disk=tiny_images.disk()), []
    for steps in ((), random_steps(3000, 1000)):
        with started(setup) as machine:
            runs.append(Run(machine, steps=steps))
    assert runs[0] == runs[1]
    assert runs[0].output[STDOUT].endswith(b"all done\n")


def test_ctrl_c_ends_a_run_and_its_qemu():
    interrupt = threading.Timer(0.1, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt), started(image("s", kernel=tiny_images.ticker())) as m:
        qemu = psutil.Process(m.process.pid)
        interrupt.start()
        m.run(2**63)
    assert not qemu.is_running()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_qemu_is_no_answer(number):
    with started(image("s", kernel=tiny_images.ticker())) as machine:
        machine.begin(2**63)
        os.kill(machine.process.pid, number)
        with pytest.raises(NoAnswer, match=f"killed by signal {number}"):
            machine.wait()


def test_qemu_is_confined_and_exits_when_its_socket_closes():
    with started(image("s", kernel=tiny_images.ticker())) as machine:
        qemu = psutil.Process(machine.process.pid)
        assert "\nSeccomp:\t2\n" in Path(f"/proc/{qemu.pid}/status").read_text()
        machine.begin(2**63)
        machine._link._socket.shutdown(socket.SHUT_RDWR)
        wait_for(lambda: qemu.status() == psutil.STATUS_ZOMBIE)


def wrapped(folder, line):
    script = folder / "qemu"
    script.write_text(f"#!/bin/sh\n{line}\nexec '{find_qemu().path}' \"$@\"\n")
    script.chmod(0o755)
    return replace(find_qemu(), path=str(script))


def test_a_wrapper_serves_and_so_does_a_users_preload(tmp_path, monkeypatch):
    monkeypatch.setenv("LD_PRELOAD", "libm.so.6")
    assert build_of(wrapped(tmp_path, "")) == build_of(find_qemu()) != ""


def test_an_unfit_qemu_is_refused(tmp_path):
    with pytest.raises(NoAnswer, match=r"it is version 6\.2\.0.*7\.2 or 10\.0.*RINGPRINT_QEMU"):
        check_qemu(replace(find_qemu(), version="6.2.0"))
    with pytest.raises(NoAnswer, match=r"cannot interleave vCPUs: .*LD_PRELOAD.*Debian"):
        check_qemu(wrapped(tmp_path, "unset LD_PRELOAD"))


@pytest.mark.parametrize("name", ["KILL", "TERM"])
def test_a_qemu_that_is_killed_is_not_called_unfit(tmp_path, name):
    with pytest.raises(NoAnswer, match=r"^[^/]*QEMU was killed by signal \d+\.$"):
        check_qemu(wrapped(tmp_path, f"kill -s {name} $$"))


def test_a_qemu_that_lacks_a_symbol_is_refused(tmp_path, monkeypatch):
    plugin = plugin_for(find_qemu()).replace(b"cpu_exec_start\0", b"cpu_exec_stArt\0")
    monkeypatch.setattr("ringprint.engines.interleaved.link.plugin_for", lambda _: plugin)
    with pytest.raises(NoAnswer, match=r"does not export cpu_exec_st.rt\. .*modules"):
        check_qemu(wrapped(tmp_path, ""))


@pytest.mark.parametrize("settings", [{"board": "pc,firmware=x"}, {"cpus": 0}, {"cpus": 17}])
def test_a_setup_names_no_other_machine(settings):
    with pytest.raises(BadInput):
        image(**settings)
