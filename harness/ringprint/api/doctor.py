"""Whether this machine can run ringprint."""

import functools
import importlib.metadata
import os
import platform
from collections.abc import Callable
from typing import get_args

from ringprint.api.scenarios import run_all
from ringprint.api.template import write_template
from ringprint.base.errors import NoAnswer, RingprintError
from ringprint.base.files import make_folder
from ringprint.base.progress import Progress, silent
from ringprint.base.scratch import scratch_folder
from ringprint.build import toolchain
from ringprint.build.cache import cache_directory
from ringprint.build.kernel import build_kernel
from ringprint.engines import examine_host
from ringprint.engines.interface import Finding
from ringprint.qemu.find import find_qemu
from ringprint.recording.context import Transport
from ringprint.scenario import load_scenario
from ringprint.scenario.model import Expect


def doctor(*, progress: Progress = silent) -> list[Finding]:
    """The machine can run ringprint if no finding has failed."""
    progress("building the kernel")
    findings = [
        Finding("python", "passed", platform.python_version()),
        _attempt("qemu", _qemu),
        _attempt("toolchain", _toolchain),
        _cache(),
        _cores(),
    ]
    can_boot = all(finding.status != "failed" for finding in findings)
    for transport in get_args(Transport):
        name = f"boot ({transport})"
        if can_boot:
            findings.append(_attempt(name, functools.partial(_round_trip, transport, progress)))
        else:
            findings.append(Finding(name, "not_checked", "needs QEMU and the toolchain"))
    return [*findings, *(examine_host() if can_boot else ())]


def _attempt(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, "passed", check())
    except (RingprintError, OSError) as error:
        return Finding(name, "failed", str(error))


def _qemu() -> str:
    qemu = find_qemu()
    return f"{qemu.version} at {qemu.path}"


def _toolchain() -> str:
    toolchain.zig_directory()
    found = f"ziglang {importlib.metadata.version('ziglang')}"
    if found != toolchain.NAME:
        wanted = toolchain.NAME.replace(" ", "==")
        raise NoAnswer(f"Found {found}, which gives other fingerprints. Run: pip install {wanted}")
    build_kernel()
    return f"{found} builds the kernel"


def _cache() -> Finding:
    try:
        make_folder(cache_directory())
    except (RingprintError, OSError):
        advice = "cannot be written, so every run builds afresh. Name another in RINGPRINT_CACHE."
        return Finding("cache", "warning", f"{cache_directory()} {advice}")
    return Finding("cache", "passed", str(cache_directory()))


def _cores() -> Finding:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if cores == 1:
        return Finding("cores", "warning", "1, so virtual CPUs take turns and races are rarer")
    return Finding("cores", "passed", str(cores))


def _round_trip(transport: Transport, progress: Progress) -> str:
    with scratch_folder() as folder:
        scenario = load_scenario(write_template(folder / "doctor")[0])
        # A few rounds say as much as a hundred, which would take the serial transport seconds.
        scenario = scenario.with_options(transport=transport, guest_hash=True, args=["5"])
        scenario = scenario.model_copy(update={"expect": Expect(output="total 20\n")})
        (result,) = run_all([scenario], folder, progress=progress)
    if result.error:
        raise result.error
    for check in result.all_checks:
        if not check.passed:
            raise NoAnswer(f"{check.name}: expected {check.expected!r}, got {check.actual!r}.")
    return f"recorded on {scenario.machine.cpus} CPUs, replayed, and caught a planted fault"
