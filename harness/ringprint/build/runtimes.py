"""Run-times: the kernel, the libc and where hooks go, which together decide a seeded fingerprint.

The current one is built from guest/. A released one is an archive in images/runtimes/, made by
scripts/archive_runtime.py. Whoever changes how programs are built keeps the old way for it, by its
number; tests/compat/ holds the result to the release's bytes.
"""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ringprint.base.errors import BadInput
from ringprint.base.resources import IMAGES, ROOT
from ringprint.base.scratch import scratch_folder
from ringprint.build import toolchain
from ringprint.build.cache import key_of, tree_key
from ringprint.build.kernel import build_kernel

CURRENT = 2
RELEASED = (1,)  # newest first, which is the order in which a pin tries them


@dataclass(frozen=True)
class Runtime:
    """The files that a run-time builds programs from, laid out as in its own commit."""

    number: int
    root: Path
    key: str  # covers all that goes into ring 3 code, apart from the program itself

    @property
    def sees_every_access(self) -> bool:
        """Run-time 1 hooks only the loads, stores and atomics that the optimiser leaves in IR."""
        return self.number > 1

    @property
    def spares_x87(self) -> bool:
        """Whether a hook clobbers the x87 registers only in a function that may use them."""
        return self.number > 1

    @property
    def keeps_tail_calls(self) -> bool:
        return self.number > 1

    @property
    def is_tuned_for_tcg(self) -> bool:
        """Whether it avoids instructions that are quick on hardware and slow under QEMU."""
        return self.number > 1

    @property
    def has_cxx(self) -> bool:
        return self.number > 1

    @property
    def has_memory_models(self) -> bool:
        """Whether a hook tells the kernel its exact order, and lets it redirect the access."""
        return self.number > 1

    @property
    def guest(self) -> Path:
        return self.root / "guest"

    @property
    def library(self) -> Path:
        """Our part of libc, its headers and the hooks."""
        return self.guest / ("libc" if self.number == 1 else "runtime")

    @property
    def has_whole_musl(self) -> bool:
        """Whether it has Linux's calls and headers, and links a program that lacks a function."""
        return self.number > 1

    @property
    def recipe(self) -> str:
        return (self.root / "images" / "libc.toml").read_text()

    @property
    def linker_script(self) -> str:
        return (self.root / "images" / "program.ld").read_text()

    @property
    def hooks(self) -> str:
        return (self.library / "hooks.inc").read_text()


@contextmanager
def open_runtime(number: int = CURRENT) -> Iterator[Runtime]:
    if number == CURRENT:
        yield Runtime(number, ROOT, _current_key())
        return
    with scratch_folder() as folder, zipfile.ZipFile(_archive(number)) as archive:
        archive.extractall(folder)
        yield Runtime(number, folder, key_of(toolchain.key(), _archive(number).read_bytes()))


def kernel_of(number: int = CURRENT) -> bytes:
    if number == CURRENT:
        return build_kernel()
    with zipfile.ZipFile(_archive(number)) as archive:
        return archive.read("kernel.elf")


def is_own_kernel(kernel: bytes) -> bool:
    """Whether it is, byte for byte, the kernel of a released run-time or of the current one."""
    return any(kernel == kernel_of(number) for number in (*RELEASED, CURRENT))


def _archive(number: int) -> Path:
    if number not in RELEASED:
        raise BadInput(
            f"There is no run-time {number} in this ringprint, whose newest is {CURRENT}. "
            "Use a later release, or change program.runtime."
        )
    return IMAGES / "runtimes" / f"{number}.zip"


def _current_key() -> str:
    files = (ROOT / "images" / "libc.toml", ROOT / "guest" / "kernel" / "uapi.h")
    library = tree_key(ROOT / "guest" / "runtime")
    return key_of(toolchain.key(), library, *(file.read_bytes() for file in files))
