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
    Cause.USE_AFTER_FREE: "use after free",
    Cause.DOUBLE_FREE: "double free",
    Cause.INVALID_FREE: "invalid free",
    Cause.OVERFLOW: "overflow of a block",
    Cause.DEAD_STACK: "use of an ended thread's stack",
    Cause.NOT_HELD: "release of a lock without holding it",
    Cause.USE_AFTER_DESTROY: "use of a destroyed object",
    Cause.DESTROY_IN_USE: "destruction of an object in use",
    Cause.FREE_IN_USE: "free of a synchronisation object in use",
    Cause.INIT_IN_USE: "initialisation of an object in use",
    Cause.NOT_JOINABLE: "second join or detach of {object}",
}
# As it happens, and as it happened earlier.
_Deeds = dict[int, tuple[str, str]]
_DEEDS: _Deeds = {
    Deed.READ: ("reads {bytes} of {object}", "read {bytes} of {object}"),
    Deed.WRITE: ("writes {bytes} of {object}", "wrote {bytes} of {object}"),
    Deed.ATOMIC_READ: ("reads {object} atomically", "read {object} atomically"),
    Deed.ATOMIC_WRITE: ("writes {object} atomically", "wrote {object} atomically"),
    Deed.ALLOCATE: ("allocates {object}", "allocated the block ({object}, {bytes})"),
    Deed.FREE: ("frees {object}", "freed the block"),
    Deed.MEASURE: ("asks for the size of {object}", "asked for the size of {object}"),
    Deed.AWAIT: ("waits for {object}", "still waits for {object}"),
    Deed.WAIT_WITH: ("waits with {object} as its mutex", "waited with {object} as its mutex"),
    Sync.INIT: ("initialises {object}", "initialised {object}"),
    Sync.DESTROY: ("destroys {object}", "destroyed {object}"),
    Sync.LOCK: ("locks {object}", "still holds {object}, which it locked"),
    Sync.READ_LOCK: ("read-locks {object}", "still holds {object}, which it read-locked"),
    Sync.UNLOCK: ("unlocks {object}", "unlocked {object}"),
    Sync.WAIT: ("waits on {object}", "waited on {object}"),
    Sync.SIGNAL: ("signals {object}", "signalled {object}"),
    Sync.BROADCAST: ("broadcasts on {object}", "broadcast on {object}"),
    Sync.SEM_WAIT: ("takes from {object}", "took from {object}"),
    Sync.SEM_POST: ("posts {object}", "posted {object}"),
    Sync.BARRIER: ("arrives at {object}", "arrived at {object}"),
    Sync.JOIN: ("joins {object}", "joined {object}"),
    Sync.DETACH: ("detaches {object}", "detached {object}"),
    Sync.THREAD_EXIT: ("ends", "ended"),
}
# A lock that a race is about need not be held any more.
_RACING_DEEDS = _DEEDS | {
    Sync.LOCK: ("locks {object}", "locked {object}"),
    Sync.READ_LOCK: ("read-locks {object}", "read-locked {object}"),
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


def acts_of(cause: int, stored: Sequence[StoredAct], symbols: Symbols) -> tuple[Act, ...]:
    first, *earlier = stored
    deeds = _RACING_DEEDS if cause == Cause.DATA_RACE else _DEEDS
    block = next((each for each in earlier if each.deed == Deed.ALLOCATE), None)
    return (
        _act(first, symbols, deeds, _place_in(block, first) if block else ""),
        *(_act(each, symbols, deeds, is_earlier=True) for each in earlier),
    )


def _place_in(block: StoredAct, act: StoredAct) -> str:
    offset = act.address - block.address
    if offset < 0:
        return f", {_bytes(-offset)} before the block"
    if offset >= block.size and act.deed != Deed.FREE:
        beyond = offset - block.size
        return f", {_bytes(beyond) if beyond else 'just'} past the block"
    if offset + act.size > block.size:
        return f", {offset + act.size - block.size:,} of them past the block"
    return f", {_bytes(offset)} into the block" if offset else ""


def _bytes(size: int) -> str:
    return f"{size:,} byte{'s' * (size != 1)}"


def _act(
    act: StoredAct, symbols: Symbols, deeds: _Deeds, place: str = "", *, is_earlier: bool = False
) -> Act:
    is_on_thread = act.deed in (*ON_THREADS, Sync.THREAD_EXIT)
    name = f"thread {act.address}" if is_on_thread else memory_name(act.address, symbols)
    form = deeds.get(act.deed, ("uses {object}", "used {object}"))[is_earlier]
    text = form.format(object=name, bytes=_bytes(act.size)) + place
    operation = (Sync if is_sync(act.deed) else Deed).label_of(act.deed)
    return Act(act.thread, operation, name, act.size, text, *symbols.place(act.pc))
