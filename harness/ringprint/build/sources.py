"""What a user gives the compiler: flags, and C files however an editor saved them."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from posixpath import dirname, join, normpath

from ringprint.base.errors import BadInput
from ringprint.base.files import cannot_read, read_regular

_MAX_BYTES = 64 << 20
_INCLUDE_FOLDER = re.compile(r"-(?:I|isystem|iquote|idirafter)(.+)", re.DOTALL)
_DIRECTIVE = re.compile(r"#[ \t]*(include|import|define)(?:_next)?\b[ \t]*((?:\\\r?\n|[^\r\n])*)")
_FILE_NAME = re.compile(r'"([^"]+)"|<([^<>]+)>|([\w./-]+\.\w+)')
_TAKES_VALUE = {"-D", "-U", "-I", "-include", "-isystem", "-iquote", "-idirafter", "-l", "-L"}
_TAKES_VALUE |= {"-imacros", "-MF", "-MT", "-MQ"}
# There is one library and one way to link it, at a fixed address. Debugging information is always
# made, with the names that the sources are kept under. The guest's CPU is the native one.
_DROPPED = re.compile(
    r"-(pthreads?|[lL].*|static(-.*)?|(no-)?pie|rdynamic|s|pipe|g(?!cc).*|march=native"
    r"|M(M?D|P|[FTQ].+)|Wp,-MM?D,.*|Wa,--(no)?execstack|Wl,.*"
    r"|f(no-)?(pic|PIC|pie|PIE|plt|lto.*|fat-lto-objects|stack-protector.*|cf-protection.*)"
    r"|f(omit-frame-pointer|use-ld=.*|(no-)?use-linker-plugin|(debug|file)-prefix-map=.*)"
    r"|momit-leaf-frame-pointer|mred-zone)",
    re.DOTALL,
)
_CHANGES_THE_LINK = re.compile(r"-Wl,(.*,)?--?(wrap|defsym|script|entry|T|e\b).*")
_ON_THE_CPU = r"-m(64|mmx|sse[23]?|cx16|fpmath=sse|arch=x86-64|tune=.*|no-(?!sse2?$|80387|x87).*)"
_NO_LIBRARY = "it needs a support library that ringprint's kernel does not have"
_REFUSED = {
    r"-fsanitize.*|-fprofile.*|-ftest-coverage|--coverage|-pg?|-finstrument.*|-fxray.*": (
        _NO_LIBRARY
    ),
    r"-fopenmp.*|-fopenacc|-fgnu-tm|-fblocks|-fsplit-stack|-femulated-tls": _NO_LIBRARY,
    r"-shared": "programs are static, at a fixed address",
    rf"(?!{_ON_THE_CPU}$)-m.*": "the guest's CPU is a baseline x86-64, with nothing past SSE3",
    r"-W[al],.*|-Wp,(?!-[DU][^,]*(,-[DU][^,]*)*$).*|-f(pass-)?plugin.*|-fsyntax-only": (
        "ringprint runs the tools itself"
    ),
}
_PASSED = re.compile(
    r"-([DUIOWfm].*|w|std=.*|ansi|pedantic(-errors)?|(include|imacros|isystem|iquote|idirafter).+)",
    re.DOTALL,
)


def compiler_flags(flags: Sequence[str]) -> list[str]:
    """The flags to give clang. Raises BadInput for one that cannot work."""
    kept = []
    words = iter(flags)
    for flag in words:
        if flag in _TAKES_VALUE:
            value = next(words, "")
            if not value:
                raise BadInput(f"The compiler flag {flag} needs a value after it.")
            flag += value
        if _DROPPED.fullmatch(flag) and not _CHANGES_THE_LINK.match(flag):
            continue
        reason = obstacle_to(flag)
        if reason is None and ("\0" in flag or not _PASSED.fullmatch(flag)):
            reason = "cflags takes -O, -D, -U, -I, -W, -f, -std and -include options, one per item"
        if reason:
            raise BadInput(f"The compiler flag {flag!r} cannot be used: {reason}. Remove it.")
        kept.append(flag)
    return kept


def is_idle(flag: str) -> bool:
    """Whether a flag changes nothing in the code, and is kept from clang."""
    return bool(_DROPPED.fullmatch(flag))


def obstacle_to(flag: str) -> str | None:
    """Why a flag that is not idle cannot work."""
    return next((why for bad, why in _REFUSED.items() if re.fullmatch(bad, flag)), None)


def read_source(folder: Path, name: str) -> bytes:
    """UTF-16 and UTF-32 become UTF-8. Any other bytes stay as they are, as a compiler has it."""
    data = _read(folder, name)
    encoding = json.detect_encoding(data)
    try:
        return data if encoding.startswith("utf-8") else data.decode(encoding).encode()
    except UnicodeDecodeError:
        raise BadInput(f"{name!r} in {folder} is not text. Save it as UTF-8.") from None


def overlay_flags(folder: Path, source: str, flags: Sequence[str], scratch: Path) -> list[str]:
    """Has clang, which reads only UTF-8, see converted copies under the files' own names."""
    copies = []
    for number, (name, text) in enumerate(_reachable(folder, source, flags).items()):
        if text != _read(folder, name):
            (copy := scratch / f"converted-{number}").write_bytes(text)
            place = str(folder.resolve() / name)
            copies.append({"type": "file", "name": place, "external-contents": str(copy)})
    if not copies:
        return []
    overlay = {"version": 0, "use-external-names": False, "roots": copies}
    listed = json.dumps(overlay, ensure_ascii=False)
    (scratch / "overlay").write_bytes(listed.encode(errors="surrogateescape"))
    return ["-ivfsoverlay", str(scratch / "overlay")]


