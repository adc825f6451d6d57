"""Reads a compiler's command line."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from ringprint.base.errors import BadInput
from ringprint.base.files import cannot_read, read_regular
from ringprint.build.sources import is_idle, obstacle_to

# The first that is asked for wins, as with other compilers.
_STAGES = ("-M", "-MM", "-E", "-fsyntax-only", "-S", "-c")
_LANGUAGES = {
    "c": ".c",
    "cpp-output": ".i",
    "c-header": ".h",
    "c++": ".cc .cp .cpp .cxx .c++ .C .CPP",
    "c++-cpp-output": ".ii",
    "c++-header": ".hh .hpp .hxx .H",
    "assembler": ".s",
    "assembler-with-cpp": ".S .sx",
}
_BY_SUFFIX = {suffix: name for name, suffixes in _LANGUAGES.items() for suffix in suffixes.split()}
_AS_CXX = {"c": "c++", "cpp-output": "c++-cpp-output", "c-header": "c++-header"}
_JOINED = ("-o", "-x", "-l", "-L", "-D", "-U", "-I", "-MF", "-MT", "-MQ", "-isystem", "-B")
_FOR_CLANG = re.compile(
    r"-(include(-pch)?|imacros|iquote|idirafter|iprefix|iwithprefix(before)?|MJ|mllvm|-param"
    r"|X(clang|preprocessor))"
)
_FOR_LINKER = ("-z", "-u", "-T", "-e")
# There is one target, with one set of headers and libraries.
_WITH_IDLE_VALUE = ("-isysroot", "--sysroot", "-Xassembler", "-target")
_IDLE = re.compile(
    r"--sysroot=.*|-B.*|--target=x86_64-.*linux.*|-(stdlib|rtlib|unwindlib)=.*|-shared-libgcc"
    r"|-no(stdlib(\+\+)?|defaultlibs|startfiles)|--static|-no-canonical-prefixes|-Wa,-(g.*|-gdw.*)"
)
_HOSTS_HEADERS = re.compile(r"-(?:I|isystem)(/usr(?:/local)?/include(?:/\w+-linux-gnu)?)/?")
_QUESTION = re.compile(r"--version|--help|-dump(machine|(full)?version)|--?print-.*")
_LINKER_VALUES = re.compile(
    r"-[zhmRyYOulL]|--?(soname|rpath(-link)?|version-script|dynamic-list|Map|exclude-libs|wrap"
    r"|defsym|undefined|require-defined|dynamic-linker|hash-style|retain-symbols-file|out-implib"
    r"|export-dynamic-symbol|dependency-file|plugin(-opt)?|init|fini|unresolved-symbols)"
)
_OWN_LAYOUT = re.compile(r"-T.*|--script.*|-e|--entry.*|--oformat.*|--section-start.*")
_MOST_FILES_OF_ARGUMENTS = 1000
_MOST_BYTES = 64 << 20


class Source(NamedTuple):
    name: str  # "-" for standard input
    language: str  # as -x spells it


class Library(NamedTuple):
    """An object file, an archive or a shared library."""

    name: str
    is_searched: bool  # it was named by -l
    is_whole: bool
    is_static: bool


@dataclass
class Invocation:
    inputs: list[Source | Library] = field(default_factory=list)
    stage: str | None = None  # the option that stops it before the link
    output: str | None = None
    questions: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)  # for clang
    makes: Literal["executable", "shared", "object"] = "executable"
    folders: list[str] = field(default_factory=list)  # of libraries
    required: list[str] = field(default_factory=list)  # symbols
    wrapped: list[str] = field(default_factory=list)
    link_flags: list[str] = field(default_factory=list)  # that reach the linker
    idle_link_flags: list[str] = field(default_factory=list)  # which it only has to know

    @property
    def sources(self) -> list[Source]:
        return [each for each in self.inputs if isinstance(each, Source)]


def parse_arguments(arguments: Sequence[str], *, is_cxx: bool) -> Invocation:
    """Raises BadInput for a flag that cannot work. clang judges those that are not known here."""
    invocation, language, stages = Invocation(), "none", set()
    for_linker: list[str | Source] = []
    words = _expanded(arguments)
    for word in words:
        if word in _JOINED:
            word += _value(word, words)
        if word == "-" or not word.startswith("-"):
            found = _language_of(word, is_cxx) if language == "none" else language
            for_linker.append(Source(word, found) if found else word)
        elif word in _STAGES:
            stages.add(word)
            invocation.flags += [word] if word.startswith("-M") else []
        elif _FOR_CLANG.fullmatch(word):
            invocation.flags += [word, _value(word, words)]
        elif word in _FOR_LINKER:
            for_linker += [word, _value(word, words)]
        elif word in _WITH_IDLE_VALUE:
            _value(word, words)
        elif word == "-Xlinker":
            for_linker.append(_value(word, words))
        elif word.startswith("-Wl,"):
            for_linker += filter(None, word.split(",")[1:])
        elif word.startswith(("-l", "-L", "-T")) or word in ("-static", "-shared", "-r"):
            for_linker.append(word)
        elif word.startswith("-o"):
            invocation.output = word[2:]
        elif word.startswith("-x"):
            language = _checked_language(word[2:])
        elif _QUESTION.fullmatch(word):
            invocation.questions.append(word)
        else:
            invocation.flags += _for_clang(word)
    invocation.stage = next((stage for stage in _STAGES if stage in stages), None)
    _read_linkers_words(iter(for_linker), invocation)
    invocation.folders += filter(None, os.environ.get("LIBRARY_PATH", "").split(os.pathsep))
    return invocation


def _for_clang(flag: str) -> list[str]:
    if flag.startswith(("-M", "-Wp,", "-Wa,-I")):
        return [flag]
    if is_idle(flag) or _IDLE.fullmatch(flag):
        return []
    if hosts := _HOSTS_HEADERS.fullmatch(flag):  # glibc's are there, and must not hide musl's
        return [f"-idirafter{hosts[1]}"]
    reason = "the guest is x86-64 Linux" if flag.startswith("--target") else obstacle_to(flag)
    if reason:
        raise BadInput(f"The flag {flag!r} cannot be used: {reason}. Remove it.")
    return [flag]


def _read_linkers_words(words: Iterator[str | Source], invocation: Invocation) -> None:
    is_whole = is_static = False
    for word in words:
        if isinstance(word, Source):
            invocation.inputs.append(word)
            continue
        if not word.startswith("-"):
            invocation.inputs.append(Library(word, False, is_whole, is_static))
            continue
        if _LINKER_VALUES.fullmatch(word):
            word += "=" * (len(word) > 2) + str(_value(word, map(str, words)))
        option, _, value = word.lstrip("-").partition("=")
        if _OWN_LAYOUT.fullmatch(word):
            raise BadInput(
                f"The linker cannot take {word}: ringprint decides where a program lies in "
                "memory. Remove that option."
            )
        if word.startswith("-l"):
            invocation.inputs.append(Library(word[2:], True, is_whole, is_static))
        elif word.startswith("-L"):
            invocation.folders.append(word[2:])
        elif option in ("whole-archive", "no-whole-archive"):
            is_whole = option == "whole-archive"
        elif option in ("static", "Bstatic", "Bdynamic"):
            is_static = option != "Bdynamic"
        elif option in ("shared", "r", "relocatable"):
            invocation.makes = "shared" if option == "shared" else "object"
        elif option in ("undefined", "require-defined") or (word.startswith("-u") and not value):
            invocation.required.append(value or word[2:])
        elif option == "wrap":
            invocation.wrapped.append(value)
        elif option in ("defsym", "allow-multiple-definition", "zmuldefs"):
            invocation.link_flags.append(word)
        elif option in ("version", "v", "V", "help"):
            invocation.questions.append(f"-Wl,{word}")
        else:
            invocation.idle_link_flags.append(word)


def _value(flag: str, words: Iterator[str]) -> str:
    if not (value := next(words, "")):
        raise BadInput(f"The flag {flag} needs a value after it.")
    return value


def _language_of(name: str, is_cxx: bool) -> str | None:
    language = "c" if name == "-" else _BY_SUFFIX.get(Path(name).suffix)
    return _AS_CXX.get(language, language) if language and is_cxx else language


def _checked_language(name: str) -> str:
    if name != "none" and name not in _LANGUAGES:
        raise BadInput(f"There is no language {name!r} here. -x takes {', '.join(_LANGUAGES)}.")
    return name


def _expanded(arguments: Sequence[str]) -> Iterator[str]:
    """With the words of each @FILE in its place."""
    waiting, files = list(reversed(arguments)), 0
    while waiting:
        word = waiting.pop()
        if not word.startswith("@") or not Path(word[1:]).exists():
            yield word
            continue
        if (files := files + 1) > _MOST_FILES_OF_ARGUMENTS:
            raise BadInput(f"The file of arguments {word[1:]} includes itself. Remove that line.")
        try:
            text = os.fsdecode(read_regular(Path(word[1:]), _MOST_BYTES, follow_links=True))
            if "\0" in text:
                raise ValueError("it is not text")
            waiting += reversed(shlex.split(text))
        except OSError as error:
            raise cannot_read(f"the arguments in {word[1:]}", error) from None
        except ValueError as error:
            raise BadInput(
                f"Cannot read the arguments in {word[1:]}: {error}. Write them as a shell "
                "would take them."
            ) from None
