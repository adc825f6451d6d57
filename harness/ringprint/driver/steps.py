"""Does what a compiler's command line asks for."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ringprint.base.errors import BadInput
from ringprint.base.files import cannot_write, write_output
from ringprint.build import toolchain
from ringprint.build.runtimes import Runtime, open_runtime
from ringprint.driver.arguments import Invocation, Library, Source
from ringprint.driver.compiling import compile_source, run_clang
from ringprint.driver.libraries import Member, read_library
from ringprint.driver.linking import Voice, link
from ringprint.driver.units import SECTION
from ringprint.elf import sections
from ringprint.elf.warnings import warnings_in

_ANSWERS = {
    r"-dump(full)?version": "19.1.7",
    r"-dumpmachine|-print-(target|effective)-triple": "x86_64-unknown-linux-musl",
    # No folder of the host holds a library that would do.
    r"-print-search-dirs": "programs: =\nlibraries: =",
    r"-print-(?:file|prog)-name=(.*)": r"\1",
    r"-print-libgcc-file-name": "libgcc.a",
    r"-print-multi-(os-)?directory": ".",
    r"-print-multi-lib": ".;",
    r"-print-(multiarch|sysroot)": "",
}


def answer_to(question: str) -> str:
    if question.startswith("-Wl,"):
        return toolchain.lld([question.removeprefix("-Wl,")])
    for pattern, answer in _ANSWERS.items():
        if found := re.fullmatch(pattern, question.replace("--print", "-print")):
            return found.expand(answer) + "\n"
    return toolchain.clang([*toolchain.TARGET, question]).decode()


def perform(invocation: Invocation, voice: Voice) -> Iterator[bytes]:
    """Writes its files, and yields what goes to standard output."""
    sources, stage = invocation.sources, invocation.stage
    if not (sources if stage else invocation.inputs):
        raise BadInput("no input files")
    if stage and invocation.output and len(sources) > 1:
        raise BadInput(
            f"With {stage}, -o takes one source, and there are {len(sources)}. Leave out -o, "
            "or compile them one at a time."
        )
    if stage is None and all(source.language.endswith("-header") for source in sources):
        stage = "-c" if len(sources) == len(invocation.inputs) else None
    with open_runtime() as runtime:
        if stage is None:
            _link(invocation, runtime, voice)
            return
        yield from toolchain.in_parallel(
            lambda source: _translate(source, stage, invocation, runtime, voice), sources
        )


def _translate(
    source: Source, stage: str, invocation: Invocation, runtime: Runtime, voice: Voice
) -> bytes:
    named = ["-o", invocation.output] if invocation.output else []
    if stage != "-c" or source.language.endswith("-header"):
        # What -S writes has no hooks, and gets them when it is assembled.
        bare = ["-g0"] * (stage == "-S")
        return run_clang(source, [*invocation.flags, *bare, stage, *named], runtime)
    output = invocation.output or f"{Path(source.name).stem}.o"
    unit, code = compile_source(source, _flags_for(source, output, invocation), runtime)
    _pass_on_warnings(code, voice)
    made = sections.with_section(code, SECTION, unit.encode())
    if output == "-":
        return made
    _write(output, made, 0o666, invocation)
    return b""


def _link(invocation: Invocation, runtime: Runtime, voice: Voice) -> None:
    output = invocation.output or "a.out"

    def members_of(given: Source | Library) -> list[Member]:
        if isinstance(given, Library):
            return read_library(given, invocation.folders)
        target = invocation.output or f"{Path(given.name).stem}.o"
        unit, code = compile_source(given, _flags_for(given, target, invocation), runtime)
        _pass_on_warnings(code, voice)
        return [Member([unit], False)]

    groups = toolchain.in_parallel(members_of, invocation.inputs)
    made = link(invocation, [member for group in groups for member in group], runtime, voice)
    _write(output, made, 0o666 if invocation.makes == "object" else 0o777, invocation)
    for flag in invocation.idle_link_flags:
        if flag.startswith("--dependency-file="):  # which has to be there, and adds nothing
            _write(flag.partition("=")[2], _rule_for(output), 0o666, invocation)


def _rule_for(target: str) -> bytes:
    return os.fsencode(re.sub(r"([ #])", r"\\\1", target) + ":\n")


def _flags_for(source: Source, output: str, invocation: Invocation) -> list[str]:
    """clang writes IR to a pipe, so it cannot name a file of dependencies after its output."""
    flags = list(invocation.flags)
    has_own_file = any(re.match(r"-MF|-Wp,-MM?D,", flag) for flag in flags)
    if has_own_file or {"-MD", "-MMD"}.intersection(flags):
        if not has_own_file:
            flags.append(f"-MF{output.removesuffix(Path(output).suffix)}.d")
        if not any(flag.startswith(("-MT", "-MQ")) for flag in flags):
            flags.append(f"-MQ{output}")
    return flags


def _pass_on_warnings(code: bytes, voice: Voice) -> None:
    for text in warnings_in(code):
        voice.warn(text)


def _write(name: str, data: bytes, mode: int, invocation: Invocation) -> None:
    path = Path(name)
    try:
        if path.exists() and any(
            Path(each.name).exists() and path.samefile(each.name) for each in invocation.sources
        ):
            raise BadInput(f"{name} is one of the sources. Choose another name for the output.")
    except OSError as error:
        raise cannot_write(name, error) from None
    write_output(path, data, mode=mode)