def _reachable(folder: Path, source: str, flags: Sequence[str]) -> dict[str, bytes]:
    """The source, and each of the user's headers that it may include, as `read_source` has them.

    clang cannot list them, since it stops at the first that it cannot read.
    """
    searched = [found[1] for flag in flags if (found := _INCLUDE_FOLDER.match(flag))]
    forced = [flag.removeprefix("-include") for flag in flags if flag.startswith("-include")]
    macros = _file_names(" ".join(flag for flag in flags if flag.startswith("-D")))

    def places(names: Iterable[str], beside: str) -> list[str]:
        return [normpath(join(place, name)) for name in names for place in (beside, *searched)]

    texts: dict[str, bytes] = {}
    computing: set[str] = set()  # the folders of files that say `#include MACRO`
    wanted = {source, *places(forced, "")}
    tried: set[str] = set()
    while wanted := wanted - tried:
        tried |= wanted
        for name in sorted(wanted):
            with contextlib.suppress(BadInput):  # most places have no such file
                texts[name] = read_source(folder, name)
            for directive, rest in _DIRECTIVE.findall(os.fsdecode(texts.get(name, b""))):
                if directive == "define":
                    macros |= _file_names(rest)
                    continue
                wanted.update(places(_file_names(rest), dirname(name)))
                if not rest.startswith(('"', "<")):
                    computing.add(dirname(name))
        wanted.update(place for beside in computing for place in places(macros, beside))
    return texts


def _file_names(text: str) -> set[str]:
    return {"".join(found) for found in _FILE_NAME.findall(text)}


def as_argument(name: str) -> str:
    """So that clang takes it for neither an option nor a file of options."""
    return f"./{name}" if name.startswith(("-", "@")) else name


def prerequisites(rule: bytes) -> list[str]:
    """The files that clang lists in a make rule for the target `out`."""
    text = os.fsdecode(rule).removeprefix("out:").replace("\\\n", " ")
    words = re.findall(r"(?:\\[ #]|[^ \n])+", text)
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def _read(folder: Path, name: str) -> bytes:
    what = f"the source {name!r} in {folder}"
    try:
        return read_regular(folder / name, _MAX_BYTES, follow_links=True)
    except OSError as error:
        raise cannot_read(what, error) from None
    except ValueError as error:
        raise BadInput(f"Cannot read {what}: {error}. Name a source file.") from None
