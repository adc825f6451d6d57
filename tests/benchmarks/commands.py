"""Linux commands on the interleaved engine, against that kernel on plain single-threaded TCG."""

import stat
import statistics
import subprocess
import sys
import time

from measuring import HERE, PROGRAMS, THREADS, timed
from ringprint import record
from ringprint.base.scratch import scratch_folder
from ringprint.engines.interleaved.linux.debian import debian_kernel
from ringprint.engines.interleaved.linux.launcher import KERNEL_ARGUMENTS, cpio
from ringprint.qemu.find import find_qemu

# Programs whose work is the same however they interleave. One that contends for a lock does more
# under short slices, since plain TCG hardly ever lets its threads meet.
WORK = {"compute": 2_000_000, "stencil": 400, "table": 60_000_000}


def _static(source, folder):
    program = folder / source.stem
    subprocess.run(["cc", "-O2", "-static", "-pthread", source, "-o", program], check=True)
    return program


def _plain(folder, *argv):
    """The seconds from QEMU's start to the program's, and those of the program."""
    machine = ["-nodefaults", "-display", "none", "-no-reboot", "-m", "512M", "-smp", str(THREADS)]
    files = ["-kernel", folder / "kernel", "-initrd", folder / "initrd", "-serial", "stdio"]
    append = ["-append", " ".join([KERNEL_ARGUMENTS, "--", *argv])]
    command = [find_qemu().path, *machine, "-accel", "tcg,thread=single", *files, *append]
    started, seen = time.perf_counter(), {}
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
        for line in qemu.stdout:
            seen[line.strip()] = time.perf_counter()
    return seen[b"begin"] - started, seen[b"ended"] - seen[b"begin"]


def _trivial_run():
    command = [sys.executable, "-m", "ringprint", "run", "/bin/true"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def against_plain(table):
    with scratch_folder() as folder:
        sources = [HERE / "programs" / "init.c", *(PROGRAMS[name][0] for name in WORK)]
        built = {source.stem: _static(source, folder) for source in sources}
        members = ((name, stat.S_IFREG | 0o755, path.read_bytes()) for name, path in built.items())
        (folder / "initrd").write_bytes(cpio(members))
        (folder / "kernel").write_bytes(debian_kernel())

        _trivial_run()  # which warms the cache
        boot, _ = _plain(folder)
        table.add("a plain boot", boot, unit=" s")
        table.add("run /bin/true, warm ÷ a plain boot", timed(_trivial_run) / boot, most=1)

        ratios = {10_000: [], 1000: [], 100: []}
        for name, work in WORK.items():
            args = [str(THREADS), str(work)]
            _, plain = _plain(folder, f"/{name}", *args)
            table.add(f"{name}: plain", plain, unit=" s")
            for mean, each in ratios.items():
                run = record(
                    built[name], folder / "rec", args=args, slice=mean, timeout=600, force=True
                )
                assert run.outcome.status == 0
                each.append(run.guest_seconds / plain)
                table.add(f"{name}: slices of {mean} ÷ plain", each[-1])
        for mean, each in ratios.items():
            most = 1.5 if mean == 1000 else None
            table.add(
                f"geometric mean, slices of {mean}", statistics.geometric_mean(each), most=most
            )
