"""Runs clang and lld from the pinned ziglang package."""

import functools
import importlib.util
import os
import platform
import subprocess
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from ringprint.base.errors import BadInput, NoAnswer
from ringprint.base.scratch import scratch_folder
from ringprint.build.cache import key_of, tree_key

NAME = "ziglang 0.14.1"
TARGET = ("--target=x86_64-unknown-linux-musl", "-march=x86-64", "-fno-pic", "-fno-pie")
# To keep the carry flag through an inc or a dec, TCG may have to call a helper.
TUNED_FOR_TCG = ("-Xclang", "-target-feature", "-Xclang", "+slow-incdec")
_TIMEOUT_S = 3600  # one large file takes minutes of CPU time, on a host that may be busy

Item = TypeVar("Item")
Made = TypeVar("Made")


class CompileError(BadInput):
    """The compiler or linker refused its input. The message is the tool's own."""


@functools.cache
def zig_directory() -> Path:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise NoAnswer("The cross-compiler is missing. Install it: pip install ziglang==0.14.1")
    return Path(spec.origin).parent


def key() -> str:
    """Covers the tools, and this package's way of using them."""
    return key_of(NAME, tree_key(Path(__file__).parent))


def freestanding_flags() -> list[str]:
    """The target, the compiler's own headers and no others, and no trace of this machine."""
    zig = zig_directory()
    return [
        *TARGET,
        "-nostdinc",
        f"-isystem{zig / 'lib' / 'include'}",
        f"-ffile-prefix-map={zig}=ziglang",
        "-fdebug-compilation-dir=.",
        "-fno-stack-protector",
        "-fno-asynchronous-unwind-tables",
        "-mno-red-zone",
    ]


def clang(arguments: Sequence[str], *, cwd: Path | None = None, stdin: bytes = b"") -> bytes:
    """Runs clang, and returns what it wrote to standard output."""
    return _run(["clang", *arguments], cwd, stdin)


def lld(arguments: Sequence[str], *, cwd: Path | None = None) -> str:
    """Runs the linker, and returns what it wrote to standard output."""
    return _run(["ld.lld", *arguments], cwd, b"").decode(errors="replace")


def link(objects: Iterable[tuple[str, bytes]], script: str, flags: Sequence[str] = ()) -> bytes:
    """Links objects, each under a file name that `script` can match, into a static ELF file."""
    with scratch_folder() as folder:
        files = dict(objects)
        for file, data in files.items():
            (folder / file).write_bytes(data)
        (folder / "script.ld").write_text(script)
        lld(["-static", "-T", "script.ld", *flags, *files, "-o", "out"], cwd=folder)
        return (folder / "out").read_bytes()


def host_library(sources: Iterable[Path], flags: Sequence[str]) -> bytes:
    """A shared library for this machine, which takes glibc from the process that loads it."""
    machine, include = platform.machine(), zig_directory() / "lib" / "libc" / "include"
    folders = (f"{machine}-linux-gnu", "generic-glibc", f"{machine.removesuffix('_64')}-linux-any")
    arguments = [
        *(f"--target={machine}-linux-gnu", "-fPIC", "-fno-stack-protector", "-nostdinc"),
        *(f"-isystem{zig_directory() / 'lib' / 'include'}", "-D__GLIBC_MINOR__=28"),
        *(f"-isystem{include / folder}" for folder in (*folders, "any-linux-any")),
        *flags,
    ]
    with scratch_folder() as folder:
        objects = {f"{source.stem}.o": str(source) for source in sources}
        in_parallel(lambda o: clang([*arguments, "-c", objects[o], "-o", o], cwd=folder), objects)
        lld(["-shared", *objects, "-o", "out"], cwd=folder)
        return (folder / "out").read_bytes()


def in_parallel(make: Callable[[Item], Made], items: Iterable[Item]) -> list[Made]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(make, items))


def unfinished(tool: str, status: int, message: str = "") -> NoAnswer:
    """For a tool that stopped through no fault of its input."""
    how = f"it was killed by signal {-status}" if status < 0 else "the disk is full"
    return NoAnswer(
        f"{tool} could not finish: {how}. Check that this machine has memory to spare, and room in "
        f"TMPDIR.\n{message}".strip()
    )


def _run(arguments: Sequence[str], cwd: Path | None, stdin: bytes) -> bytes:
    try:
        with scratch_folder() as scratch:  # an interrupted clang leaves its temporary files
            done = subprocess.run(
                [zig_directory() / "zig", *arguments],
                cwd=cwd,
                input=stdin,
                # The caller's could add include paths, and the date would differ between builds.
                env={"SOURCE_DATE_EPOCH": "0", "TMPDIR": str(scratch)},
                capture_output=True,
                timeout=_TIMEOUT_S,
                check=False,
            )
    except subprocess.TimeoutExpired:
        raise NoAnswer(
            f"{arguments[0]} did not finish within {_TIMEOUT_S} s. Split the largest source file, "
            "or compile it with -O0."
        ) from None
    message = done.stderr.decode(errors="replace").strip()
    if done.returncode < 0 or "No space left on device" in message:
        raise unfinished(arguments[0], done.returncode, message)
    if done.returncode:
        raise CompileError(message)
    return done.stdout
