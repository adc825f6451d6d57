"""Fetching the kernel with the real apt, from a repository in a local folder."""

import hashlib
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from ringprint.base.errors import NoAnswer
from ringprint.engines.interleaved.linux import debian
from support import write

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="this system has no apt")


def publish(repository, version):
    """A kernel of this version, and the package that always depends on the latest."""
    index = ""
    packages = {debian.KERNEL_PACKAGE: f"Depends: linux-image-{version}\n"}
    for name, depends in {**packages, f"linux-image-{version}": ""}.items():
        control = f"Package: {name}\nVersion: {version}\nArchitecture: amd64\n{depends}"
        control += "Maintainer: none\nDescription: none\n"
        write(repository / name / "DEBIAN/control", control).parent.chmod(0o755)
        write(repository / name / f"boot/vmlinuz-{version}", f"kernel {version}")
        subprocess.run(["dpkg-deb", "-b", repository / name], check=True, capture_output=True)
        data = (repository / f"{name}.deb").read_bytes()
        index += f"{control}Filename: {name}.deb\nSize: {len(data)}\n"
        index += f"SHA256: {hashlib.sha256(data).hexdigest()}\n\n"
    write(repository / "Packages", index)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    repository = tmp_path / "debian"
    publish(repository, 1)
    write(tmp_path / "etc/sources.list", f"deb [trusted=yes] copy:{repository} ./\n")
    hook = f'APT::Update::Post-Invoke {{ "touch {tmp_path}/hook"; }};'
    monkeypatch.setenv(
        "APT_CONFIG", str(write(tmp_path / "conf", f'Dir::Etc "{tmp_path}/etc"; {hook}'))
    )
    monkeypatch.setenv("RINGPRINT_CACHE", str(tmp_path / "cache"))
    return repository


def test_the_kernel_is_fetched_once_and_kept_for_good(repository, tmp_path, scratch):
    assert (debian.has_debian_kernel(), debian.obstacle_to_fetching()) == (False, None)
    lines = []
    with ThreadPoolExecutor() as pool:
        assert set(pool.map(debian.debian_kernel, [lines.append] * 3)) == {b"kernel 1"}
    assert lines.count("Fetching linux-image-1 [....................] 0%") == 1
    publish(repository, 2)
    assert (debian.has_debian_kernel(), debian.debian_kernel()) == (True, b"kernel 1")
    assert not (tmp_path / "hook").exists()
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("file", "words"),
    [("Packages", "apt knows no package"), ("linux-image-1.deb", "could not be downloaded")],
)
def test_a_failure_says_how_to_get_a_kernel_and_stores_nothing(repository, file, words):
    (repository / file).write_text("")
    with pytest.raises(NoAnswer, match=f"{words}.*command.kernel"):
        debian.debian_kernel()
    assert not debian.has_debian_kernel()


def test_a_system_without_apt_is_told_so(repository, monkeypatch):
    monkeypatch.setenv("PATH", str(repository))
    assert debian.obstacle_to_fetching() == "this system has no apt-get"
    with pytest.raises(NoAnswer, match=r"no apt-get.*command\.kernel"):
        debian.debian_kernel()
