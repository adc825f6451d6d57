"""Debian's source packages, fetched by apt from the system's own mirror, with no need for root."""

import re
import shutil
import subprocess
from pathlib import Path

_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"


def unpacked(package, folder):
    """Upstream's files in folder/package, as they were released: without Debian's patches."""
    downloads, tree = folder / "downloads" / package, folder / package
    if not any(downloads.glob("*.dsc")):
        _fetch(package, downloads, folder / "apt")
    shutil.rmtree(tree, ignore_errors=True)
    (description,) = downloads.glob("*.dsc")
    _output("dpkg-source", "--no-check", "--skip-debianization", "-x", description, tree)
    return tree


def version_of(package, folder):
    (description,) = (folder / "downloads" / package).glob("*.dsc")
    return re.search(r"_(\d+(\.\d+)*)", description.name)[1]


def _fetch(package, downloads, state):
    """The oldest version that the mirror has, of this release's and the stable one's."""
    options = [
        f"-oDir::{key}={state / name}"
        for key, name in [("Etc::sourcelist", "list"), ("State::lists", "lists"), ("Cache", "")]
    ]
    options += ["-oDir::Etc::sourceparts=-", "-oAPT::Sandbox::User=root", "-q"]
    if not (state / "updated").exists():
        (state / "lists" / "partial").mkdir(parents=True, exist_ok=True)
        (state / "list").write_text("".join(_source_lines()))
        subprocess.run(["apt-get", *options, "update"], capture_output=True, check=False)
    listed = _output("apt-cache", *options, "showsrc", "--only-source", package)
    (state / "updated").touch()
    for version in sorted(set(re.findall(r"^Version: (.*)", listed, re.MULTILINE))):
        shutil.rmtree(downloads, ignore_errors=True)
        downloads.mkdir(parents=True)
        command = ["apt-get", *options, "source", "--download-only", f"{package}={version}"]
        if not subprocess.run(command, cwd=downloads, capture_output=True, check=False).returncode:
            return
    shutil.rmtree(downloads, ignore_errors=True)
    raise SystemExit(f"apt could not fetch the source of {package}.")


def _source_lines():
    form = ("--no-release-info", "--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)")
    for line in sorted(set(_output("apt-get", "indextargets", *form).splitlines())):
        mirror, release, component = line.split()
        if Path(mirror).name == "debian" and component == "main" and "-" not in release:
            for suite in (release, "stable"):
                yield f"deb-src [signed-by={_KEYS}] {mirror} {suite} main\n"
            return
    raise SystemExit("This needs a system whose apt has a mirror of Debian.")


def _output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
