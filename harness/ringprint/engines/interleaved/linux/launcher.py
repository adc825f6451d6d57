"""Builds the launcher, process 1 of a Linux guest, and makes the input that it reads."""

import stat
import struct
from collections.abc import Iterable

from blake3 import blake3

from ringprint.base.resources import GUEST
from ringprint.build import toolchain
from ringprint.build.cache import cached, key_of, tree_key
from ringprint.recording.archive import Archive

_SETTINGS = (
    # Only errors are printed, and an oops or a panic resets the machine, which ends the run.
    "console=ttyS0 quiet oops=panic panic=-1 reboot=t",
    # Addresses are the same in every run, in the kernel and in programs.
    "nokaslr norandmaps",
    # All vCPUs count one clock of 1 GHz. Programs may read it without a system call, and no vCPU
    # has to measure its speed.
    "tsc=reliable no_timer_check lpj=4000000",
    # Hardening and self-tests that cost many emulated instructions, and guard nothing here.
    "mitigations=off init_on_alloc=0 randomize_kstack_offset=off cryptomgr.notests audit=0",
    # Each thread's stack would get a page of 2 MiB, which has to be cleared.
    "transparent_hugepage=never",
)
KERNEL_ARGUMENTS = " ".join(_SETTINGS)

_SOURCES = GUEST / "launcher"
_FLAGS = ("-std=gnu17", "-O2", "-ffreestanding", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror")
_HEADERS = ("x86_64-linux-musl", "generic-musl", "x86-linux-any", "any-linux-any")
_LAUNCH = struct.Struct("<qqQ32s")


def launcher_initrd() -> bytes:
    """An initial file system with only the launcher in it. It is the same for every command."""
    key = key_of("launcher", toolchain.key(), tree_key(_SOURCES), *_FLAGS, *_HEADERS)
    program = cached(key, _build)
    return cpio([("init", stat.S_IFREG | 0o755, program)])


def cpio(members: Iterable[tuple[str, int, bytes]]) -> bytes:
    """An initial file system of these names, modes and contents."""
    return b"".join(_cpio_member(*each) for each in (*members, ("TRAILER!!!", 0, b"")))


def launch_input(archive: bytes, epoch_ns: int, entropy: bytes) -> bytes:
    """What the launcher reads once the machine is ready. `entropy` may have any length."""
    opened = Archive(archive)
    seconds, nanoseconds = divmod(epoch_ns, 10**9)
    head = _LAUNCH.pack(seconds, nanoseconds, opened.memory, blake3(entropy).digest())
    return head + opened.content


def _build() -> bytes:
    headers = toolchain.zig_directory() / "lib" / "libc" / "include"
    flags = [*toolchain.freestanding_flags(), *_FLAGS]
    flags += [f"-isystem{headers / folder}" for folder in _HEADERS]

    def compile_source(source: str) -> tuple[str, bytes]:
        return f"{source}.o", toolchain.clang([*flags, "-c", source, "-o", "-"], cwd=_SOURCES)

    sources = sorted(path.name for path in _SOURCES.glob("*.c"))
    script = (_SOURCES / "launcher.ld").read_text()
    return toolchain.link(toolchain.in_parallel(compile_source, sources), script)


def _cpio_member(name: str, mode: int, data: bytes) -> bytes:
    """In the "newc" format: owned by root, with one link, and no time or device."""
    fields = (0, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
    head = ("070701" + "".join(f"{field:08x}" for field in fields) + name + "\0").encode()
    return b"".join(part + bytes(-len(part) % 4) for part in (head, data))
