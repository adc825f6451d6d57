"""Places the hooks of guest/runtime/hooks.inc in optimised IR.

Nothing optimises the result, so no access can move away from its hook or appear without one.
Hooks are inline assembly, which adds no blocks: the two values that they pass along, the poll
budget and the checksum, need only a phi at the top of each block.

A released run-time keeps its hooks where they were, so a change here asks the `Runtime`.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, replace

from ringprint.base.guest import Order
from ringprint.build import atomics, headers, ir
from ringprint.build.accesses import Access, Hook, Manner, Sharing, parse_access, redirected
from ringprint.build.loops import Latch, place_ticks
from ringprint.build.lowering import Lowering
from ringprint.build.runtimes import Runtime
from ringprint.build.tails import Tails, find_tails, is_passed_on

_CALL = re.compile(rf"(?:%{ir.NAME} = )?(?:(?:tail |notail |musttail )?call|invoke) ")
_STAYS_FIRST = re.compile(rf"%{ir.NAME} = (?:phi|landingpad) ")
_NOT_A_FUNCTION = re.compile(r' @llvm\.[\w.]+\(| asm (?:\w+ )*"')
_HOOKED_ASSEMBLY = re.compile(r' asm (?:\w+ )*"[^"]*rp_asm_')
_BULK = re.compile(r"call void @llvm\.(memcpy|memmove|memset)[\w.]*\((.*)")
_BY_VALUE = re.compile(r'ptr [\w ]*byval\(((?:"[^"]*"|[^"()])+)\)(?: align \d+)? ')
# Code generation would expand these into loads and stores that have no hooks.
_EXPANDABLE = re.compile(r"^declare .*@(?:memcmp|bcmp|mempcpy)\(.*", re.MULTILINE)
# And it turns these into calls, which need the program's line like any other.
_BECOMES_A_CALL = re.compile(r"@llvm\.mem|= [su](?:div|rem) (?:exact )?i128 ")
_CONSTANT = re.compile(rf"^(@{ir.NAME}) = (?:\w+ )*constant ", re.MULTILINE)
_FLAGS = "~{dirflag},~{fpsr},~{flags}"
# Threads switch faster with an empty x87 stack, and run-time 1's kernel does not save it.
_KERNEL = f"~{{memory}},{_FLAGS},~{{st}}," + ",".join(f"~{{st({n})}}" for n in range(1, 8))
# LLVM searches all its registers for each name, at every hook. Most functions need only these.
_KERNEL_WITHOUT_X87 = "~{memory},~{flags}"
_USES_X87 = re.compile(r"x86_fp80|x86_mmx| asm ")
_BUDGET, _CHECKSUM = ".LRP_BUDGET", ".LRP_CHECKSUM"
_EXPECTED = "ptr addrspace(257) inttoptr (i64 144 to ptr addrspace(257)), align 16"  # .LRP_EXPECTED
_MOST_EXPECTED = 16
_BULK_FUNCTIONS = {
    "memcpy": "(ptr, ptr, i64)",
    "memmove": "(ptr, ptr, i64)",
    "memset": "(ptr, i8, i64)",
}


def instrument(
    module: str,
    order: Order,
    runtime: Runtime,
    *,
    is_program: bool,
    libc_names: Container[str] = (),
    keeps_assembly: bool = False,
) -> str:
    """Adds hooks to every function. Copies and fills become calls to `__rp_memcpy` and its kin."""
    module, lowering = ir.with_plain_names(module), None
    if runtime.sees_every_access:
        lowering = Lowering(module, order, is_program=is_program, keeps_assembly=keeps_assembly)
        module = lowering.module
    constants = set(_CONSTANT.findall(module))
    is_cxx = is_program and "language: DW_LANG_C_plus_plus" in module
    standard = headers.Headers(module) if is_cxx else None
    lines: list[str] = []
    for part in ir.parse(_EXPANDABLE.sub(r"\g<0> nobuiltin", module)):
        if isinstance(part, ir.Function):
            # A naked function is all assembly. Its attributes are in the comment above it.
            is_naked = "naked" in lines[-1].split()
            is_users = is_program and (is_naked or not standard or standard.relocate(part))
            if lowering:
                lowering.lower(part, is_naked=is_naked)
            if not is_naked:
                sharing = Sharing(part, constants)
                framed = _Framed(libc_names, is_users) if is_program else None
                _Rewriter(part, order, runtime, sharing, framed, is_users).rewrite()
            if lowering:
                atomics.spell_out(part)
        lines.append(str(part))
    assembly = [line for line in runtime.hooks.splitlines() if not line.startswith("#")]
    assembly += lowering.file_scope_assembly() if lowering else []
    lines += [f'module asm "{ir.quote(line)}"' for line in assembly]
    for name, parameters in _BULK_FUNCTIONS.items():
        if f"@__rp_{name}(" not in module:
            lines.append(f"declare ptr @__rp_{name}{parameters}")
    return "\n".join(lines) + "\n"


@dataclass(frozen=True)
class _Framed:
    """The functions that a program calls with its own frame still on the stack."""

    libc_names: Container[str]
    has_standard: bool

    def __contains__(self, name: object) -> bool:
        if str(name).startswith("_Z"):
            return self.has_standard and headers.is_standard(str(name))
        return name in self.libc_names


class _Rewriter:
    def __init__(
        self,
        function: ir.Function,
        order: Order,
        runtime: Runtime,
        sharing: Sharing,
        framed: Container[str] | None,
        is_users: bool,
    ) -> None:
        self._function = function
        self._order = order
        self._runtime = runtime
        self._sharing = sharing
        self._framed = framed
        self._is_users = is_users
        is_plain = runtime.spares_x87 and not any(map(_USES_X87.search, function.instructions()))
        self._clobbers = _KERNEL_WITHOUT_X87 if is_plain else _KERNEL
        self._callers_site: str | None = None
        # No name that comes from C has a hyphen.
        self._names = (f"%rp-{n}" for n in itertools.count())
        self._carried: dict[str, str] = {}
        self._is_handed_over = False  # so that the thread block has the newest values
        self._latches: dict[str, Latch] = {}
        self._tails = Tails()
        self._through_memory: set[str] = set()  # the blocks that are entered that way
        self._temporaries: list[str] = []
        self._expectations: list[str] = []  # of wide compare-and-swaps
        self._out: list[str] = []
        self._location = ""

    def rewrite(self) -> None:
        blocks = self._function.blocks
        if self._order == "memory":
            for block in blocks:
                block.instructions = [n for i in block.instructions for n in self._expose_copies(i)]
            blocks[0].instructions[:0] = self._temporaries

        ticking, self._latches = place_ticks(self._function)
        if self._runtime.keeps_tail_calls:
            self._tails = find_tails(self._function, self._framed)
        self._through_memory = self._tails.exits | {
            successor
            for block in blocks
            if _is_call(block.instructions[-1])
            for successor in block.successors
        }
        if any(map(_is_call, self._function.instructions())):
            ticking.add(blocks[0].label)
        accesses = list(filter(None, map(self._ordered_access, self._function.instructions())))
        fields = [_BUDGET] if ticking or accesses else []
        if any(access.result for access in accesses):
            fields.append(_CHECKSUM)

        incoming = defaultdict(list)
        on_entry = {b.label: {field: next(self._names) for field in fields} for b in blocks}
        for block in blocks:
            self._carried = dict(on_entry[block.label])
            self._rewrite_block(block, block is blocks[0], block.label in ticking)
            for successor, field in itertools.product(block.successors, fields):
                incoming[successor, field].append(f"[{self._carried[field]}, %{block.label}]")
        blocks[0].instructions[:0] = self._expectations
        in_registers = [block for block in blocks[1:] if block.label not in self._through_memory]
        for block, field in itertools.product(in_registers, fields):
            edges = ", ".join(incoming[block.label, field])
            value = f"phi i64 {edges}" if edges else "freeze i64 0"
            block.instructions.insert(0, f"{on_entry[block.label][field]} = {value}")

    def _rewrite_block(self, block: ir.Block, is_entry: bool, ticks: bool) -> None:
        self._out = []
        self._location = ""
        self._is_handed_over = block.label in self._through_memory
        must_load = self._is_handed_over and block.label not in self._tails.exits
        if is_entry:
            self._load_carried()
            self._keep_callers_site()
        for instruction in block.instructions:
            is_movable = not _STAYS_FIRST.match(instruction)
            if must_load and is_movable:
                self._load_carried()
                must_load = False
            found = ir.LOCATION.search(instruction)
            self._location = found[0] if found else self._location
            # The tick waits for the first instruction with a line, which it then shares.
            is_due = found and is_movable
            if ticks and (is_due or _is_call(instruction) or instruction is block.instructions[-1]):
                self._tick()
                ticks = False
            if instruction is block.instructions[-1]:
                self._leave(block)
            elif instruction is self._tails.calls.get(block.label):
                self._hand_over()
                self._out.append(instruction)
            else:
                self._rewrite_instruction(instruction)
        if latch := self._latches.get(block.label):
            self._out.pop()
            self._repeat_within_budget(latch)
        block.instructions = self._out

    def _leave(self, block: ir.Block) -> None:
        end = block.instructions[-1]
        is_needed = end.startswith(("ret ", "resume "))
        is_needed |= not self._through_memory.isdisjoint(block.successors)
        if is_needed and not self._is_handed_over and block.label not in self._latches:
            self._hand_over()
        self._out.append(end)

    def _repeat_within_budget(self, latch: Latch) -> None:
        left = self._carried[_BUDGET] = self._emit(f"add i64 {self._carried[_BUDGET]}, -1")
        choices = f"i64 {left}, i64 -1" if latch.repeats_if else f"i64 -1, i64 {left}"
        chosen = self._emit(f"select i1 {latch.condition}, {choices}, !unpredictable !{{}}")
        # Hidden from code generation, which would make two branches of it again.
        hidden = self._emit(f'call i64 asm "", "=r,0"(i64 {chosen})')
        repeats = self._emit(f"icmp sge i64 {hidden}, 0")
        if latch.header in self._through_memory:
            self._hand_over()
        self._append(f"br i1 {repeats}, label %{latch.header}, label %{latch.detour}")

    def _tick(self) -> None:
        if checksum := self._carried.get(_CHECKSUM):
            operands = "rp_tick $0, $2", f"=r,0,r,{self._clobbers}", f"i64 {checksum}"
            self._update(_BUDGET, "sideeffect", *operands)
        else:
            self._update(_BUDGET, "sideeffect", "rp_tick $0", f"=r,0,{self._clobbers}")

    def _rewrite_instruction(self, instruction: str) -> None:
        if access := self._ordered_access(instruction):
            size = ir.size_of(access.type)
            hook = f"{size}, {int(Hook.WRITE in access.hook)}, {access.hook | size << 8:d}"
            if self._runtime.has_memory_models:
                access = self._hook_and_redirect(instruction, access, hook)
            else:
                constraints = f"=r,0,r,~{{rcx}},~{{r11}},{self._clobbers}"
                text = f"rp_access $0, $2, {hook}"
                self._update(_BUDGET, "sideeffect", text, constraints, f"ptr {access.pointer}")
                self._out.append(instruction)
            for word in self._loaded_words(access, size):
                self._update(_CHECKSUM, "", "rp_mix $0, $2", f"=r,0,r,{_FLAGS}", f"i64 {word}")
        elif _is_call(instruction):
            self._hand_over()
            self._out.append(instruction.replace("musttail call ", "call ", 1))
            self._load_carried()
        else:
            if _BECOMES_A_CALL.search(instruction):
                self._note_site()
            self._out.append(instruction)

    def _hook_and_redirect(self, instruction: str, access: Access, hook: str) -> Access:
        """The access goes where its hook says, and a weak swap expects what the kernel says."""
        compares = Hook.COMPARE in access.hook and ir.size_of(access.type) <= _MOST_EXPECTED
        if compares:
            self._append(f"store volatile {access.type} {access.values[0]}, {_EXPECTED}")
        elif Hook.COMPARE in access.hook:  # the thread block has room only for a copy's address
            copy = next(self._names)
            self._expectations.append(f"{copy} = alloca {access.type}, align 16")
            self._append(f"store volatile {access.type} {access.values[0]}, ptr {copy}, align 16")
            self._append(f"store volatile ptr {copy}, {_EXPECTED}")
        constraints = f"=r,=&{{rcx}},0,r,~{{r11}},{self._clobbers}"
        text = f'"rp_access $0, $3, {hook}, {access.manner:d}", "{constraints}"'
        arguments = f"i64 {self._carried[_BUDGET]}, ptr {access.pointer}"
        pair = self._emit(f"call {{ i64, ptr }} asm sideeffect {text}({arguments})")
        self._carried[_BUDGET] = self._emit(f"extractvalue {{ i64, ptr }} {pair}, 0")
        if Hook.FENCE in access.hook:
            self._out.append(instruction)
            return access
        pointer, expected = self._emit(f"extractvalue {{ i64, ptr }} {pair}, 1"), None
        if compares and Manner.WEAK in access.manner:
            expected = self._emit(f"load volatile {access.type}, {_EXPECTED}")
        self._out.append(redirected(instruction, access, pointer, expected))
        return replace(access, pointer=pointer)

    def _ordered_access(self, instruction: str) -> Access | None:
        access = parse_access(instruction)
        if access is None:
            return None
        is_fence = access.drains_stores and self._runtime.has_memory_models
        if not is_fence and not self._sharing.is_shared(access.pointer):
            return None
        return access if self._order == "memory" or Hook.ATOMIC in access.hook else None

    def _loaded_words(self, access: Access, size: int) -> list[str]:
        if access.result is None:
            return []
        value, type_ = access.result, access.type
        if Hook.COMPARE in access.hook:
            value = self._emit(f"extractvalue {{ {type_}, i1 }} {value}, 0")
        if type_ == "ptr":
            return [self._emit(f"ptrtoint ptr {value} to i64")]
        if type_ in ("float", "double"):
            value, type_ = self._emit(f"bitcast {type_} {value} to i{size * 8}"), f"i{size * 8}"
        if type_.startswith("i") and size <= 8:
            return [self._widen(type_, value)]
        # The CPU still holds the line, so a wide value can be read again, a word at a time.
        words = []
        for offset in range(0, size, 8):
            piece = f"i{min(8, size - offset) * 8}"
            address = self._emit(f"getelementptr i8, ptr {access.pointer}, i64 {offset}")
            words.append(self._widen(piece, self._emit(f"load {piece}, ptr {address}, align 1")))
        return words

    def _widen(self, type_: str, value: str) -> str:
        return value if type_ == "i64" else self._emit(f"zext {type_} {value} to i64")

    def _expose_copies(self, instruction: str) -> list[str]:
        """Turns the copies that code generation would make unseen into calls that have hooks."""
        found = ir.LOCATION.search(instruction)
        location = found[0] if found else ""
        if bulk := _BULK.search(instruction):
            operands = [ir.type_and_value(operand) for operand in ir.split(bulk[2])[:3]]
            if not any(type_ == "ptr" and self._sharing.is_shared(v) for type_, v in operands):
                return [instruction]
            arguments = ", ".join(" ".join(operand) for operand in operands)
            return [f"{next(self._names)} = call ptr @__rp_{bulk[1]}({arguments}){location}"]
        copies = []
        by_value = list(_BY_VALUE.finditer(instruction)) if _is_call(instruction) else []
        for parameter in reversed(by_value):
            type_, rest = parameter[1], instruction[parameter.end() :]
            pointer, temporary = ir.split(rest)[0], next(self._names)
            if self._runtime.keeps_tail_calls and is_passed_on(
                instruction, pointer, self._function
            ):
                continue
            self._temporaries.append(f"{temporary} = alloca {type_}, align 64")
            arguments = f"ptr {temporary}, ptr {pointer}, {ir.size_operand(type_)}"
            copies.append(f"{next(self._names)} = call ptr @__rp_memcpy({arguments}){location}")
            instruction = instruction[: parameter.end()] + temporary + rest[len(pointer) :]
        return [*copies, instruction]

    def _hand_over(self) -> None:
        for field, value in self._carried.items():
            self._append(f'call void asm sideeffect "rp_store $0, {field}", "r"(i64 {value})')
        self._note_site()
        self._is_handed_over = True

    def _note_site(self) -> None:
        if self._is_users:
            self._append('call void asm sideeffect "rp_site", ""()')

    def _keep_callers_site(self) -> None:
        """A standard template calls the user's code, and goes on under the line that called it."""
        is_template = self._framed is not None and not self._is_users
        calls = filter(_is_call, self._function.instructions())
        if is_template and not all(map(headers.calls_standard, calls)):
            self._callers_site = self._emit('call i32 asm sideeffect "rp_load_site $0", "=r"()')

    def _load_carried(self) -> None:
        for field in self._carried:
            load = f'call i64 asm sideeffect "rp_load $0, {field}", "=r"()'
            self._carried[field] = self._emit(load)
        if site := self._callers_site:
            self._append(f'call void asm sideeffect "rp_store_site $0", "r"(i32 {site})')
        self._is_handed_over = False

    def _update(self, field: str, effect: str, text: str, constraints: str, *more: str) -> None:
        arguments = ", ".join([f"i64 {self._carried[field]}", *more])
        call = f'call i64 asm {effect} "{text}", "{constraints}"({arguments})'
        self._carried[field] = self._emit(call)

    def _emit(self, value: str) -> str:
        name = next(self._names)
        self._append(f"{name} = {value}")
        return name

    def _append(self, instruction: str) -> None:
        self._out.append(instruction + self._location)


def _is_call(instruction: str) -> bool:
    """Whether it uses the budget and the checksum in the thread block."""
    if _HOOKED_ASSEMBLY.search(instruction):
        return True
    return bool(_CALL.match(instruction)) and not _NOT_A_FUNCTION.search(instruction)
