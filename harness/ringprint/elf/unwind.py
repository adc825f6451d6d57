"""Walks the stack of a Linux thread, from its registers, a copy of the stack and its mapped files.

It follows .eh_frame, and frame pointers only in code that is known to keep them. It never guesses:
where there is neither, as inside musl, the walk ends.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from ringprint.elf.module import MeteredBytes, Module

MAX_FRAMES = 128
# DWARF's numbers are the positions here.
REGISTERS = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip".split()  # noqa: SIM905
_RBP, _RSP, _RIP = (REGISTERS.index(name) for name in ("rbp", "rsp", "rip"))
_IN_SIGNAL_FRAME = "r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip".split()  # noqa: SIM905
_SIGNAL_FRAME_REGISTERS_AT = 40
_RETURN_FROM_SIGNAL = bytes.fromhex("48c7c00f000000 0f05")  # mov $15, %rax; syscall
_MAPS_LINE = re.compile(
    r"^([0-9a-f]{1,16})-([0-9a-f]{1,16}) (\S{4}) ([0-9a-f]{1,16}) \S+ \S+ *(.*)$", re.MULTILINE
)

Registers = dict[int, int]


class Mapping(NamedTuple):
    start: int
    end: int
    permissions: str  # as in "r-xp"
    offset: int
    path: str


def read_mappings(text: str) -> list[Mapping]:
    """Of the text of /proc/PID/maps."""
    return [
        Mapping(int(start, 16), int(end, 16), permissions, int(offset, 16), path)
        for start, end, permissions, offset, path in _MAPS_LINE.findall(text)
    ]


def mapping_at(mappings: Sequence[Mapping], address: int) -> Mapping | None:
    at = bisect_right(mappings, address, key=lambda mapping: mapping.start)
    return mappings[at - 1] if at and address < mappings[at - 1].end else None


class Call(NamedTuple):
    """A frame of the stack. Except in the innermost, the addresses lie in the call instruction."""

    pc: int
    path: str | None  # of what is mapped there
    module: Module | None
    address: int | None  # in the module


@dataclass(frozen=True)
class Stack:
    mappings: Sequence[Mapping]
    memory: Sequence[tuple[int, bytes]]  # copies, each with its address
    module_at: Callable[[str], Module | None]

    def calls(self, named: dict[str, int]) -> Iterator[Call]:
        """From the innermost out, given the thread's registers."""
        registers = {number: named[name] for number, name in enumerate(REGISTERS)}
        step: Callable[[Call, Registers], Registers]
        is_exact = True  # rather than the address after a call, which may be another function's
        for _ in range(MAX_FRAMES):
            call = self._call(registers[_RIP] - (not is_exact))
            if not is_exact and self._is_return_from_signal(registers[_RIP]):
                step, is_exact = self._interrupted, True
            else:
                yield call
                step, is_exact = self._way_out_of(call, is_exact), False
            try:
                registers = step(call, registers)
                if not registers[_RIP]:
                    return
            except Exception:  # the copy of the stack has ended, or the file is of no help
                return

    def _call(self, pc: int) -> Call:
        mapping = mapping_at(self.mappings, pc)
        if not mapping or "x" not in mapping.permissions:
            return Call(pc, None, None, None)
        module = self.module_at(mapping.path)
        address = module.address_of(pc - mapping.start + mapping.offset) if module else None
        return Call(pc, mapping.path, module, address)

    def _is_return_from_signal(self, pc: int) -> bool:
        mapping = mapping_at(self.mappings, pc)
        if not mapping or not (module := self.module_at(mapping.path)):
            return False
        code = module.data[pc - mapping.start + mapping.offset :]
        return code[: len(_RETURN_FROM_SIGNAL)] == _RETURN_FROM_SIGNAL

    def _way_out_of(self, call: Call, is_exact: bool) -> Callable[[Call, Registers], Registers]:
        if call.path is None and is_exact:
            return self._after_wild_call
        is_go = call.module is not None and len(call.module.section(".go.buildinfo")[1]) > 0
        return self._by_frame_pointer if is_go or call.path == "[vdso]" else self._by_table

    def _word(self, address: int) -> int:
        for start, data in self.memory:
            if 0 <= address - start <= len(data) - 8:
                return int.from_bytes(data[address - start : address - start + 8], "little")
        raise LookupError

    def _interrupted(self, _: Call, registers: Registers) -> Registers:
        at = registers[_RSP] + _SIGNAL_FRAME_REGISTERS_AT
        return {REGISTERS.index(r): self._word(at + 8 * n) for n, r in enumerate(_IN_SIGNAL_FRAME)}

    def _after_wild_call(self, _: Call, registers: Registers) -> Registers:
        return {**registers, _RIP: self._word(registers[_RSP]), _RSP: registers[_RSP] + 8}

    def _by_frame_pointer(self, _: Call, registers: Registers) -> Registers:
        frame = registers[_RBP]
        return {_RBP: self._word(frame), _RIP: self._word(frame + 8), _RSP: frame + 16}

    def _by_table(self, call: Call, registers: Registers) -> Registers:
        if call.module is None or call.address is None:
            raise LookupError
        known = call.module.unwind_rules
        if call.address not in known:
            known[call.address] = _rules_at(call.module, call.address)
        rules = known[call.address]
        frame = registers[rules["cfa"].reg] + rules["cfa"].offset
        caller = {number: value for number, value in registers.items() if number != _RIP}
        caller[_RSP] = frame
        for number in rules.keys() & range(len(REGISTERS)):
            rule = rules[number]
            if rule.type == "SAME_VALUE":
                continue
            caller.pop(number, None)
            # One that an epilogue has restored is no longer on the stack, as far as it was copied.
            if rule.type == "OFFSET" and frame + rule.arg < registers[_RSP] and number in registers:
                caller[number] = registers[number]
            elif rule.type in ("OFFSET", "REGISTER"):
                with suppress(LookupError):
                    is_saved = rule.type == "OFFSET"
                    caller[number] = (
                        self._word(frame + rule.arg) if is_saved else registers[rule.arg]
                    )
        return caller


def _rules_at(module: Module, address: int) -> Any:
    """The row of the unwind table that holds at an address.

    pyelftools can only parse a whole section, which takes seconds, so it is given one that
    holds just the function's entry and the common entry that it builds on.
    """
    from elftools.dwarf.callframe import CallFrameInfo
    from elftools.dwarf.structs import DWARFStructs

    base, section = module.section(".eh_frame")
    at = module.unwind_entry(address)
    length, distance = struct.unpack_from("<II", section, at)
    common_at = at + 4 - distance
    common = section[common_at:][: 4 + struct.unpack_from("<I", section, common_at)[0]]
    module.budget.spend((len(common) + length) ** 2 // 4096)  # each row copies the one before
    own = struct.pack("<II", length, len(common) + 4) + section[at + 8 : at + 4 + length]
    excerpt = bytes(common) + own
    structs = DWARFStructs(little_endian=True, dwarf_format=32, address_size=8)
    stream = MeteredBytes(excerpt, module.budget)
    table: Any = CallFrameInfo(stream, len(excerpt), base + at - len(common), structs, True)
    rows = table.get_entries()[-1].get_decoded().table
    return [row for row in rows if row["pc"] <= address][-1]
