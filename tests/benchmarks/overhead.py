"""What recording and replaying cost, against a plain run and against QEMU's own recorder."""

import tempfile
from pathlib import Path
from statistics import geometric_mean

import ringprint
from measuring import PROGRAMS, discard, plain_boot, scenario, timed
from ringprint.engines.rings.boot import command_line
from ringprint.engines.rings.session import drain, run_guest
from ringprint.engines.rings.transports import Serial, Wire
from ringprint.qemu.find import find_qemu
from ringprint.qemu.process import QemuProcess

ORDERS = ("sync", "memory")


def against_plain(table):
    """Times are the guest's own, while the harness drains, hashes and stores as usual."""
    ratios = {}
    for name in PROGRAMS:
        plain = run_guest(plain_boot(scenario(name)), discard).guest_seconds
        table.add(f"{name}: plain", plain, unit=" s")
        for order in ORDERS:
            for measure, ratio in _record_and_replay(table, name, order, plain).items():
                ratios.setdefault((measure, order), []).append(ratio)
                most = 2.2 if (measure, order) == ("record ÷ plain", "memory") else None
                table.add(f"{name}, {order}: {measure}", ratio, most=most)
    for order, most in zip(ORDERS, (1.2, 1.4), strict=True):
        recording, replaying = ratios["record ÷ plain", order], ratios["replay ÷ record", order]
        table.add(f"{order}: record ÷ plain, geometric mean", geometric_mean(recording), most=most)
        table.add(f"{order}: replay ÷ record, geometric mean", geometric_mean(replaying), most=1.5)
        table.add(f"{order}: replay ÷ record, worst", max(replaying), most=4)
        worst = max(ratios["parallel replay ÷ record", order])
        table.add(f"{order}: parallel replay ÷ record, worst", worst, most=5)


def _record_and_replay(table, name, order, plain):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rec")
        recorded = ringprint.record(scenario(name, order=order), path).guest_seconds
        ratios = {"record ÷ plain": recorded / plain}
        recording = ringprint.load_recording(path)
        if order == "sync" and name in ("locks", "queue"):  # the others log next to nothing
            size = sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
            per_event = size / recording.summary.events
            table.add(f"{name}, sync: stored per event", per_event, most=10, unit=" B")
        if (name, order) == ("amplifier", "sync"):  # it races, so its replay diverges
            return ratios
        for measure, parallel in (("replay ÷ record", False), ("parallel replay ÷ record", True)):
            replayed = ringprint.replay(recording, parallel=parallel)
            assert replayed.verdict == "match", (name, order)
            ratios[measure] = replayed.execution.guest_seconds / recorded
    return ratios


def against_qemu(table):
    """Wall time, boot included, since QEMU's recorder makes the guest's clock virtual."""
    ours = scenario("compute", order="sync")
    plain = plain_boot(scenario("compute", cpus=1))
    with tempfile.TemporaryDirectory() as folder:
        recording = timed(lambda: ringprint.record(ours, Path(folder, "rec")))
        theirs = timed(lambda: _qemu_record(plain, Path(folder, "log")))
    table.add("compute, sync: record ÷ QEMU's rr=record", recording / theirs, most=0.7)


def _qemu_record(boot, log):
    with QemuProcess() as process:
        wire = Wire(process)
        command = command_line(find_qemu(), boot, lambda _, chunks: process.file(chunks).path)
        # A shift of 0 is its best case: the fewest timer interrupts for the same work.
        recorder = ["-icount", f"shift=0,sleep=off,rr=record,rrfile={log}"]
        process.start([*command, *wire.options, "-chardev", "null,id=console", *recorder])
        drain(wire, Serial(wire), boot.context, discard, None)


def by_cpus(table):
    """The same four threads and a quarter of the work, in memory order."""
    for name in ("compute", "locks"):
        for cpus in (1, 2, 4, 8, 16):
            with tempfile.TemporaryDirectory() as folder:
                sized = scenario(name, PROGRAMS[name][1] // 4, cpus=cpus)
                seconds = ringprint.record(sized, Path(folder, "rec")).guest_seconds
            table.add(f"{name} on {cpus} vCPUs: record", seconds, unit=" s")
