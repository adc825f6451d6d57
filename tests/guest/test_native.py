"""Race-free programs print what the same source prints when it is built natively against glibc."""

import platform
import subprocess
import sys

import pytest
from support import DEADLINE_S, ROOT, record, replay

PROGRAMS = sorted((ROOT / "tests" / "programs" / "native").glob("*.c"))

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine(), platform.libc_ver()[0]) != ("linux", "x86_64", "glibc"),
    reason="the native twin needs x86_64 Linux with glibc",
)


@pytest.mark.parametrize("source", PROGRAMS, ids=lambda path: path.stem)
def test_prints_what_it_prints_natively(tmp_path, source):
    compiler = [sys.executable, "-m", "ziglang", "cc", "-target", "x86_64-linux-gnu.2.28", "-O1"]
    subprocess.run([*compiler, source, "-o", tmp_path / "native"], check=True)
    native = subprocess.run(
        [tmp_path / "native"], capture_output=True, text=True, timeout=DEADLINE_S, check=True
    )
    assert native.stdout
    for level in ("-O0", "-O2"):
        recorded = record(source, tmp_path / level, "--cflags", level)
        assert (recorded["outcome"]["kind"], recorded["outcome"]["status"]) == ("exit", 0)
        assert recorded["output"] == native.stdout
        assert replay(recorded)["verdict"] == "match"
