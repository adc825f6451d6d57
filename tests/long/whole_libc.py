"""Compiles every file of libc, and holds what they define against what the build takes them to.

Then links every function that the manual lists.
"""

import re
import sys

from ringprint.base.scratch import scratch_folder
from ringprint.build import libc, toolchain
from ringprint.build.runtimes import open_runtime
from support.libc import documented_functions, unlinked

DECLARED = re.compile(r"^(?:declare (?!extern_weak)[^@]*@(\w+)\(|@(\w+) = external )", re.MULTILINE)
# The linker's, the program's, and what only other processes or users would need.
ELSEWHERE = re.compile(r"__rp_\w+|main|__clone|__setxid|__synccall")


def main():
    with open_runtime() as runtime:
        units = libc._Units(runtime)
        reachable = sorted(units.providers({*units._in_musl}) | {*units._unread})

        def module(unit):
            try:
                return units._module(unit)
            except toolchain.CompileError as error:
                return error

        modules = dict(zip(reachable, toolchain.in_parallel(module, reachable), strict=True))
        problems = [f"{u.name}: {m}" for u, m in modules.items() if not isinstance(m, str)]
        modules = {unit: text for unit, text in modules.items() if isinstance(text, str)}
        strong, needed = {}, set()
        for unit, text in modules.items():
            needed |= {"".join(groups) for groups in DECLARED.findall(text)}
            for found in libc._DEFINITION.finditer(text):
                name, line = found[1] or found[2], text[found.start() :].partition("\n")[0]
                if name not in units and "dummy" not in line:
                    problems.append(f"{unit.name} defines {name}, which the build does not see")
                if " weak " not in line and strong.setdefault(name, unit) != unit:
                    problems.append(f"{unit.name} and {strong[name].name} both define {name}")
        lacking = sorted(name for name in needed if not units.providers({name}))
    problems += [f"nothing defines {name}" for name in lacking if not ELSEWHERE.fullmatch(name)]
    with scratch_folder() as folder:
        problems += [f"{name} does not link" for name in unlinked(folder, documented_functions())]
    print(*problems, f"{len(modules)} files, {len(problems)} problems", sep="\n")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
