"""The shape of the package, as docs/internals/architecture.md draws it. It runs nothing."""

import ast
from typing import get_args

from ringprint.recording.context import Route
from support import ROOT

PACKAGE = ROOT / "harness" / "ringprint"
# Each part may import only from the lines above its own, even within a function.
LAYERS = """
    base
    elf qemu
    recording
    build
    driver
    scenario
    compare evidence races
    policy report
    engines
    pool
    search debug soak
    api
    __init__
    cli pytest_plugin pytest_scenarios
    __main__
"""
HEIGHT = {part: n for n, line in enumerate(LAYERS.splitlines()) for part in line.split()}
READERS = {"recording", "compare", "evidence", "races", "policy", "report"}
PRINTS_OR_EXITS = {"print", "exit", "quit", "SystemExit", "os._exit"}
PRINTS_OR_EXITS |= {"sys.exit", "sys.stdout", "sys.stderr", "click", "rich"}


def names_in(node):
    """The dotted names that one node imports, and those that it uses."""
    match node:
        case ast.Import():
            return [alias.name for alias in node.names], []
        case ast.ImportFrom():
            assert node.level == 0, "a relative import would go unseen"
            return [f"{node.module}.{alias.name}" for alias in node.names], []
        case ast.Name(id=name):
            return [], [name]
        case ast.Attribute(value=ast.Name(id=owner), attr=name):
            return [], [f"{owner}.{name}"]
    return [], []


def read(path):
    found = [names_in(node) for node in ast.walk(ast.parse(path.read_bytes()))]
    return tuple({name for each in found for name in each[side]} for side in (0, 1))


MODULES = {path.relative_to(PACKAGE).as_posix(): read(path) for path in PACKAGE.rglob("*.py")}


def part_of(module):
    return module.partition("/")[0].removesuffix(".py")


PARTS = set(map(part_of, MODULES))


def parts_imported_by(module):
    paths = (f"{name}.".split(".") for name in MODULES[module][0])
    inner = (path[1] for path in paths if path[0] == "ringprint")
    return {name if name in PARTS else "__init__" for name in inner} - {part_of(module)}


def test_every_part_has_its_place():
    assert set(HEIGHT) == PARTS


def test_imports_point_one_way():
    edges = {(module, part) for module in MODULES for part in parts_imported_by(module)}
    upward = {(module, part) for module, part in edges if HEIGHT[part] >= HEIGHT[part_of(module)]}
    assert not upward


def test_only_the_cli_prints_or_exits():
    def talks(module):
        imported, used = MODULES[module]
        return PRINTS_OR_EXITS & {*imported, *used, *(name.split(".")[0] for name in imported)}

    assert {part_of(module) for module in MODULES if talks(module)} == {"cli"}


def test_readers_know_nothing_of_qemu():
    readers = (module for module in MODULES if part_of(module) in READERS)
    assert not {module for module in readers if "qemu" in parts_imported_by(module)}


def test_only_the_engines_name_a_route():
    """But for the context, whose job is to say how a recording spells one."""

    def names_a_route(node):
        match node:
            case ast.Attribute(attr="route") | ast.Name(id="Route"):
                return True
            case ast.Constant(value=str(text)):
                return text in get_args(Route)
        return False

    trees = {module: ast.parse((PACKAGE / module).read_bytes()) for module in MODULES}
    naming = {module for module, tree in trees.items() if any(map(names_a_route, ast.walk(tree)))}
    assert {module for module in naming if part_of(module) != "engines"} == {"recording/context.py"}


def test_an_engine_is_reached_only_through_the_interface():
    engines = {path.parent.name for path in (PACKAGE / "engines").glob("*/engine.py")}
    engines.remove("whole_machine")  # which is what two of them share
    assert engines >= {"rings", "qemu_log", "interleaved"}
    for engine in engines:
        inside = f"ringprint.engines.{engine}"
        users = {m for m in MODULES if any(name.startswith(inside) for name in MODULES[m][0])}
        assert {m for m in users if not m.startswith(f"engines/{engine}/")} <= {"engines/choice.py"}
