"""Finds the calls that code generation has to make into jumps, or would."""

import re
from collections.abc import Container
from dataclasses import dataclass, field

from ringprint.build import ir

# What may lie between such a call and the return.
_IN_BETWEEN = re.compile(
    rf"#dbg_|(?:tail )?call void @llvm\.(?:lifetime\.end|assume|experimental\.noalias)"
    rf"|%{ir.NAME} = (?:phi|bitcast|trunc|ptrtoint|inttoptr|extractvalue|insertvalue) "
)
_CALLEE = re.compile(rf"[@%]{ir.NAME}\(")
_TAIL = re.compile(rf"(?:%{ir.NAME} = )?(must)?tail call ")


@dataclass(frozen=True)
class Tails:
    calls: dict[str, str] = field(default_factory=dict)  # by the label of the block that it ends
    exits: set[str] = field(default_factory=set)  # the blocks that only return, after one of those


def find_tails(function: ir.Function, framed: Container[str] | None) -> Tails:
    """A call of one of `framed`, or with None of any function, counts only if it is `musttail`.

    That keeps the program's line on the stack while libc runs, and libc closes no cycle.
    """
    tails = Tails()
    returning = {
        block.label
        for block in function.blocks
        if block.instructions[-1].startswith("ret ") and not _last_work(block)
    }
    for block in function.blocks:
        last, end = _last_work(block), block.instructions[-1]
        is_leaving = end.startswith("br label ") and block.successors[0] in returning
        if (is_leaving or end.startswith("ret ")) and _is_kept(last, framed):
            tails.calls[block.label] = last
            tails.exits.update(block.successors)
    return tails


def is_passed_on(instruction: str, pointer: str, function: ir.Function) -> bool:
    """Whether a tail call passes by value what its caller got so. That can stay where it is."""
    own = re.search(rf"byval\([^,]* {re.escape(pointer)}[,)]", function.header)
    return bool(own and _TAIL.match(instruction))


def pass_in_place(instruction: str, writer: ir.Writer) -> bool:
    """For `musttail`, LLVM copies a struct over the return address. So the struct is moved to where
    the caller got its own, from which an ordinary tail call passes it on.
    """
    marked = _TAIL.match(instruction)
    if not marked or not marked[1] or " byval(" not in instruction:
        return False
    start = next(_CALLEE.finditer(instruction)).end()
    listed = ir.up_to_closing(instruction[start:])
    arguments = ir.split(listed)
    parameters = ir.split(_CALLEE.split(writer.function.header, maxsplit=1)[1])
    moves = []
    for at, argument in enumerate(arguments):
        if type_ := ir.up_to_closing(argument.partition(" byval(")[2]):
            given, own = (ir.type_and_value(each)[1] for each in (argument, parameters[at]))
            moves.append((own, writer.temporary(type_), type_))
            writer.copy(moves[-1][1], given, type_)
            arguments[at] = argument.removesuffix(given) + own
    for move in moves:
        writer.copy(*move)
    call = instruction[:start].replace("musttail call ", "tail call ", 1)
    writer.keep(call + ", ".join(arguments) + instruction[start + len(listed) :])
    return True


def _last_work(block: ir.Block) -> str:
    return next((text for text in block.instructions[-2::-1] if not _IN_BETWEEN.match(text)), "")


def _is_kept(instruction: str, framed: Container[str] | None) -> bool:
    marked, call = _TAIL.match(instruction), ir.Call.parse(instruction)
    if not marked or not call or call.callee.startswith("@llvm."):
        return False
    return bool(marked[1]) or (framed is not None and call.callee[1:] not in framed)
