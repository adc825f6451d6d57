"""Builds a freestanding kernel from an [image] table's sources, with the recorder if it uses it."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from ringprint.base.errors import BadInput
from ringprint.base.resources import GUEST
from ringprint.build import toolchain
from ringprint.build.cache import cached, key_of, tree_key
from ringprint.build.program import BuiltProgram
from ringprint.build.sources import as_argument, prerequisites, read_source

RECORDER = GUEST / "recorder"

_FLAGS = ("-std=gnu17", "-O2", "-g", "-ffreestanding", "-mgeneral-regs-only", "-Qunused-arguments")
_LINK_FLAGS = ("--error-limit=0", "-znorelro", "-zmax-page-size=4096")


def recorder_folder() -> Path:
    """The recorder's sources and headers, for a kernel with a build system of its own."""
    return RECORDER


def build_image(
    folder: Path, sources: Sequence[str], flags: Sequence[str], linker_script: str
) -> BuiltProgram:
    """`sources` and `linker_script` are relative to `folder`. The same on every host."""
    for source in sources:
        if not source.endswith((".c", ".S")) or posixpath.basename(source).startswith("@"):
            raise BadInput(
                f"{source!r} is not a kernel's source. Its name must end in .c or .S, and not "
                "start with @. Build any other kernel yourself, and name it in image.kernel."
            )
    own = [f"-I{RECORDER}", f"-ffile-prefix-map={RECORDER}=recorder"]
    all_flags = [*toolchain.freestanding_flags(), *_FLAGS, *flags, *own]

    def rule_of(source: str) -> bytes:
        return toolchain.clang([*all_flags, "-M", "-MT", "out", as_argument(source)], cwd=folder)

    rules = toolchain.in_parallel(rule_of, sources)
    names = {name for rule in rules for name in prerequisites(rule)}
    ours = (f"{toolchain.zig_directory()}/", f"{RECORDER}/")
    texts = {name: read_source(folder, name) for name in sorted(names) if not name.startswith(ours)}
    script = read_source(folder, linker_script).decode(errors="replace")
    if f"{RECORDER}/recorder.h" in names:
        sources = [*sources, *sorted(map(str, RECORDER.glob("*.c")))]

    def compile_source(source: str) -> bytes:
        return toolchain.clang([*all_flags, "-c", as_argument(source), "-o", "-"], cwd=folder)

    def make() -> bytes:
        objects = toolchain.in_parallel(compile_source, sources)
        files = ((f"{n}-{Path(sources[n]).stem}.o", data) for n, data in enumerate(objects))
        return toolchain.link(files, script, _LINK_FLAGS)

    contents = (key_of(name, text) for name, text in texts.items())
    key = key_of(
        "image", toolchain.key(), tree_key(RECORDER), script, *all_flags, *sources, *contents
    )
    # The compiler does not list what the assembler reads.
    has_unlisted = any(re.search(rb"\.(incbin|include)\b", text) for text in texts.values())
    elf = make() if has_unlisted else cached(key, make)
    return BuiltProgram(elf, {posixpath.normpath(name): text for name, text in texts.items()})
