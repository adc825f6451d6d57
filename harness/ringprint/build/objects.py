"""Ring 3 object files: compiled in two stages with the hooks in between, and their symbols."""

import functools
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from ringprint.base.guest import Order
from ringprint.base.scratch import scratch_folder
from ringprint.build import speculation, toolchain
from ringprint.build.runtimes import Runtime
from ringprint.elf import sections

# Stack probes keep a huge frame from jumping the gap into the next thread's stack.
_USER_FLAGS = (
    "-mcx16",
    "-fstack-clash-protection",
    "-fno-omit-frame-pointer",
    "-fno-discard-value-names",
)


def emit_ir(source: str, flags: Sequence[str], cwd: Path, runtime: Runtime) -> str:
    """The optimised IR of a source. `flags` come first, so their include paths win."""
    fixed = [*fixed_flags(runtime), "-S", "-emit-llvm", "-o", "-"]
    return toolchain.clang([*flags, *fixed, source], cwd=cwd).decode(errors="surrogateescape")


def emit_ir_of_text(name: str, text: str, flags: Sequence[str], runtime: Runtime) -> str:
    """The same for a library's source that has been edited, and is in no file."""
    with scratch_folder() as folder:
        (folder / name).write_text(text)
        return emit_ir(name, flags, folder, runtime)


def fixed_flags(runtime: Runtime) -> list[str]:
    """What every file of ring 3 is compiled with, after all other flags."""
    careful = speculation.FLAGS if runtime.sees_every_access else ()
    # An exception may pass through any function, as through qsort or a callback in C.
    unwinding = ["-fasynchronous-unwind-tables"] * runtime.has_cxx
    tuning = toolchain.TUNED_FOR_TCG * runtime.is_tuned_for_tcg
    return [*toolchain.freestanding_flags(), *_USER_FLAGS, *careful, *unwinding, *tuning]


def emit_object(
    module: str,
    order: Order | None,
    runtime: Runtime,
    *,
    is_program: bool,
    libc_names: Container[str] = (),
) -> bytes:
    """Machine code for IR, with the hooks of `order`, or with none."""
    if order is None:
        return _generate(module)
    from ringprint.build.instrument import instrument  # a quarter of a warm start

    hooked = functools.partial(
        instrument, module, order, runtime, is_program=is_program, libc_names=libc_names
    )
    try:
        return _generate(hooked())
    except toolchain.CompileError as error:
        if "inline as" not in str(error):
            raise
    # Either the assembly is wrong, and the error should quote it as written, or the hooks broke it.
    return _generate(hooked(keeps_assembly=True))


def _generate(module: str) -> bytes:
    # -O2 only steers code generation here, and leaves functions compiled at -O0 as they are.
    flags = ["-O2", "-Xclang", "-disable-llvm-passes", "-ffunction-sections", "-fdata-sections"]
    flags += ["-mllvm", "-enable-shrink-wrap=false"]  # a stack can be walked from any hook or call
    return toolchain.clang(
        [*toolchain.TARGET, *flags, "-w", "-c", "-x", "ir", "-", "-o", "-"],
        stdin=module.encode(errors="surrogateescape"),
    )


@dataclass(frozen=True)
class Linkage:
    defined: frozenset[str]
    needed: frozenset[str]
    optional: frozenset[str]  # weak references, which are null unless something defines them


def read_symbols(data: bytes) -> Linkage:
    defined, needed, optional = set(), set(), set()
    for symbol in sections.symbols_in(data):
        if symbol.binding == sections.LOCAL:
            continue
        if symbol.section != sections.UNDEFINED:
            defined.add(symbol.name)
        elif symbol.binding == sections.WEAK:
            optional.add(symbol.name)
        else:
            needed.add(symbol.name)
    return Linkage(frozenset(defined), frozenset(needed), frozenset(optional))
