"""The shape of the tests themselves. Reads their source and runs nothing."""

import ast

from support import ROOT

TESTS = ROOT / "tests"
LONGEST_C_LINES = 12
NODES = [
    (path.relative_to(TESTS), node)
    for path in TESTS.rglob("*.py")
    for node in ast.walk(ast.parse(path.read_bytes()))
]


def imported_by(node):
    """Each part of each dotted name, since `from guest import test_x` imports a module too."""
    if not isinstance(node, ast.Import | ast.ImportFrom):
        return []
    names = [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
    return ".".join(names).split(".")


def is_long_c(node):
    match node:
        case ast.Constant(value=str(text)):
            pass
        case ast.JoinedStr():
            text = "".join(part.value for part in node.values if isinstance(part, ast.Constant))
        case _:
            return False
    lines = text.strip().splitlines()
    return len(lines) > LONGEST_C_LINES and sum(line.endswith(";") for line in lines) > 2


def test_nothing_imports_from_a_test_module():
    """What tests share belongs in tests/support."""
    modules = {path.stem for path in TESTS.rglob("test_*.py")} | {"conftest"}
    found = [f"{path}:{node.lineno}" for path, node in NODES if modules & {*imported_by(node)}]
    assert not found


def test_no_long_c_program_is_kept_in_a_string():
    """It belongs in tests/programs."""
    assert not [f"{path}:{node.lineno}" for path, node in NODES if is_long_c(node)]
