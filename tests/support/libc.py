"""The functions that the manual says the C library has, and whether a program gets them."""

import re

from ringprint.base.guest import PROGRAM_BASE
from ringprint.build.program import build_program
from ringprint.elf.sections import symbols_in

from support import ROOT


def documented_functions():
    manual = (ROOT / "docs/reference/programs.md").read_text()
    table = manual.partition("## Functions")[2].partition("Not supported")[0]
    return re.findall(r"`(\w+)`", table)


def unlinked(folder, names):
    """Those that a program which refers to them all is left without."""
    declarations = "".join(f"void {name}(void);\n" for name in names)
    text = f"{declarations} void *all[] = {{{', '.join(names)}}}; int main(void) {{}}"
    (folder / "main.c").write_text(text)
    program = build_program(folder, ["main.c"], ["-fno-builtin"], "memory")
    addresses = {symbol.name: symbol.value for symbol in symbols_in(program.elf)}
    return [name for name in names if addresses[name] < PROGRAM_BASE]
