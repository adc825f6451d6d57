"""Finds scenarios by path or by bundled name, and loads them."""

import glob
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ringprint.base.errors import BadInput
from ringprint.base.files import PathLike
from ringprint.base.resources import SCENARIOS
from ringprint.driver.script import is_linked
from ringprint.recording.context import IMAGE_PARTS
from ringprint.recording.reader import looks_like_recording
from ringprint.scenario.grid import Grid
from ringprint.scenario.model import Image, Scenario, Tables, matching
from ringprint.scenario.problems import suggestion, validated
from ringprint.scenario.text import read_toml

# Only C and C++ build. The others are here so that the builder can say so.
_SOURCE_SUFFIXES = (".c", ".i", ".cc", ".cpp", ".cxx", ".c++", ".ii", ".h", ".hpp", ".s", ".rs")
_PATH_KEYS = {
    "program": ("sources", "executable", "include_dirs", "stdin", "files"),
    "image": ("sources", "include_dirs", "linker_script", *IMAGE_PARTS),
    "command": ("stdin", "kernel"),  # the others may be looked for along PATH
}


def bundled_names() -> list[str]:
    return sorted(path.stem for path in SCENARIOS.glob("*.toml"))


def load_scenario(scenario: str | os.PathLike[str]) -> Scenario:
    """Loads a TOML file, a bare C file, an executable or a bundled scenario. Raises BadInput."""
    path = _locate(Path(scenario))
    workplace = None
    if is_linked(path):
        data: dict[str, Any] = {"program": {"executable": path.name}}
    elif path.suffix.lower() in _SOURCE_SUFFIXES:
        data = {"program": {"sources": [path.name]}}
    elif _is_executable(path):
        # As in a shell, it starts in the folder that it was named from.
        data, workplace = {"command": {"argv": [os.path.join(".", path)]}}, Path.cwd()  # noqa: PTH118
    else:
        data = _read_scenario(path)
    tables = validated(Tables, data, str(path))
    tables.check_subject(str(path))
    if not (tables.image and tables.image.is_unmade(path.parent)):  # said only when it is run
        _check_paths(tables, path)
    name = tables.name or os.fsencode(
        path.name if workplace or is_linked(path) else path.stem
    ).decode(errors="replace")
    loaded = Scenario.model_construct(
        **{**dict(tables), "name": name, "path": path, "workplace": workplace}
    )
    # A wrong sweep is refused now, before other scenarios have run. Options may yet change it.
    for variant in Grid(loaded).subjects() if loaded.sweep else ():
        _check_paths(variant, path)
    return loaded


def find_scenarios(scenario: str | os.PathLike[str]) -> list[Path]:
    """The file that `scenario` names or, for a folder, every scenario file below it."""
    path = Path(scenario)
    if not os.path.isdir(path):  # noqa: PTH112 (takes a name that is too long)
        return [_locate(path)]
    found = sorted(_below(path))
    if not found and str(scenario) not in bundled_names():
        raise BadInput(
            f"The folder {path} holds no scenario. Name a program, or add a .toml file to it."
        )
    return found or [_locate(path)]


def looks_like_scenario(path: Path) -> bool:
    """Tells scenarios from other TOML. One that cannot be read counts, so that it is reported."""
    if path.suffix.lower() != ".toml" or not path.is_file():
        return False
    try:
        data = read_toml(path)
    except BadInput:
        return True
    tables = {
        name.lower(): {key.lower(): each for key, each in table.items()}
        for name, table in data.items()
        if isinstance(table, dict)
    }
    if tables.get("image", {}).keys() & {"kernel", "disk"}:
        with suppress(BadInput):
            return not validated(Image, tables["image"], "").is_unmade(path.parent)
        return True
    keys = {key.lower() for key in data}
    return (
        "argv" in tables.get("command", {})
        or bool(keys & {"program", "machine", "record", "expect", "case", "sources"})
        or ("project" not in keys and any("sources" in table for table in tables.values()))
    )


def _read_scenario(path: Path) -> dict[str, Any]:
    try:
        return read_toml(path)
    except BadInput as error:
        if path.suffix.lower() == ".toml" or not os.access(path, os.R_OK):
            raise
        raise BadInput(
            f"{error}\nIt was read as a scenario, since it is no C file and no executable. "
            "If it is a script, begin it with a line such as #!/usr/bin/env python3. "
            "If it is a kernel or a disk, name it in a scenario's [image] (docs/image-ci.md)."
        ) from None


def _is_executable(path: Path) -> bool:
    """An ELF file or a script. To TOML, a first line that begins with #! is only a comment."""
    if path.suffix.lower() == ".toml" or not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        start = file.read(4)
        with suppress(BadInput):
            if start.startswith(b"#!") and read_toml(path).keys() & _PATH_KEYS.keys():
                return False
        return start.startswith((b"\x7fELF", b"#!"))
    return False


def _below(folder: Path) -> list[Path]:
    """Passes over hidden folders and recordings."""
    found: list[Path] = []
    for parent, folders, files in os.walk(folder):
        if looks_like_recording(Path(parent)):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = (Path(parent, name) for name in files if not name.startswith("."))
        found += filter(looks_like_scenario, paths)
    return found


def _locate(path: Path) -> Path:
    if os.path.exists(path) and not path.is_dir():  # noqa: PTH110 (takes a name that is too long)
        return path
    name = str(path).lower()
    if name in bundled_names():
        return SCENARIOS / f"{name}.toml"
    if os.path.isdir(path):  # noqa: PTH112
        raise BadInput(f"{path} is a folder. Name one scenario in it.")
    near = suggestion(name, bundled_names()) if not path.suffix else None
    near = _similar_file(path) or near
    advice = (
        f"Did you mean {near}?" if near else f"The bundled ones are {', '.join(bundled_names())}."
    )
    if program := shutil.which(path):
        advice += f" To run the program of that name, write {program}."
    raise BadInput(f"There is no file or bundled scenario named {path}. {advice}")


def _similar_file(path: Path) -> str | None:
    try:
        names = {each.name.lower(): each for each in path.parent.iterdir()}
    except (OSError, ValueError):
        return None
    near = suggestion(path.name, names)
    return str(names[near]) if near else None


def _check_paths(tables: Tables, path: Path) -> None:
    table = tables.subject
    listed = tables.program.sources if tables.program else ()
    for name in (*listed, *(tables.command.argv[:1] if tables.command else ())):
        if is_linked(path.parent / name):
            raise BadInput(
                f"{path}: {name} was linked by ringprint-cc. Name it as executable under [program]."
            )
    for key in _PATH_KEYS[table]:
        names = getattr(getattr(tables, table), key) or ()
        for name in [names] if isinstance(names, str) else names:
            if (table, key) == ("program", "sources") and glob.has_magic(name):
                if not matching(path.parent, name):
                    raise BadInput(
                        f"{path}: program.sources has {name!r}, which matches no file. "
                        "Paths are relative to the scenario."
                    )
            elif not os.path.exists(target := path.parent / name):  # noqa: PTH110
                if key == "stdin" and "\n" in name:
                    raise BadInput(
                        f"{path}: {table}.stdin takes a path, not the text. Put the text in a file."
                    )
                near = _similar_file(target)
                raise BadInput(
                    f"{path}: {table}.{key} names {name!r}, but there is no {target}. "
                    + (f"Did you mean {near}?" if near else "Paths are relative to the scenario.")
                )


def resolve(scenario: Scenario | PathLike, options: Mapping[str, object]) -> Scenario:
    """The scenario, loaded if need be, with some of its keys replaced."""
    loaded = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
    return loaded.with_options(**options)
