"""Decides which of a user's compiler flags are passed on, dropped or refused."""

import re
from collections.abc import Sequence

from ringprint.base.errors import BadInput

_TAKES_VALUE = {"-D", "-U", "-I", "-include", "-isystem", "-iquote", "-idirafter", "-l", "-L"}
# There is one library and one way to link it, and debugging information is always made.
_DROPPED = re.compile(
    r"-(pthreads?|[lL].*|static|no-pie|rdynamic|pipe|g\d?|ggdb\d?|gdwarf.*|fomit-frame-pointer)"
)
_ON_THE_CPU = r"-m(64|mmx|sse[23]?|cx16|fpmath=sse|arch=x86-64|tune=.*|no-(?!sse2?$|80387|x87).*)"
_REFUSED = {
    r"-fsanitize.*|-fprofile.*|-ftest-coverage|--coverage|-pg?|-finstrument.*|-fxray.*": (
        "the guest has no runtime for it"
    ),
    r"-fopenmp.*|-fopenacc|-fgnu-tm|-fblocks|-fexceptions|-fsplit-stack|-femulated-tls": (
        "the guest has no runtime for it"
    ),
    r"-flto.*": "each file gets its hooks before it is linked",
    r"-f(pic|PIC|pie|PIE)|-pie|-shared": "programs are static, at a fixed address",
    r"-fstack-protector.*": "threads have no stack canary",
    rf"(?!{_ON_THE_CPU}$)-m.*": "the guest's CPU is a baseline x86-64, with nothing past SSE3",
    r"-W[alp],.*|-fplugin.*|-fpass-plugin.*|-fsyntax-only": "ringprint runs the tools itself",
}
_PASSED = re.compile(
    r"-([DUIOWfm].*|w|std=.*|ansi|pedantic(-errors)?|(include|isystem|iquote|idirafter).+)",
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
        if _DROPPED.fullmatch(flag):
            continue
        reason = next((why for bad, why in _REFUSED.items() if re.fullmatch(bad, flag)), None)
        if reason is None and ("\0" in flag or not _PASSED.fullmatch(flag)):
            reason = "cflags takes -O, -D, -U, -I, -W, -f, -std and -include options, one per item"
        if reason:
            raise BadInput(f"The compiler flag {flag!r} cannot be used: {reason}. Remove it.")
        kept.append(flag)
    return kept
