"""Builds the kernel, with the recorder in it."""

from ringprint.base.resources import GUEST, IMAGES
from ringprint.build import toolchain
from ringprint.build.cache import cached, key_of, tree_key

# Each folder uses only those before it, and main.c puts them together.
FOLDERS = ("recorder", "kernel", "races", "calls", "search")
_FLAGS = (
    *("-std=gnu17", "-O2", "-flto", "-ffreestanding", "-mgeneral-regs-only"),
    *("-fomit-frame-pointer", "-Wall", "-Wextra", "-Werror", "-I."),
    *toolchain.TUNED_FOR_TCG,
)


def build_kernel(*, recording: bool = True, debug_info: bool = False) -> bytes:
    """The kernel's ELF file. Without `recording` it is the baseline of the benchmarks.

    Every recording stores its kernel, so DWARF is left out unless `debug_info` asks for it.
    """
    flags = [*_FLAGS, f"-DRP_RECORDING={int(recording)}", *(["-g"] if debug_info else [])]
    script = (IMAGES / "kernel.ld").read_text()
    trees = (tree_key(GUEST / folder) for folder in FOLDERS)
    main = (GUEST / "main.c").read_bytes()
    key = key_of("kernel", toolchain.key(), script, main, *flags, *trees)
    return cached(key, lambda: _make(flags, script))


def kernel_sources() -> list[str]:
    """The files that are compiled, relative to guest/."""
    paths = (path for folder in FOLDERS for path in (GUEST / folder).rglob("*.[cS]"))
    return sorted(["main.c", *(path.relative_to(GUEST).as_posix() for path in paths)])


def _make(flags: list[str], script: str) -> bytes:
    def compile_source(source: str) -> tuple[str, bytes]:
        # The compiler may call memcpy after link-time optimisation has dropped it as unused.
        own = ["-fno-lto"] if source.endswith("string.c") else []
        arguments = [*toolchain.freestanding_flags(), *flags, *own, "-Qunused-arguments"]
        made = toolchain.clang([*arguments, "-c", source, "-o", "-"], cwd=GUEST)
        return source.replace("/", "-") + ".o", made

    return toolchain.link(toolchain.in_parallel(compile_source, kernel_sources()), script)
