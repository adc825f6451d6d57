"""Builds the kernel, with the recorder in it."""

from ringprint.base.resources import GUEST, IMAGES
from ringprint.build import toolchain
from ringprint.build.cache import cached, key_of, tree_key

_FOLDERS = ("kernel", "kernel/search", "recorder")
_FLAGS = (
    *("-std=gnu17", "-O2", "-flto", "-ffreestanding", "-mgeneral-regs-only"),
    *("-fomit-frame-pointer", "-Wall", "-Wextra", "-Werror", "-Irecorder"),
)


def build_kernel(*, recording: bool = True, debug_info: bool = False) -> bytes:
    """The kernel's ELF file. Without `recording` it is the baseline of the benchmarks.

    Every recording stores its kernel, so DWARF is left out unless `debug_info` asks for it.
    """
    flags = [*_FLAGS, f"-DRP_RECORDING={int(recording)}", *(["-g"] if debug_info else [])]
    script = (IMAGES / "kernel.ld").read_text()
    trees = (tree_key(GUEST / folder) for folder in _FOLDERS)
    key = key_of("kernel", toolchain.key(), script, *flags, *trees)
    return cached(key, lambda: _make(flags, script))


def _make(flags: list[str], script: str) -> bytes:
    sources = sorted(
        f"{folder}/{path.name}" for folder in _FOLDERS for path in (GUEST / folder).glob("*.[cS]")
    )

    def compile_source(source: str) -> tuple[str, bytes]:
        # The compiler may call memcpy after link-time optimisation has dropped it as unused.
        own = ["-fno-lto"] if source.endswith("string.c") else []
        arguments = [*toolchain.freestanding_flags(), *flags, *own, "-Qunused-arguments"]
        made = toolchain.clang([*arguments, "-c", source, "-o", "-"], cwd=GUEST)
        return source.replace("/", "-") + ".o", made

    return toolchain.link(toolchain.in_parallel(compile_source, sources), script)
