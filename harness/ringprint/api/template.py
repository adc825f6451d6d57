"""A first scenario, as `ringprint new` writes it."""

import os
from pathlib import Path
from string import Template

import tomli_w

from ringprint.base.errors import BadInput
from ringprint.base.files import write_file
from ringprint.recording.destinations import make_output_folder

_TEMPLATES = Path(__file__).resolve().parents[1] / "templates"


def write_template(name: Path) -> list[Path]:
    """Writes NAME.toml and NAME.c, and returns the files that it wrote, the scenario first.

    If NAME.c is there already, the scenario is for that program, and expects only that it exits.
    """
    if name.name in ("", ".."):
        raise BadInput(f"{name} is a folder. Add a name, as in {name / 'counter'}.")
    stem = name.stem if name.suffix in (".toml", ".c") else name.name
    scenario, program = name.with_name(f"{stem}.toml"), name.with_name(f"{stem}.c")
    if os.path.lexists(scenario):
        raise BadInput(f"{scenario} already exists. Choose another name.")
    make_output_folder(name.parent)
    sources = "sources = [" + tomli_w.dumps({"s": program.name})[len("s = ") : -1] + "]"
    text = Template((_TEMPLATES / "scenario.toml.in").read_text()).substitute(sources=sources)
    if os.path.lexists(program):
        text = text.partition("\n[[case]]")[0].replace('args = ["100"]', "args = []     ")
        text = text.replace(
            'output = "total 400\\n"  # also: outcome,', 'outcome = "exit"        # also: output,'
        )
        write_file(scenario, text.encode())
        return [scenario]
    write_file(program, (_TEMPLATES / "program.c").read_bytes())
    try:
        write_file(scenario, text.encode())
    except BaseException:
        program.unlink()  # or the next attempt would take it for the user's own
        raise
    return [scenario, program]
