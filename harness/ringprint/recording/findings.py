"""What a check found, in words. guest/kernel/findings.h says what the kernel stores of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ringprint.elf.symbols import Symbols
from ringprint.recording.events import ON_THREADS, StoredAct, is_sync
from ringprint.recording.layout import Cause, Deed, Sync

# Where each starts, as in guest/kernel/uapi.h.
_REGIONS = {0x9_0000_0000: "mapped ", 0x4_0000_0000: "stack ", 0x1_0000_0000: "heap "}

# {object} is what the first act was done to.
_HEADLINES: dict[int, str] = {
    Cause.DATA_RACE: "data race on {object}",
}
# As it happens, and as it happened earlier.
_DEEDS: dict[int, tuple[str, str]] = {
    Deed.READ: ("reads {bytes} of {object}", "read {bytes} of {object}"),
    Deed.WRITE: ("writes {bytes} of {object}", "wrote {bytes} of {object}"),
    Deed.ATOMIC_READ: ("reads {object} atomically", "read {object} atomically"),
    Deed.ATOMIC_WRITE: ("writes {object} atomically", "wrote {object} atomically"),
}


@dataclass(frozen=True)
class Act:
    """One thing that a thread did, of those that make up a race, a heap error or a misuse."""

    thread: int
    operation: str  # such as read, write, allocate, free or unlock
    object: str  # a variable, an address or a thread
    size: int  # in bytes, of an access or a block
    description: str  # a phrase that follows "thread N"
    file: str | None
    line: int | None


def memory_name(address: int, symbols: Symbols) -> str:
    region = next((name for start, name in _REGIONS.items() if address >= start), "")
    return symbols.variable(address) or f"{region}{address:#x}"


def headline(cause: int, acts: Sequence[Act]) -> str:
    return _HEADLINES.get(cause, "a check failed").format(object=acts[0].object)


def acts_of(stored: Sequence[StoredAct], symbols: Symbols) -> tuple[Act, ...]:
    return tuple(_act(each, symbols, is_earlier=at > 0) for at, each in enumerate(stored))


def _act(act: StoredAct, symbols: Symbols, *, is_earlier: bool) -> Act:
    is_on_thread = act.deed in (*ON_THREADS, Sync.THREAD_EXIT)
    name = f"thread {act.address}" if is_on_thread else memory_name(act.address, symbols)
    form = _DEEDS.get(act.deed, ("uses {object}", "used {object}"))[is_earlier]
    text = form.format(object=name, bytes=f"{act.size:,} byte{'s' * (act.size != 1)}")
    operation = (Sync if is_sync(act.deed) else Deed).label_of(act.deed)
    return Act(act.thread, operation, name, act.size, text, *symbols.place(act.pc))
