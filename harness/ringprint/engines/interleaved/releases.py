"""The QEMU releases that the plugin knows, and the plugin as it is built for each."""

import functools
import platform
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ringprint.base.errors import NoAnswer
from ringprint.base.resources import GUEST
from ringprint.build import toolchain
from ringprint.build.cache import cached, key_of, tree_key
from ringprint.qemu.find import Qemu


@dataclass(frozen=True)
class _Release:
    """The plugin's C has each of these as a macro, in capitals."""

    plugin_api: int
    lock: str  # the functions that take and release the big lock
    unlock: str
    drop_translations: str
    opcode_definition_words: int  # the size of a TCGOpDef
    takes_budget: bool  # icount_prepare_for_run can be told how far to run
    copies_instruction: bool  # qemu_plugin_insn_data fills a buffer, and returns no pointer
    passes_plugin_id: bool  # to the callback for a translated block
    keeps_exit_request: bool  # cpu_exec does not clear it
    saves_header: bool  # before the devices' state, though it expects none when it loads that
    sets_resume_flag: bool  # in the eflags that a fault or an interrupt saves
    has_wide_exchange_bug: bool  # cmpxchg8b and cmpxchg16b miscompute flags


_QEMU_7 = _Release(
    plugin_api=1,
    lock="qemu_mutex_lock_iothread_impl",
    unlock="qemu_mutex_unlock_iothread",
    drop_translations="tb_flush",
    opcode_definition_words=3,
    takes_budget=False,
    copies_instruction=False,
    passes_plugin_id=True,
    keeps_exit_request=False,
    saves_header=True,
    sets_resume_flag=False,
    has_wide_exchange_bug=True,
)
_QEMU_10 = replace(
    _QEMU_7,
    plugin_api=4,
    lock="bql_lock_impl",
    unlock="bql_unlock",
    opcode_definition_words=2,
    takes_budget=True,
    copies_instruction=True,
    sets_resume_flag=True,
    has_wide_exchange_bug=False,
)
_QEMU_11 = replace(
    _QEMU_10,
    plugin_api=7,
    drop_translations="queue_tb_flush",
    passes_plugin_id=False,
    keeps_exit_request=True,
    saves_header=False,
)
_RELEASES = {"7.2": _QEMU_7, "10.0": _QEMU_10, "11.1": _QEMU_11}

_SOURCES = Path(__file__).parent / "plugin"
_HOST_CALLS = GUEST / "launcher" / "host_calls.h"
_FLAGS = (
    "-std=gnu23",
    "-D_GNU_SOURCE",
    "-O2",
    "-fvisibility=hidden",
    "-Wall",
    "-Wextra",
    "-Werror",
)


def unfit(qemu: Qemu, reason: str) -> NoAnswer:
    return NoAnswer(
        f"{qemu.path} cannot interleave vCPUs: {reason}. That takes Linux, and a QEMU "
        f"{' or '.join(_RELEASES)} that was built with plugins and modules, as Debian's package "
        "qemu-system-x86 is. Install one, or name it in RINGPRINT_QEMU."
    )


def plugin_for(qemu: Qemu) -> bytes:
    """The shared library, which is compiled on first use."""
    if sys.platform != "linux":
        raise unfit(qemu, "this host is not Linux")
    release = _RELEASES.get(".".join(qemu.version.split(".")[:2]))
    if release is None:
        raise unfit(qemu, f"it is version {qemu.version}")
    return _build(release)


@functools.cache
def _build(release: _Release) -> bytes:
    macros = (f"-D{name.upper()}={_in_c(value)}" for name, value in asdict(release).items())
    flags = [*_FLAGS, *macros]
    sources = (tree_key(_SOURCES), _HOST_CALLS.read_bytes())
    key = key_of("plugin", toolchain.key(), platform.machine(), *sources, *flags)
    flags.append(f"-I{_HOST_CALLS.parent}")
    return cached(key, lambda: toolchain.host_library(sorted(_SOURCES.glob("*.c")), flags))


def _in_c(value: int | str) -> str:
    return f'"{value}"' if isinstance(value, str) else str(int(value))
