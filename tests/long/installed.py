"""Installs ringprint as a user would, far from the checkout. `make test-install` runs it.

It needs the network, for pip and for Debian's kernel. The git URL gives the last commit, and the
wheel the files as they are.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest
from subjects import CXX_COUNTER
from support import ROOT, write

DEADLINE_S = 1800  # an empty cache has the C++ library to build and Linux to boot
SCRIPT = """
    #!/bin/sh
    echo piped | { read -r word; echo "$word through Linux"; }
"""


class User:
    """Has a new virtual environment, an empty cache, and no path into the checkout."""

    def __init__(self, folder):
        self.folder, self.venv, self.temporary = folder, folder / "venv", folder / "tmp"
        self.temporary.mkdir()
        path = [each for each in os.get_exec_path() if not os.path.lexists(f"{each}/ringprint")]
        self.env = {name: text for name, text in os.environ.items() if "PYTHON" not in name} | {
            "PATH": os.pathsep.join([str(self.venv / "bin"), *path]),
            "RINGPRINT_CACHE": str(folder / "cache"),
            "ZIG_GLOBAL_CACHE_DIR": str(folder / "zig"),
            "TMPDIR": str(self.temporary),
        }
        self.types(sys.executable, "-m", "venv", self.venv)

    def types(self, *command):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=DEADLINE_S,
            check=False,
        )
        assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"[-4000:]
        return done.stdout

    def asks(self, *arguments):
        return json.loads(self.types("ringprint", *arguments, "--json"))

    def round_trip(self, subject):
        """The output of a recording that its replay matches."""
        recorded = self.asks("record", subject, "-o", f"{subject}.rec")
        replayed = self.asks("replay", f"{subject}.rec")
        assert (replayed["verdict"], replayed["fingerprint"]) == ("match", recorded["fingerprint"])
        assert not list(self.temporary.iterdir())
        return recorded["output"]


@pytest.fixture(scope="module", params=["wheel", "git"])
def user(request, tmp_path_factory):
    user = User(tmp_path_factory.mktemp(request.param))
    source = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        user.types("pip", "wheel", "--no-deps", ROOT)
        (source,) = user.folder.glob("ringprint-*.whl")
    user.types("pip", "install", source)
    place = user.types("python", "-c", "import ringprint; print(ringprint.__file__)")
    assert place.startswith(str(user.venv))
    return user


def test_the_experiment(user):
    (scenario,) = user.asks("run", "paper", "-o", "paper")["scenarios"]
    assert [case["passed"] for case in scenario["cases"]] == [True] * 4


def test_a_cxx_program(user):
    shutil.copy(CXX_COUNTER, user.folder)
    assert user.round_trip("counter.cpp") == "counted 200\n"
    user.types("ringprint-c++", "counter.cpp", "-o", "counter")
    assert user.round_trip("./counter") == "counted 200\n"


def test_a_linux_command(user):
    write(user.folder / "pipe.sh", SCRIPT).chmod(0o755)
    assert user.round_trip("./pipe.sh") == "piped through Linux\n"
