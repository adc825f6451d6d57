"""The manual is true: its commands run, its links lead somewhere, and it lists every key."""

import re
import runpy
import shlex
import shutil

import pytest
from ringprint.cli.app import COMMANDS
from ringprint.scenario import bundled_names, model
from ringprint.scenario.perturbation import KEYS
from support import ROOT, cli, write

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / name).read_text()


def blocks(text):
    """Each fenced block's language, the file name that may follow it, and its text."""
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "name",
    [
        "README.md",
        "docs/your-program.md",
        "docs/python.md",
        "docs/linux.md",
        "docs/cxx.md",
        "docs/sweeps.md",
    ],
)
def test_a_reader_can_follow(name, tmp_path, monkeypatch):
    """A command has to exit with 0, unless its comment says "exits with N"."""
    monkeypatch.chdir(tmp_path)
    steps = 0
    for language, file, text in blocks(page(name)):
        if file:
            write(tmp_path / file, text).chmod(0o755)
        elif language == "python":
            runpy.run_path(write(tmp_path / "example.py", text))
            steps += 1
        for line in text.splitlines() if language == "sh" else []:
            program, *arguments = shlex.split(line, comments=True)
            status = re.search(r"# exits with (\d+)", line)
            finished = cli(*arguments)
            assert (program, finished.status) == ("ringprint", int(status[1]) if status else 0), (
                line + finished.stdout + finished.stderr
            )
            steps += 1
    assert steps


def test_the_example_scenario_passes(tmp_path):
    shutil.copy(ROOT / "scenarios" / "bank.c", tmp_path)
    _, _, text = blocks(page("docs/scenarios.md"))[0]
    assert cli("run", write(tmp_path / "bank.toml", text)).status == 0


def test_every_key_name_and_command_is_listed():
    tables = (
        model.Program,
        model.Command,
        model.Image,
        model.Machine,
        model.Record,
        model.Expect,
        model.Explore,
        model.Case,
        model.Plot,
    )
    keys = [field.alias or key for table in tables for key, field in table.model_fields.items()]
    perturbations = [word for kind, own in KEYS.items() for word in (kind, *own)]
    scenarios, commands = (
        page("docs/scenarios.md") + page("docs/sweeps.md"),
        page("docs/commands.md"),
    )
    assert not [
        word for word in (*keys, *perturbations, *bundled_names()) if f"`{word}`" not in scenarios
    ]
    assert not [name for name in COMMANDS if f"`{name}" not in commands]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", path.read_text()):
        target = path.parent / file if file else path
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


def test_the_readme_lists_every_page():
    assert not [path.name for path in PAGES[1:] if f"(docs/{path.name})" not in page("README.md")]
