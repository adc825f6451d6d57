"""Finds the instructions of a function that touch memory, and which of it is shared."""

import re
from dataclasses import dataclass
from enum import IntFlag

from ringprint.build import ir

_ACCESS = re.compile(
    rf"(?:(%{ir.NAME}) = )?(load|store|atomicrmw|cmpxchg|fence)"
    r"( atomic)?(?: weak)?(?: volatile)? (.*)"
)
_ORDERS = {"unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"}
_DEFINITION = re.compile(rf"(%{ir.NAME}) = (alloca|getelementptr)(?: inbounds| nu\w+)* (.*)")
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


_HOOKS = {
    "load": Hook.READ,
    "store": Hook.WRITE,
    "atomicrmw": Hook.READ | Hook.WRITE | Hook.ATOMIC,
    "cmpxchg": Hook.READ | Hook.WRITE | Hook.ATOMIC | Hook.COMPARE,
    "fence": Hook.READ | Hook.ATOMIC | Hook.FENCE,
}
# A fence has no address. The first line of the program is always there to be read.
_FENCE_POINTER = "inttoptr (i64 4194304 to ptr)"


@dataclass(frozen=True)
class Access:
    pointer: str
    type: str
    hook: Hook
    result: str | None


def parse_access(instruction: str) -> Access | None:
    found = _ACCESS.match(instruction)
    if not found:
        return None
    result, opcode, atomic, rest = found.groups()
    operands = [ir.split(operand, " ") for operand in ir.split(rest)]
    hook = _HOOKS[opcode] | (Hook.ATOMIC if atomic else 0)
    orders = [word for words in operands for word in words if word in _ORDERS]
    if {"acquire", "acq_rel", "seq_cst"}.intersection(orders) and opcode != "store":
        hook |= Hook.ACQUIRE
    if {"release", "acq_rel", "seq_cst"}.intersection(orders) and opcode != "load":
        hook |= Hook.RELEASE
    if opcode == "fence":
        return Access(_FENCE_POINTER, "i8", hook, None)
    value, pointer = operands[:2] if opcode in ("load", "store") else operands[1::-1]
    words = [w for w in pointer if w not in _ORDERS and not w.startswith("syncscope")]
    words = words[words.index("ptr") + 1 :]
    if words[0].startswith("addrspace"):
        return None
    return Access(" ".join(words), value[0], hook, result)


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
        return root not in self._private

    def _root(self, pointer: str) -> str:
        while pointer in self._bases:
            pointer = self._bases[pointer]
        return pointer
