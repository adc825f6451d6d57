"""What a check found, in words. guest/kernel/findings.h says what the kernel stores of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ringprint.elf.data import LOCK
from ringprint.elf.expressions import Access
from ringprint.elf.symbols import Symbols
from ringprint.recording.events import ON_THREADS, StoredAct, is_sync
from ringprint.recording.layout import Cause, Deed, Sync
from ringprint.recording.naming import HEAP, Namer, bare_address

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
_ACCESSES = (Deed.READ, Deed.WRITE, Deed.ATOMIC_READ, Deed.ATOMIC_WRITE)
# As it happens, and as it happened earlier.
_Deeds = dict[int, tuple[str, str]]
_DEEDS: _Deeds = {
    Deed.READ: ("reads {bytes} of {object}", "read {bytes} of {object}"),
    Deed.WRITE: ("writes {bytes} of {object}", "wrote {bytes} of {object}"),
    Deed.ATOMIC_READ: ("reads {object} atomically", "read {object} atomically"),
    Deed.ATOMIC_WRITE: ("writes {object} atomically", "wrote {object} atomically"),
    Deed.ALLOCATE: ("allocates {object}", "allocated the block ({bytes})"),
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
    name: str = ""  # of the object, as the source spells it


def headline(cause: int, acts: Sequence[Act]) -> str:
    return _HEADLINES.get(cause, "a check failed").format(object=acts[0].name)


def acts_of(
    cause: int, stored: Sequence[StoredAct], symbols: Symbols, namer: Namer
) -> tuple[Act, ...]:
    deeds = _RACING_DEEDS if cause == Cause.DATA_RACE else _DEEDS
    block = next((each for each in stored[1:] if each.deed == Deed.ALLOCATE), None)
    names = [_name(act, block, namer) for act in stored]
    acts = []
    for at, act in enumerate(stored):
        if act.deed in (*ON_THREADS, Sync.THREAD_EXIT):
            symbol = name = f"thread {act.address}"
        else:
            symbol = symbols.variable(act.address) or bare_address(act.address)
            # Another act on the same bytes may have a name for them.
            same = (
                n
                for n, each in zip(names, stored, strict=True)
                if n and each[3:] == act[3:] and act.deed in _ACCESSES
            )
            name = (
                names[at] or next(same, None) or (_block_name(block, symbols) if block else symbol)
            )
        form = deeds.get(act.deed, ("uses {object}", "used {object}"))[at > 0]
        # The allocation has an act of its own.
        short = "the block" if block and name == _block_name(block, symbols) else name
        text = form.format(object=short, bytes=_bytes(act.size))
        text += _place_in(block, act) if block and not at else ""
        operation = (Sync if is_sync(act.deed) else Deed).label_of(act.deed)
        place = symbols.place(act.pc)
        acts.append(Act(act.thread, operation, symbol, act.size, text, *place, name))
    return tuple(acts)


def _block_name(block: StoredAct, symbols: Symbols) -> str:
    file, line = symbols.place(block.pc)
    return f"the block allocated at {file}:{line}" if file else "a block that libc allocated"


def _name(act: StoredAct, block: StoredAct | None, namer: Namer) -> str | None:
    if act.deed in (Deed.ALLOCATE, Deed.FREE, Deed.MEASURE) and act.address >= HEAP:
        return None
    writes = act.deed == Deed.WRITE if act.deed in (Deed.READ, Deed.WRITE) else None
    access = Access(act.size if act.deed in _ACCESSES else LOCK, writes)
    if block and 0 <= act.address - block.address < block.size:
        access = access._replace(offset=act.address - block.address, block_size=block.size)
    datum = namer.datum(act.address, access, [act.pc])
    return datum.name if datum else None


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
