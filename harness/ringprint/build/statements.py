"""Finds the assembly statements in IR, and tells assembly.py what their operands are."""

import contextlib
import re

from ringprint.base.errors import BadInput
from ringprint.build import ir
from ringprint.build.assembly import Kind, Operand, before_unseen, place_hooks

_STATEMENT = re.compile(
    rf'((?:%{ir.NAME} = )?(?:tail )?call(br)? ([^"]+?)) asm ((?:\w+ )*)"([^"]*)", "([^"]*)"\((.*)'
)
_ONLY_MEMORY = re.compile(r"[=*&%|moV<>]+")
_MOST_DECLARED = 4096  # a huge array stands for "some memory from here on"


def hook_statement(
    instruction: str, writer: ir.Writer, *, orders_memory: bool, is_naked: bool, is_plain: bool
) -> tuple[str, ...] | None:
    """Writes an assembly statement with its hooks, and returns the instructions that have none.

    Returns None for any other instruction. With `is_plain`, the text stays as it is.
    """
    found = _STATEMENT.match(instruction) if " asm " in instruction else None
    if not found:
        return None
    call, is_goto, returns, keywords, quoted, constraints, rest = found.groups()
    text, listed = ir.unquote(quoted), ir.up_to_closing(rest)
    operands = _Operands(constraints, returns, ir.split(listed), writer)
    announcement = f'call void asm sideeffect "{ir.quote(before_unseen())}", "~{{memory}}"()'
    if is_plain or "inteldialect" in keywords or (is_goto and operands.copies):
        if text.strip() and not is_naked:
            writer.add(announcement)
        writer.keep(instruction)
        return (" ".join(text.split()),) if text.strip() else ()
    is_barrier = is_naked or "~{memory}" in constraints
    hooked = place_hooks(
        text, operands.described, is_barrier=is_barrier, orders_memory=orders_memory
    )
    if (
        hooked.unseen
        and not is_naked
        and "syscall" not in text
        and before_unseen() not in hooked.text
    ):
        writer.add(announcement)
    # A hook has the budget handed over through memory, and LLVM cannot pass it to a label in a phi.
    hooked_text = f"rp_asm_tick\n{hooked.text}" if is_goto else hooked.text
    if hooked_text != text:  # as with any hook, nothing may move across it
        keywords = "sideeffect " + keywords.removeprefix("sideeffect ")
        constraints = ",".join(filter(None, [constraints, "~{memory}"]))
    call = re.sub(r"\btail call\b", "call", call)  # it may be given a temporary
    strings = f'"{ir.quote(hooked_text)}", "{constraints}"'
    writer.keep(f"{call} asm {keywords}{strings}({operands.arguments}{rest[len(listed) :]}")
    for copy in operands.copies:
        writer.copy(*copy)
    return hooked.unseen


class _Operands:
    """A statement's operands, and its arguments as they have to be for the hooks."""

    def __init__(
        self, constraints: str, returns: str, arguments: list[str], writer: ir.Writer
    ) -> None:
        self._writer = writer
        self.described: list[Operand] = []
        self.copies: list[tuple[str, str, str]] = []  # to, from and type, after the statement
        returned = ir.split(returns, " ")[-1]
        results = iter(ir.split(returned[1:]) if returned.startswith("{") else [returned])
        given, passed = iter(arguments), []
        for constraint in constraints.split(","):
            if constraint.startswith("!"):
                self.described.append(Operand(Kind.NUMBER, 0))
            elif "*" in constraint:
                passed.append(self._indirect(constraint, next(given)))
            elif constraint.startswith("="):
                self.described.append(Operand(Kind.VALUE, _size(next(results), constraint)))
            elif constraint and not constraint.startswith("~"):
                passed.append(next(given))
                type_, value = ir.type_and_value(passed[-1])
                is_number = re.fullmatch(r"-?\d+", value) and re.search(
                    r"[ine](?![^{]*})", constraint
                )
                kind = Kind.NUMBER if is_number else Kind.VALUE
                self.described.append(Operand(kind, _size(type_, constraint)))
        self.arguments = ", ".join(passed)

    def _indirect(self, constraint: str, argument: str) -> str:
        type_ = ir.up_to_closing(argument.partition("elementtype(")[2])
        pointer = self._writer.flat_pointer(*ir.type_and_value(argument))
        is_output = constraint.startswith("=")
        if is_output and not _ONLY_MEMORY.fullmatch(constraint):
            # It may become a register, which code generation would store with no hook.
            self.described.append(Operand(Kind.VALUE, _size(type_, constraint)))
            self.copies.append((pointer, self._writer.temporary(type_), type_))
            return f"ptr elementtype({type_}) {self.copies[-1][1]}"
        self.described.append(Operand(Kind.MEMORY, _size(type_, constraint), is_output))
        # Or a thread-local could be written with its segment, as %fs:x, which `lea` would drop.
        if pointer.startswith("%") and self._writer.function.uses_thread_block:
            pointer = self._writer.opaque(pointer)
        return f"ptr elementtype({type_}) {pointer}"


def _size(type_: str, constraint: str) -> int:
    if re.fullmatch(r"[=&]*(x|v|Yz|\{xmm\d+\})", constraint):
        return 16
    with contextlib.suppress(BadInput):
        return min(max(ir.size_of(type_), 1), _MOST_DECLARED)
    return 1
