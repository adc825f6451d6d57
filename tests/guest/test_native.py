"""Race-free programs print what the same source prints when it is built natively against glibc."""

import platform
import subprocess
import sys

import pytest
from ringprint.build import toolchain
from support import DEADLINE_S, ROOT, record, replay

PROGRAMS = sorted((ROOT / "tests" / "programs" / "native").glob("*.c"))

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine(), platform.libc_ver()[0]) != ("linux", "x86_64", "glibc"),
    reason="the native twin needs x86_64 Linux with glibc",
)


def native_output(source, folder):
    """The same clang compiles it, against the host's headers, and the host's compiler links it."""
    own_headers = f"-isystem{toolchain.zig_directory() / 'lib' / 'include'}"
    flags = ["--target=x86_64-linux-gnu", own_headers, "-O1", "-fno-pie", "-w"]
    toolchain.clang([*flags, "-c", str(source), "-o", "native.o"], cwd=folder)
    link = ["cc", "-no-pie", "-pthread", "native.o", "-o", "native", "-lm", "-latomic"]
    subprocess.run(link, cwd=folder, timeout=DEADLINE_S, check=True)
    return subprocess.check_output([folder / "native"], text=True, timeout=DEADLINE_S)


@pytest.mark.parametrize("source", PROGRAMS, ids=lambda path: path.stem)
def test_prints_what_it_prints_natively(tmp_path, source):
    native = native_output(source, tmp_path)
    assert native
    for level in ("-O0", "-O2"):
        recorded = record(source, tmp_path / level, "--cflags", level)
        assert (recorded["outcome"]["kind"], recorded["outcome"]["status"]) == ("exit", 0)
        assert recorded["output"] == native
        assert replay(recorded)["verdict"] == "match"
