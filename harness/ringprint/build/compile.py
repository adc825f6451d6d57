"""Compiles ring 3 code in two stages, with the hooks placed in between."""

from collections.abc import Sequence
from pathlib import Path

from ringprint.build import toolchain
from ringprint.build.instrument import instrument
from ringprint.recording.context import Order

# Stack probes keep a huge frame from jumping the gap into the next thread's stack.
_USER_FLAGS = (
    "-mcx16",
    "-fstack-clash-protection",
    "-fno-omit-frame-pointer",
    "-fno-discard-value-names",
)


def emit_ir(source: str, flags: Sequence[str], cwd: Path) -> str:
    """The optimised IR of a C file. `flags` come first, so their include paths win."""
    fixed = [*toolchain.freestanding_flags(), *_USER_FLAGS, "-S", "-emit-llvm", "-o", "-"]
    return toolchain.clang([*flags, *fixed, source], cwd=cwd).decode(errors="surrogateescape")


def emit_object(module: str, order: Order | None, *, is_program: bool) -> bytes:
    """Machine code for IR, with the hooks of `order`, or with none."""
    if order:
        module = instrument(module, order, is_program=is_program)
    # -O2 only steers code generation here, and leaves functions compiled at -O0 as they are.
    flags = ["-O2", "-Xclang", "-disable-llvm-passes", "-ffunction-sections", "-fdata-sections"]
    flags += ["-mllvm", "-enable-shrink-wrap=false"]  # a stack can be walked from any hook or call
    return toolchain.clang(
        [*toolchain.TARGET, *flags, "-w", "-c", "-x", "ir", "-", "-o", "-"],
        stdin=module.encode(errors="surrogateescape"),
    )
