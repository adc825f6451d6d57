"""Getting started: whether this machine can run ringprint, and a first scenario."""

import functools
import importlib.metadata
import os
import platform
from collections.abc import Callable
from pathlib import Path
from string import Template
from typing import get_args

import tomli_w

from ringprint.api.scenarios import run_all
from ringprint.base.errors import BadInput, NoAnswer, RingprintError
from ringprint.base.files import make_folder, write_file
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

_TEMPLATES = Path(__file__).resolve().parents[1] / "templates"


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


def write_template(name: Path) -> list[Path]:
    """Writes NAME.toml and NAME.c, and returns the files that it wrote, the scenario first.

    If NAME.c is there already, the scenario is for that program, and expects only that it exits.
    """
    if name.name in ("", ".."):
        raise BadInput(f"{name} is a folder. Add a name, as in {name / 'counter'}.")
    stem = name.stem if name.suffix in (".toml", ".c") else name.name
    scenario, program = name.with_name(f"{stem}.toml"), name.with_name(f"{stem}.c")
    if os.path.lexists(scenario):
        raise BadInput(f"{scenario} already exists. Choose another name.")
    make_folder(name.parent)
    sources = "sources = [" + tomli_w.dumps({"s": program.name})[len("s = ") : -1] + "]"
    text = Template((_TEMPLATES / "scenario.toml.in").read_text()).substitute(sources=sources)
    if os.path.lexists(program):
        text = text.partition("\n[[case]]")[0].replace('args = ["100"]', "args = []     ")
        text = text.replace(
            'output = "total 400\\n"  # also: outcome,', 'outcome = "exit"        # also: output,'
        )
        write_file(scenario, text.encode())
        return [scenario]
    write_file(program, (_TEMPLATES / "program.c").read_bytes())
    try:
        write_file(scenario, text.encode())
    except BaseException:
        program.unlink()  # or the next attempt would take it for the user's own
        raise
    return [scenario, program]
