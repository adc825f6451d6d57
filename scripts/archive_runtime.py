"""Makes the archive of a released run-time from the release's commit, the same each time.

    .venv/bin/python scripts/archive_runtime.py COMMIT images/runtimes/NUMBER.zip

It holds the kernel as that commit builds it, and those of its files that programs are built from.
"""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
PATTERNS = (
    *("guest/libc/**/*", "guest/runtime/**/*", "guest/kernel/uapi.h"),
    *("images/libc.toml", "images/program.ld"),
)


def files_of(commit: str, folder: Path) -> dict[str, bytes]:
    tar = subprocess.check_output(["git", "archive", commit], cwd=REPOSITORY)
    subprocess.run(["tar", "-x"], input=tar, cwd=folder, check=True)
    subprocess.run(
        [sys.executable, "-m", "ringprint", "build", "paper", "-o", "built"],
        env={**os.environ, "PYTHONPATH": str(folder / "harness")},
        cwd=folder,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    paths = (path for pattern in PATTERNS for path in folder.glob(pattern) if path.is_file())
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    return {**files, "kernel.elf": (folder / "built" / "kernel.elf").read_bytes()}


def main(commit: str, output: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = files_of(commit, Path(folder))
    with zipfile.ZipFile(output, "w") as archive:
        archive.comment = commit.encode()
        for name in sorted(files):  # a ZipInfo of our own has a fixed date
            archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    main(*sys.argv[1:])
