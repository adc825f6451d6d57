"""Brings every way to touch memory into a form that gets a hook, or refuses it with its line.

Afterwards a function touches memory only by loads, stores and atomics through plain pointers, by
copies and calls, and by assembly that has hooks of its own or a warning.
"""

import re

from ringprint.base.errors import BadInput
from ringprint.base.guest import Order
from ringprint.build import atomics, intrinsics, ir, speculation, tails
from ringprint.build.assembly import NoSuchOperand, place_hooks
from ringprint.build.statements import hook_statement
from ringprint.elf.warnings import SECTION

# All of LLVM 19's but those of Windows' exceptions, and va_arg, which clang expands.
_KNOWN = re.compile(
    rf"#dbg_|(?:%{ir.NAME} = )?(?:(?:must|no)?tail )?"
    r"(?:load|store|atomicrmw|cmpxchg|fence|alloca|getelementptr|call|callbr|ret|br|switch"
    r"|indirectbr|unreachable|phi|select|freeze|[if]cmp|f?add|f?sub|f?mul|fneg|[usf](?:div|rem)"
    r"|shl|[la]shr|and|x?or|trunc|[zs]ext|fp(?:trunc|ext|to[us]i)|[us]itofp|ptrtoint|inttoptr"
    r"|bitcast|addrspacecast|(?:extract|insert)(?:element|value)|shufflevector"
    r"|invoke|landingpad|resume)\b"
)
_SPACED_ACCESS = re.compile(
    rf"((?:%{ir.NAME} = )?(?:load|store|atomicrmw|cmpxchg)(?: atomic| weak| volatile)* )(.*)"
)
_SPACED_POINTER = re.compile(
    r"(\w+ )?(ptr addrspace\(\d+\)) (.*?)((?: syncscope\S+)?(?: [a-z_]+)?)"
)
_SIGNAL_FENCE = 'fence syncscope("singlethread")'
_FILE_SCOPE = re.compile(r'^module asm "(.*)"\n', re.MULTILINE)
_IFUNC = re.compile(rf"^@({ir.NAME}) = (?:\w+ )*ifunc ", re.MULTILINE)
_MOST_QUOTED = 60


class Lowering:
    """For one module. With `keeps_assembly`, all assembly stays as it is, and is warned of."""

    def __init__(
        self, module: str, order: Order, *, is_program: bool, keeps_assembly: bool
    ) -> None:
        self._orders_memory = order == "memory"
        self._is_program = is_program
        self._keeps_assembly = keeps_assembly
        self._intrinsics = intrinsics.Intrinsics(module)
        self._places = ir.Places(module)
        self._warnings: dict[str, None] = {}
        self._file_scope = "\n".join(map(ir.unquote, _FILE_SCOPE.findall(module)))
        self.module = _FILE_SCOPE.sub("", module)  # without its file-scope assembly
        if chosen := _IFUNC.search(module):
            raise BadInput(
                f"{self._places.file}: {chosen[1]} is chosen by a dynamic loader (ifunc or "
                "target_clones), and programs have none. Call one version of it directly."
            )

    def lower(self, function: ir.Function, *, is_naked: bool) -> None:
        speculation.guard_loads(function)
        first, second = ir.Writer(function, "lowered"), ir.Writer(function, "assembly")
        first.rewrite(lambda instruction: self._lower(instruction, first))
        second.rewrite(lambda instruction: self._hook_assembly(instruction, second, is_naked))

    def file_scope_assembly(self) -> list[str]:
        """The module's own with its hooks, and then the warnings, which a program carries along."""
        text, unseen = self._file_scope, self._file_scope.strip().splitlines()[:1]
        if not self._keeps_assembly:
            hooked = place_hooks(text, None, is_barrier=True, orders_memory=self._orders_memory)
            text, unseen = hooked.text, list(hooked.unseen)
        self._warn(self._places.file, "assembly outside a function", unseen)
        lines = []
        if self._warnings and self._is_program:
            data = "".join(f"{warning}\0" for warning in self._warnings)
            numbers = ",".join(map(str, data.encode(errors="surrogateescape")))
            lines = [f'.pushsection {SECTION},"",@progbits', f".byte {numbers}", ".popsection"]
        return [*lines, *text.splitlines()]

    def _lower(self, instruction: str, writer: ir.Writer) -> bool:
        if not _KNOWN.match(instruction):
            opcode = (instruction.partition(" = ")[2] or instruction).split()[0]
            raise self._refusal(instruction, f"the instruction {opcode}")
        if instruction.startswith(_SIGNAL_FENCE):  # which orders nothing between threads
            writer.add('call void asm sideeffect "", "~{memory}"()')
            return True
        # libc names only its own thread block by a segment, and that needs no hook.
        if " addrspace(" in instruction and self._is_program and _flatten(instruction, writer):
            return True
        call = ir.Call.parse(instruction) if "@llvm." in instruction else None
        if call is None or not call.callee.startswith("@llvm."):
            return atomics.inline_library_call(instruction, writer) or tails.pass_in_place(
                instruction, writer
            )
        if self._intrinsics.is_left(call.callee.removeprefix("@llvm.")):
            return False
        if not intrinsics.lower(call, writer):
            raise self._refusal(instruction, f"the intrinsic {call.callee[1:]}")
        return True

    def _refusal(self, instruction: str, what: str) -> BadInput:
        return BadInput(
            f"{self._places.of(instruction)}: this compiles to {what}, whose accesses to memory "
            "ringprint cannot order. Write it with ordinary loads and stores, or with atomics."
        )

    def _hook_assembly(self, instruction: str, writer: ir.Writer, is_naked: bool) -> bool:
        try:
            unseen = hook_statement(
                instruction,
                writer,
                orders_memory=self._orders_memory,
                is_naked=is_naked,
                is_plain=self._keeps_assembly,
            )
        except NoSuchOperand as number:
            raise BadInput(
                f"{self._places.of(instruction)}: this assembly has no operand {number}. Look for "
                "a digit right after a named operand, which is read as part of its number."
            ) from None
        if unseen:
            self._warn(self._places.of(instruction), "this assembly", list(unseen))
        return unseen is not None

    def _warn(self, place: str, subject: str, unseen: list[str]) -> None:
        if unseen:
            quoted = unseen[0][:_MOST_QUOTED]
            self._warnings[f"{place}: {subject} may touch memory unseen, in `{quoted}`"] = None


def _flatten(instruction: str, writer: ir.Writer) -> bool:
    """Makes an access or a copy in another address space use plain pointers."""
    call = ir.Call.parse(instruction)
    if call and (bulk := re.match(r"@llvm\.(memcpy|memmove|memset)\.", call.callee)):
        arguments = (
            f"ptr {writer.flat_pointer(type_, value)}" if "ptr" in type_ else f"{type_} {value}"
            for type_, value in call.arguments
        )
        writer.add(f"call void @llvm.{bulk[1]}({', '.join(list(arguments))})")
        return True
    access = _SPACED_ACCESS.match(instruction)
    if not access:
        return False
    operands = ir.split(access[2])
    at = int(bool(re.search(r"\b(load|store)\b", access[1].rpartition(" = ")[2])))
    pointer = _SPACED_POINTER.fullmatch(operands[at])
    if not pointer:
        return False
    operands[at] = (
        f"{pointer[1] or ''}ptr {writer.flat_pointer(pointer[2], pointer[3])}{pointer[4]}"
    )
    writer.keep(access[1] + ", ".join(operands))
    return True
