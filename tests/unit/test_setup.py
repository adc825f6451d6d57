"""What the set-up script would run, on a machine made of stand-ins that only take notes."""

import shutil
import subprocess

import pytest
from support import ROOT, write
from support.browsers import chromium_path

# Passes for a recent Python whose venv has itself as python and pip.
PYTHON = """
    if [ "$1 $2" = "-m venv" ]; then
        mkdir -p .venv/bin && cp "$0" .venv/bin/python && cp "$0" .venv/bin/pip
    fi
    [ "$1" != tests/support/browsers.py ]
"""


@pytest.fixture
def setup(tmp_path):
    tools, checkout = tmp_path / "bin", tmp_path / "a checkout"
    tools.mkdir()
    (checkout / "scripts").mkdir(parents=True)
    for name in ("scripts/setup.sh", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, checkout / name)
    for name in ("cksum", "cp", "dirname", "env", "mkdir"):
        (tools / name).symlink_to(shutil.which(name))

    def setup(*present, user=0, options=(), system="debian", **scripts):
        cat = shutil.which("cat")
        scripts["cat"] = f'[ "$1" = /etc/os-release ] && echo ID={system} || {cat} "$@"'
        scripts = {"python3": PYTHON, "id": f"echo {user}", **dict.fromkeys(present, ""), **scripts}
        for name, script in scripts.items():
            write(tools / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
        command = ["/bin/sh", checkout / "scripts" / "setup.sh", *options]
        return subprocess.run(command, env={"PATH": str(tools)}, capture_output=True, text=True)

    return setup


def commands(finished):
    return [line[2:] for line in finished.stderr.splitlines() if line.startswith("+ ")]


@pytest.mark.parametrize("user", [0, 1000])
@pytest.mark.parametrize("manager", ["apt-get", "dnf", "pacman", "brew"])
def test_qemu_is_installed_with_sudo_only_when_needed(setup, manager, user):
    finished = setup(manager, "sudo", user=user)
    assert finished.returncode == 0
    last = commands(finished)[-1].split()
    assert manager in last
    assert last[-1].startswith("qemu")
    assert (last[0] == "sudo") == (user != 0 and manager != "brew")


def test_nothing_is_done_twice(setup):
    venv, pip = commands(setup("qemu-system-x86_64", "apt-get"))
    assert "-m venv" in venv
    assert "-c constraints.txt" in pip
    assert commands(setup()) == []
    for_tests = [line.split()[-1] for line in commands(setup(options=["--tests"]))]
    wanted = [".[dev]", "gcc", "gdb", "graphviz", "chromium"]
    assert [word for word in for_tests if word != "-q"] == wanted


@pytest.mark.parametrize(("manager", "system"), [("apt-get", "ubuntu"), ("brew", "")])
def test_chromium_comes_from_playwright_where_no_package_has_it(setup, manager, system):
    present = "qemu-system-x86_64", "cc", "gdb", "dot", manager
    run = commands(setup(*present, options=["--tests"], system=system))
    assert run[-1].endswith("playwright install --no-shell chromium")
    assert not [line for line in run if manager in line.split()]


def test_a_stub_for_a_snap_is_no_browser(tmp_path, monkeypatch):
    write(tmp_path / "chromium-browser", "#!/bin/sh\necho requires the snap; exit 1").chmod(0o755)
    real = write(tmp_path / "google-chrome", "#!/bin/sh\necho Google Chrome 140")
    real.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert chromium_path() == str(real)


@pytest.mark.parametrize(
    ("machine", "words"),
    [
        (
            {"python3": 'test "$1" = --version && echo Python 3.9.2'},
            "3.11 or later, and python3 is Python 3.9.2",
        ),
        ({}, "none of apt-get, dnf, pacman and brew"),
        ({"dnf": "", "user": 1000}, "As root, run this, then try again: dnf install"),
        ({"dnf": "exit 1"}, "could not install QEMU"),
    ],
)
def test_a_failure_says_what_to_do(setup, machine, words):
    finished = setup(**machine)
    assert finished.returncode == 3
    assert words in finished.stderr
