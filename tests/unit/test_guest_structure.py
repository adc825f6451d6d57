"""The guest's files depend on each other in one direction, by what they include and link to."""

import graphlib
import io
import posixpath
import re

import pytest
from elftools.elf.elffile import ELFFile
from ringprint.base.resources import GUEST
from ringprint.build import toolchain
from ringprint.build.kernel import FOLDERS, kernel_sources

LAYERS = (*FOLDERS, "main")
# What the recorder asks of any kernel, and where the boot code hands over to C.
CALLBACKS = re.compile(r"rp_port_\w+|memcpy|memset|kernel_main")
OF_THE_LINKER = {"run_state", "run_state_end", "run_tables", "run_tables_end"}
TEXTS = {
    path.relative_to(GUEST).as_posix(): path.read_text()
    for path in (GUEST / "main.c", *(p for name in FOLDERS for p in (GUEST / name).rglob("*.*")))
}


def module(file):
    """A header and its source count as one."""
    return posixpath.splitext(file)[0]


def layer(name):
    return LAYERS.index(name.split("/")[0])


def symbols_of(source):
    flags = [*toolchain.freestanding_flags(), "-ffreestanding", "-I.", "-c", source, "-o", "-"]
    elf = ELFFile(io.BytesIO(toolchain.clang(flags, cwd=GUEST)))
    symbols = elf.get_section_by_name(".symtab").iter_symbols()
    shared = [symbol for symbol in symbols if symbol["st_info"]["bind"] == "STB_GLOBAL"]
    return [(module(source), each.name, each["st_shndx"] != "SHN_UNDEF") for each in shared]


@pytest.fixture(scope="module")
def uses():
    """The other modules that each one includes, or takes a function or variable from."""
    found = {module(file): set() for file in TEXTS}
    for file, text in TEXTS.items():
        for name in re.findall(r'#include "(.*)"', text):
            included = name if name in TEXTS else posixpath.join(posixpath.dirname(file), name)
            assert included in TEXTS, f"{file} must include {name} by its path below guest/"
            found[module(file)].add(module(included))
    symbols = [s for each in toolchain.in_parallel(symbols_of, kernel_sources()) for s in each]
    owners = {name: owner for owner, name, is_defined in symbols if is_defined}
    for user, name, _ in symbols:
        if not CALLBACKS.fullmatch(name) and name not in OF_THE_LINKER:
            found[user].add(owners[name])
    return {user: used - {user} for user, used in found.items()}


def test_a_folder_uses_only_those_below_it(uses):
    assert not [(user, used) for user in uses for used in uses[user] if layer(used) > layer(user)]


def test_no_files_use_each_other_in_a_circle(uses):
    # In the recorder, a wait can find that a replay has stalled and end it, and an ending waits.
    outside = {user: used for user, used in uses.items() if not user.startswith("recorder/")}
    order = list(graphlib.TopologicalSorter(outside).static_order())
    assert order.index("kernel/thread") < order.index("calls/sync") < order.index("main")


@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        (r"launch\.seeded_scheduler|\bscheduler = ", {"main.c"}),
        (
            r"rp_config\.perturbation|RP_PERTURB_|rp_perturbed",
            {"kernel/perturb.c", "kernel/perturb.h", "kernel/debug.c"},
        ),
        (r"plan->switches\[", {"search/choice.c"}),
        (r"\brp_event\(|rp_append_reserved", set()),
    ],
    ids=["choosing the scheduler", "planting faults", "a plan's entries", "building events"],
)
def test_outside_the_recorder_a_job_has_one_place(pattern, files):
    having = {file for file, text in TEXTS.items() if re.search(pattern, text)}
    assert having
    assert {file for file in having if not file.startswith("recorder/")} == files
