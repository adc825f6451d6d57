"""Tells a build system's probe from a program, and gives it a true answer.

A program links although it calls a function that is missing. A probe links only to learn whether a
function is there, so for it that would be a false yes.
"""

import os
import re
from collections.abc import Sequence

from ringprint.base.errors import BadInput
from ringprint.driver.arguments import Invocation
from ringprint.driver.units import Unit

# Where autoconf, CMake and Meson put theirs.
_OUTPUTS = re.compile(r"(.*/)?(conftest|cmTC_[0-9a-f]+|meson-private/tmp[^/]*/[^/]*)|/dev/null")
_FUNCTION = re.compile(r"^define ", re.MULTILINE)
_PRINTS = re.compile(r"v?[df]?printf|f?puts|f?putc(har)?|f?write|perror")
# musl has these, and the kernel lacks their system calls.
_ENDS_THE_RUN = re.compile(
    r"(epoll|timerfd|inotify|fanotify)_\w+|signalfd|memfd_create|[fl]?(get|set|list|remove)xattr"
    r"|socket|bind|connect|listen|accept4?|get(peer|sock)name|[gs]etsockopt|(recv|send)mmsg"
    r"|(vm)?splice|tee|readahead|sync_file_range|syncfs|preadv2|statx"
    r"|getdents|mknod(at)?|mkfifo(at)?|(name_to|open_by)_handle_at|wait[34]"
    r"|mincore|mlock2|remap_file_pages|process_vm_\w+|ptrace|arch_prctl|personality|unshare|setns"
    r"|set(|e|re|res|fs)[ug]id|getres[ug]id|setgroups|[gs]et(pgid|sid|pgrp)|cap[gs]et|acct|chroot"
    r"|clock_(adj|set)time|sched_rr_get_interval|set(host|domain)name|u?mount2?|pivot_root|reboot"
    r"|swapo(n|ff)|quotactl|klogctl|iop(l|erm)|(init|delete)_module|vhangup"
)


def is_probe(invocation: Invocation, units: Sequence[Unit]) -> bool:
    chosen = os.environ.get("RINGPRINT_MISSING", "")
    if chosen not in ("", "error", "warn"):
        raise BadInput(f"RINGPRINT_MISSING is {chosen!r}. Write error or warn.")
    if chosen:
        return chosen == "error"
    output = os.path.abspath(invocation.output or "a.out")  # noqa: PTH100
    return bool(_OUTPUTS.fullmatch(output)) or _does_nothing(units)


def _does_nothing(units: Sequence[Unit]) -> bool:
    """Whether it is a lone `main` that prints nothing."""
    if len(units) != 1 or any(map(_PRINTS.fullmatch, units[0].needed)):
        return False
    return len(_FUNCTION.findall(units[0].module)) == 1


def asks_for_format(units: Sequence[Unit]) -> bool:
    """CMake never runs this program. Unless it is an ELF file, Ninja cannot install libraries."""
    return len(units) == 1 and bool(re.search(r"CMakeC(XX)?CompilerId\.c(pp)?$", units[0].name))


def ends_the_run(function: str) -> bool:
    """Whether a function of the C library can do nothing but make a call that the kernel lacks."""
    return bool(_ENDS_THE_RUN.fullmatch(function))
