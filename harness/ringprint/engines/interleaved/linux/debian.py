"""Debian's kernel, fetched once with the system's own apt.

That needs no root: apt reads the system's sources and keys, but keeps its lists in a temporary
folder, and installs nothing.
"""

import contextlib
import fcntl
import os
import platform
import re
import shutil
import subprocess
import tarfile
from collections.abc import Iterator
from pathlib import Path

from ringprint.base.errors import NoAnswer
from ringprint.base.progress import Progress, silent
from ringprint.base.scratch import scratch_folder
from ringprint.build.cache import KERNEL_KEY, cache_directory, cached, stored

KERNEL_PACKAGE = "linux-image-cloud-amd64"
HOW_TO_GET_ONE = (
    f"Take boot/vmlinuz-* from Debian's package {KERNEL_PACKAGE}, or any other x86-64 Linux with "
    "initramfs, tmpfs and a serial console built in, and name it in the scenario as command.kernel."
)
_TOOLS = ("apt-get", "apt-cache", "dpkg-deb")
# Without the system's hooks, which would update its own state, or its installed packages.
_APT_SETTINGS = """
#clear APT::Update;
#clear APT::Architectures;
APT::Architecture "amd64";
APT::Sandbox::User "root";
Acquire::Languages "none";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::State::status "/dev/null";
"""
_QUICK_TIMEOUT_S = 120
_BAR_WIDTH = 20


def debian_kernel(progress: Progress = silent) -> bytes:
    """The kernel's image, which stays in the cache once it has been fetched."""
    if kernel := stored(KERNEL_KEY):
        return kernel
    # Two processes could be given different versions, so the second takes what the first stored.
    with _only_fetcher(progress):
        return cached(KERNEL_KEY, lambda: _fetch_kernel(progress))


def has_debian_kernel() -> bool:
    return stored(KERNEL_KEY) is not None


def obstacle_to_fetching() -> str | None:
    """Why the kernel probably cannot be fetched here, as far as that shows without the network."""
    if missing := _missing_tool():
        return missing
    with scratch_folder() as folder:
        listing = ("indextargets", "--no-release-info", "--format", "$(URI)")
        sources = _Apt(folder).ask("apt-get", *listing)
    if not sources.strip():
        return "apt has no package sources"
    with contextlib.suppress(OSError):
        if platform.freedesktop_os_release()["ID"] == "debian":
            return None
    return None if "debian" in sources else "apt's package sources do not seem to be Debian's"


def fetch_file(package: str, pattern: str, progress: Progress = silent) -> bytes:
    """The file of one of Debian's packages whose path matches a regular expression."""
    with _updated_apt(progress) as apt:
        return apt.file_of(package, pattern)


def _missing_tool() -> str | None:
    return next((f"this system has no {tool}" for tool in _TOOLS if not shutil.which(tool)), None)


def _fetch_kernel(progress: Progress) -> bytes:
    try:
        with _updated_apt(progress) as apt:
            depends = apt.ask("apt-cache", "depends", KERNEL_PACKAGE)
            if not (found := re.search(r"Depends: (linux-image-\S+)", depends)):
                raise NoAnswer(f"apt knows no package {KERNEL_PACKAGE}. {apt.complaint}".strip())
            return apt.file_of(found[1], r"/vmlinuz[^/]*$")
    except NoAnswer as error:
        raise NoAnswer(f"Cannot fetch Debian's kernel: {error} {HOW_TO_GET_ONE}") from None


@contextlib.contextmanager
def _only_fetcher(progress: Progress) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # a cache that stores nothing needs no lock
            cache_directory().mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((cache_directory() / "kernel.lock").open("w"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                progress("Waiting for another process to fetch Debian's kernel")
                fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def _updated_apt(progress: Progress) -> Iterator["_Apt"]:
    if missing := _missing_tool():
        raise NoAnswer(f"{missing}.")
    with scratch_folder() as folder:
        apt = _Apt(folder, progress)
        # One unreachable source fails the update, though the package may be in another.
        apt.transfer("Reading Debian's lists of packages", "update")
        yield apt


class _Apt:
    def __init__(self, folder: Path, progress: Progress = silent) -> None:
        self._folder, self._progress = folder, progress
        self.complaint = ""  # of the last transfer
        (folder / "lists" / "partial").mkdir(parents=True)
        (folder / "apt.conf").write_text(_APT_SETTINGS)
        self._options = ["-q", "-c", str(folder / "apt.conf")]
        self._options += ["-o", f"Dir::State::lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
        self._environment = {**os.environ, "LC_ALL": "C"}

    def ask(self, tool: str, *arguments: str) -> str:
        try:
            return subprocess.run(
                [tool, *self._options, *arguments],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_QUICK_TIMEOUT_S,
                check=False,
            ).stdout
        except subprocess.TimeoutExpired:
            raise NoAnswer(f"{tool} did not answer within {_QUICK_TIMEOUT_S} s.") from None

    def transfer(self, activity: str, *arguments: str) -> bool:
        """Returns whether all went well. apt gives up by itself on a connection that stalls."""
        self._show(activity, shown := 0)
        complaints = []
        with subprocess.Popen(
            ["apt-get", *self._options, "-o", "APT::Status-Fd=1", *arguments],
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as apt:
            try:
                for line in apt.stdout or ():
                    status = re.match(r"dlstatus:\d+:(\d+)", line)
                    if status and int(status[1]) > shown:
                        self._show(activity, shown := int(status[1]))
                    elif line.startswith(("E: ", "W: ")):
                        complaints.append(line.strip())
            except BaseException:
                apt.kill()
                raise
        self.complaint = f"apt said: {complaints[0].rstrip('.')}." if complaints else ""
        return apt.returncode == 0

    def file_of(self, package: str, pattern: str) -> bytes:
        is_fetched = self.transfer(f"Fetching {package}", "download", package)
        deb = next(self._folder.glob(f"{package}_*.deb"), None)
        if not is_fetched or not deb:  # apt checks it against the signed lists
            raise NoAnswer(f"{package} could not be downloaded. {self.complaint}".strip())
        self._progress(f"Unpacking {package}")
        with (
            subprocess.Popen(
                ["dpkg-deb", "--fsys-tarfile", deb],
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            ) as dpkg,
            contextlib.suppress(tarfile.TarError),
            tarfile.open(fileobj=dpkg.stdout, mode="r|") as tar,
        ):
            for member in tar:
                is_wanted = member.isfile() and re.search(pattern, member.name)
                if is_wanted and (file := tar.extractfile(member)):
                    return file.read()
        raise NoAnswer(f"{package} does not hold the expected file.")

    def _show(self, activity: str, percent: int) -> None:
        bar = "#" * (percent * _BAR_WIDTH // 100)
        self._progress(f"{activity} [{bar:.<{_BAR_WIDTH}}] {percent}%")
