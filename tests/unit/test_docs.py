"""The manual is true: its commands run, its links lead somewhere, and it lists every key."""

import re
import shutil

import pytest
from ringprint.cli.app import COMMANDS
from ringprint.scenario import bundled_names, model
from ringprint.scenario.perturbation import KEYS
from support import ROOT, cli, write
from support.manual import blocks, follow, shows

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def page(name):
    return (ROOT / name).read_text()


GUIDES = ["flaky-test", "lock-free", "experiment", "audit"]  # `make test-linux` follows image-ci
EXAMPLES = [f"reference/{name}" for name in ("commands", "python", "linux", "programs", "evidence")]


@pytest.mark.parametrize("name", ["../README", *GUIDES, *EXAMPLES])
def test_a_reader_can_follow(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert follow(f"docs/{name}.md")


def test_a_reader_can_follow_the_pages_on_finding_bugs(tmp_path, monkeypatch):
    """In one folder, since the later pages use the first one's program."""
    monkeypatch.chdir(tmp_path)
    for name in ("explore", "checks", "reports", "debugging"):
        assert follow(f"docs/reference/{name}.md")


@pytest.mark.parametrize(
    ("printed", "fits"),
    [
        ("12 runs\nmore\na.c:7  reads x = 1", True),
        ("3 runs\na.c:8 reads x = 1", False),
        ("3 runs\na.c:7 reads x = 2", False),
        ("3 runs\na.c:7 reads x = 1\nmore", False),
    ],
)
def test_only_counts_may_differ_from_what_a_page_shows(printed, fits):
    assert bool(shows("3 runs\n…\na.c:7 reads x = 1", printed)) == fits


def test_the_example_scenario_passes(tmp_path):
    shutil.copy(ROOT / "scenarios" / "bank.c", tmp_path)
    _, _, text = blocks(page("docs/reference/scenarios.md"))[0]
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
        page("docs/reference/scenarios.md"),
        page("docs/reference/commands.md"),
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
    assert not [
        path.name for path in PAGES[1:] if f"({path.relative_to(ROOT)})" not in page("README.md")
    ]
