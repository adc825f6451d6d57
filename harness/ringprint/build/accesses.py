"""Finds the instructions of a function that touch memory, and which of it is shared."""

import re
from dataclasses import dataclass
from enum import IntFlag

from ringprint.base.guest import PROGRAM_BASE
from ringprint.build import ir

_ACCESS = re.compile(
    rf"(?:(%{ir.NAME}) = )?(load|store|atomicrmw|cmpxchg|fence)"
    r"( atomic)?( weak)?(?: volatile)? (.*)"
)
_ORDERS = {"unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"}
_DEFINITION = re.compile(rf"(%{ir.NAME}) = (alloca|getelementptr)(?: inbounds| nu\w+)* (.*)")
_ALIGNMENT = re.compile(r", align (\d+)")
_GLOBAL = re.compile(f"@{ir.NAME}")
_KEEPS_NO_POINTER = re.compile(r"#dbg_|.*call void @llvm\.(lifetime|mem|va_)")


class Hook(IntFlag):
    """RP_HOOK_* of guest/kernel/uapi.h."""

    READ = 0x02
    WRITE = 0x04
    ATOMIC = 0x08
    ACQUIRE = 0x10
    RELEASE = 0x20
    FENCE = 0x40
    COMPARE = 0x80


class Manner(IntFlag):
    """RP_MANNER_* of guest/kernel/uapi.h."""

    NONE = 0
    SEQ_CST = 0x01
    WEAK = 0x02
    FAILS_ACQUIRE = 0x04
    FAILS_SEQ_CST = 0x08
    ASSEMBLY = 0x10
    UNSEEN = 0x20


_FAILURES = {
    "acquire": Manner.FAILS_ACQUIRE,
    "seq_cst": Manner.FAILS_ACQUIRE | Manner.FAILS_SEQ_CST,
}
_HOOKS = {
    "load": Hook.READ,
    "store": Hook.WRITE,
    "atomicrmw": Hook.READ | Hook.WRITE | Hook.ATOMIC,
    "cmpxchg": Hook.READ | Hook.WRITE | Hook.ATOMIC | Hook.COMPARE,
    "fence": Hook.READ | Hook.ATOMIC | Hook.FENCE,
}
# A fence has no address. The first line of the program is always there to be read.
FENCE_ADDRESS = PROGRAM_BASE
FENCE_POINTER = f"inttoptr (i64 {FENCE_ADDRESS} to ptr)"


@dataclass(frozen=True)
class Access:
    pointer: str
    type: str
    hook: Hook
    result: str | None
    values: tuple[str, ...] = ()  # that it stores, or compares and stores
    operation: str = ""  # of an atomicrmw
    alignment: int = 1
    manner: Manner = Manner.NONE

    @property
    def drains_stores(self) -> bool:
        """Whether x86 locks it, which makes it a fence even where no other thread can see it."""
        return Hook.WRITE in self.hook and (Hook.READ in self.hook or Manner.SEQ_CST in self.manner)


def parse_access(instruction: str) -> Access | None:
    found = _ACCESS.match(instruction)
    if not found:
        return None
    result, opcode, atomic, weak, rest = found.groups()
    operands = [ir.split(operand, " ") for operand in ir.split(rest)]
    hook = _HOOKS[opcode] | (Hook.ATOMIC if atomic else 0)
    orders = [word for words in operands for word in words if word in _ORDERS]
    if {"acquire", "acq_rel", "seq_cst"}.intersection(orders) and opcode != "store":
        hook |= Hook.ACQUIRE
    if {"release", "acq_rel", "seq_cst"}.intersection(orders) and opcode != "load":
        hook |= Hook.RELEASE
    manner = Manner.SEQ_CST if "seq_cst" in orders else Manner.NONE
    if opcode == "cmpxchg":
        manner |= _FAILURES.get(orders[1], 0) | (Manner.WEAK if weak else 0)
    if opcode == "fence":
        return Access(FENCE_POINTER, "i8", hook, None, manner=manner)
    operands = [
        [word for word in words if word not in _ORDERS and not word.startswith("syncscope")]
        for words in operands[: 3 if opcode == "cmpxchg" else 2]
    ]
    pointer = operands.pop(int(opcode in ("load", "store")))
    operation = pointer.pop(0) if opcode == "atomicrmw" else ""
    if ir.type_of(pointer) != "ptr":
        return None
    type_ = ir.type_of(operands[0])
    values = tuple(" ".join(words).removeprefix(f"{type_} ") for words in operands)
    alignment = _ALIGNMENT.search(rest)
    return Access(
        " ".join(pointer[1:]),
        type_,
        hook,
        result,
        () if opcode == "load" else values,
        operation,
        int(alignment[1]) if alignment else 1,
        manner,
    )


def redirected(instruction: str, access: Access, pointer: str, expected: str | None) -> str:
    """The same access through another pointer. A compare-and-swap may expect another value."""
    found = _ACCESS.match(instruction)
    assert found
    operands, at = ir.split(found[5]), int(found[2] in ("load", "store"))
    operands[at] = operands[at].replace(f"ptr {access.pointer}", f"ptr {pointer}", 1)
    if expected:
        operands[1] = f"{access.type} {expected}"
    return instruction[: found.start(5)] + ", ".join(operands)


class Sharing:
    """Tells which pointers of a function lead to memory that another thread could write or see."""

    def __init__(self, function: ir.Function, constants: set[str]) -> None:
        self._constants = constants
        self._bases: dict[str, str] = {}
        locals_, escaped = set(), []
        for instruction in function.instructions():
            defined = _DEFINITION.match(instruction)
            if defined and defined[2] == "alloca":
                locals_.add(defined[1])
            elif defined:
                self._bases[defined[1]] = ir.split(defined[3])[1].partition(" ")[2]
            elif not _KEEPS_NO_POINTER.match(instruction):
                used = ir.LOCAL.findall(instruction)
                if (access := parse_access(instruction)) and access.pointer in used:
                    used.remove(access.pointer)
                escaped += used
        self._private = locals_ - {self._root(name) for name in escaped}

    def is_shared(self, pointer: str) -> bool:
        root = self._root(pointer)
        if variable := _GLOBAL.search(root):
            return variable[0] not in self._constants
        return root not in self._private and not root.startswith(ir.OWN)

    def _root(self, pointer: str) -> str:
        while pointer in self._bases:
            pointer = self._bases[pointer]
        return pointer
