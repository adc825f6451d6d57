"""Keeps the optimiser from adding loads of its own, which would seem to race."""

import re
from collections import defaultdict

from ringprint.build import ir
from ringprint.build.accesses import FENCE_POINTER, parse_access

# The attribute only holds the optimiser back: no sanitiser runs. Promotion loads a variable before
# a loop that may never touch it. Sinking moves the choice below away from the loads that it guards.
FLAGS = (
    *("-mllvm", "-force-attribute=sanitize_thread"),
    *("-mllvm", "-disable-licm-promotion"),
    *("-mllvm", "-instcombine-code-sinking=false"),
)

# What the flags do not stop: for `c ? a : b`, both are loaded under such names, and one is chosen.
_SPECULATED = re.compile(r"(%[-\w$.]*\.(?:val|sroa\.speculate\.load\.\w+)[\w.]*) = load (?!atomic)")
_SELECT = re.compile(rf"(%{ir.NAME}) = select (?:\w+ )*?i1 (%{ir.NAME}), (.*)")


def guard_loads(function: ir.Function) -> None:
    """Points such a load at a constant whenever its value is not the one chosen."""
    if not any(map(_SPECULATED.match, function.instructions())):
        return
    users = defaultdict(list)
    for instruction in function.instructions():
        if not instruction.startswith("#dbg_"):
            for name in ir.LOCAL.findall(instruction.partition(" = ")[2] or instruction):
                users[name].append(instruction)
    writer = ir.Writer(function, "guarded")
    for block in function.blocks:
        made = {text.partition(" = ")[0]: at for at, text in enumerate(block.instructions)}

        def guard(instruction: str, block: ir.Block = block, made: dict[str, int] = made) -> bool:
            found, access = _SPECULATED.match(instruction), parse_access(instruction)
            if not found or not access:
                return False
            value, pointer = found[1], access.pointer
            while len(users[value]) == 1 and (select := _SELECT.match(users[value][0])):
                result, condition, arms = select.groups()
                if result not in made or made.get(condition, -1) >= made[found[1]]:
                    break
                choices = [f"ptr {pointer}", f"ptr {FENCE_POINTER}"]
                if ir.type_and_value(ir.split(arms)[0])[1] != value:
                    choices.reverse()
                pointer = writer.value(f"select i1 {condition}, {', '.join(choices)}")
                value = result
            writer.keep(instruction.replace(f", ptr {access.pointer},", f", ptr {pointer},", 1))
            return True

        writer.rewrite_block(block, guard)
