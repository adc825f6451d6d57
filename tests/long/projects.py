"""Builds real projects, unchanged, with their own build systems, and runs every command on them.

    python tests/long/projects.py [--again] [NAME...]

Their sources are Debian's, and lie in build/projects/. --again keeps what an earlier run built.
"""

import argparse
import gzip
import json
import os
import random
import resource
import shutil
from dataclasses import dataclass
from pathlib import Path

import zstandard
from debian_sources import unpacked, version_of
from ringprint.recording import open_recording
from support import PROGRAMS, ROOT
from support.compiler import PROJECT, start

FOLDER = Path(os.environ.get("RINGPRINT_PROJECTS", ROOT / "build" / "projects"))
COMPILERS = {"CC": "ringprint-cc", "CXX": "ringprint-c++"}
WRITING = {"RINGPRINT_OPTIONS": "--write ."}
JOBS = f"-j{os.cpu_count()}"
ANSWERS = ["pipe=1", "kqueue=", "fork=", "epoll=", "zlib=", "long=8", "avx=", "shadow=1", "runs=1"]
HOUR_S = 3600
is_again = False
originals = {}


@dataclass
class Workload:
    title: str
    folder: Path
    command: list  # a scenario and its options
    is_right: object  # takes what it printed
    schedules: int


def source(package):
    tree = FOLDER / package
    if not (is_again and tree.exists()):
        unpacked(package, FOLDER)
        originals[package] = {path: path.read_bytes() for path in tree.rglob("*") if path.is_file()}
    return tree


def do(folder, *command, env=None, status=0):
    settings = COMPILERS | (env or {})
    return start(*command, cwd=folder, env=settings, status=status, timeout=HOUR_S).stdout


def text_file(path, size):
    draw = random.Random(1)
    words = [bytes(draw.choices(b"aeioulmnrst", k=draw.randint(2, 9))) for _ in range(300)]
    lines = [b" ".join(draw.choices(words, k=12)) for _ in range(200)]
    path.write_bytes(b"\n".join(draw.choices(lines, k=size // 40))[:size])
    return path.read_bytes()


def zstd():
    tree = source("libzstd")
    do(tree, "make", JOBS, "-C", "programs", "zstd")
    do(tree, "make", JOBS, "-C", "tests", "poolTests")
    do(tree, "tests/poolTests")
    text = text_file(tree / "input", 1200_000)  # a job takes at least 512 KiB
    do(tree, "programs/zstd", "-f", "-T2", "input", env=WRITING)
    assert do(tree, "programs/zstd", "-dc", "input.zst").encode() == text
    arguments = ["programs/zstd", "--file", "input", "--", "-1", "-T2", "-B512K", "-c", "input"]
    yield Workload("`zstd -T2`", tree, arguments, lambda out: zstandard.decompress(out) == text, 3)


def pigz():
    zlib, tree = source("zlib"), source("pigz")
    if not (zlib / "configure.log").exists():
        do(zlib, "./configure", f"--prefix={zlib}/installed")
    do(zlib, "make", JOBS, "install")
    do(zlib, "make", "check", env=WRITING)
    compiler = f"CC=ringprint-cc -I{zlib}/installed/include -L{zlib}/installed/lib"
    do(tree, "make", JOBS, compiler)
    do(tree, "make", compiler, "test", env=WRITING)
    text = text_file(tree / "input", 100_000)
    arguments = ["./pigz", "--file", "input", "--", "-1", "-p", "3", "-b", "32", "-c", "input"]
    yield Workload("`pigz -p 3`", tree, arguments, lambda out: gzip.decompress(out) == text, 20)


def sqlite():
    build = source("sqlite3") / "built"
    if not (build / "Makefile").exists():
        build.mkdir(exist_ok=True)
        do(build, "../configure", "--disable-tcl", "--disable-shared")
    do(build, "make", "sqlite3.c", "shell.c", env=WRITING)  # which builds and runs its generators
    do(build, "make", "libsqlite3.la")
    for program, main in [("shell", "shell.c"), ("bank", PROGRAMS / "sqlite_threads.c")]:
        flags = ["-DSQLITE_OMIT_LOAD_EXTENSION", "-I.", "-L.libs", "-lsqlite3"]
        do(build, "ringprint-cc", main, *flags, "-o", program)
    (build / "kept.db").unlink(missing_ok=True)
    do(build, "./shell", "kept.db", "CREATE TABLE t AS SELECT 6 AS n", env=WRITING)
    assert do(build, "./shell", "kept.db", "SELECT n * 7 FROM t") == "42\n"
    for mode in ("delete", "wal"):
        wanted = f"journal_mode {mode}\nbalances 88,12\nintegrity_check ok\n".encode()
        arguments = ["./bank", "--", f"PRAGMA journal_mode = {mode}"]
        yield Workload(f"3 connections, journal `{mode}`", build, arguments, wanted.__eq__, 20)


def mimalloc():
    tree = source("mimalloc")
    do(tree, "cmake", "-B", "built")
    do(tree, "cmake", "--build", "built", JOBS)
    do(tree, "ctest", "--test-dir", "built", "--output-on-failure", "--exclude-regex", "stress")
    arguments = ["built/mimalloc-test-stress", "--", "3", "1", "2"]
    yield Workload("`test-stress 3 1 2`", tree, arguments, lambda out: b"3 threads" in out, 20)


def thread_pool():
    tests, tree = source("googletest"), source("libthread-pool")
    do(tests, "cmake", "-B", "built", "-DBUILD_GMOCK=OFF", "-DCMAKE_INSTALL_PREFIX=installed")
    do(tests, "cmake", "--build", "built", JOBS, "--target", "install")
    do(tree, "cmake", "-B", "built", f"-DCMAKE_PREFIX_PATH={tests}/installed")
    do(tree, "cmake", "--build", "built", JOBS)
    # Its other test computes the 42nd Fibonacci number by recursion, once for each CPU.
    arguments = ["built/bin/thread_pool_test", "--", "--gtest_filter=*ThreadIds"]
    yield Workload("its GoogleTest", tree, arguments, lambda out: b"PASSED  ] 1 test" in out, 20)


def build_systems():
    """Each one's probes get true answers, on a small project of ours."""
    recipes = {
        "autoconf": ["autoconf --output built/configure", "cd built && ./configure --srcdir=.."],
        "cmake": [
            "cmake -G Ninja -B built && cmake --build built && ctest --test-dir built",
            "cmake --install built --prefix installed",
        ],
        "meson": ["meson setup built && meson test -C built", "meson install -C built --destdir x"],
    }
    for tool, lines in recipes.items():
        if not shutil.which(tool):
            raise SystemExit(f"{tool} is missing. Install it, or name only the other projects.")
        shutil.rmtree(tree := FOLDER / tool, ignore_errors=True)
        shutil.copytree(PROJECT, tree)
        (tree / "built").mkdir()
        for line in lines:
            do(tree, "sh", "-c", line)
        answers = (tree / "built" / "answers").read_text().split()
        assert sorted(answers) == sorted(ANSWERS), (tool, answers)
    return []


PROJECTS = {
    "libzstd": zstd,
    "sqlite3": sqlite,
    "pigz": pigz,
    "mimalloc": mimalloc,
    "libthread-pool": thread_pool,
    "build-systems": build_systems,
}


def ask(workload, command, *arguments, status=0):
    printed = do(workload.folder, "ringprint", command, "--json", *arguments, status=status)
    return json.loads(printed)


def examine(workload):
    """Its cells of the table. A search or a race report may find something, but has to answer."""
    shutil.rmtree(kept := workload.folder / "recordings", ignore_errors=True)
    recorded = ask(workload, "record", "-o", kept / "run", *workload.command)
    assert (recorded["outcome"]["kind"], recorded["outcome"]["status"]) == ("exit", 0), recorded
    assert workload.is_right(b"".join(open_recording(kept / "run").output()))
    for options in ([], ["--parallel"]):
        assert ask(workload, "replay", kept / "run", *options)["verdict"] == "match"
    budget = ("--schedules", workload.schedules, "-o", kept / "found")
    searched = ask(workload, "explore", *budget, *workload.command, status=None)
    raced = ask(workload, "races", kept / "run", status=None)
    assert {searched["exit_code"], raced["exit_code"]} <= {0, 1}, (searched, raced)
    failures = "; ".join(each["outcome"]["description"] for each in searched["failures"])
    search = failures or f"{searched['schedules']} schedules pass"
    return [workload.title, f"{recorded['events']:,} events match", search, len(raced["races"])]


def cpu_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main():
    global is_again
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--again", action="store_true")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PROJECTS))
    options = parser.parse_args()
    is_again = options.again
    if unknown := set(options.names) - set(PROJECTS):
        parser.error(f"there is no project {unknown.pop()}")
    print("| Project | CPU time to build and test | Run | Replay | `explore` | Races |")
    print("|---|---|---|---|---|---|", flush=True)
    for name in options.names or PROJECTS:
        before = cpu_seconds()
        workloads = list(PROJECTS[name]())
        spent = f"{cpu_seconds() - before:.0f} s"
        for workload in workloads:
            cells = [f"{name} {version_of(name, FOLDER)}", spent, *examine(workload)]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    for files in originals.values():
        for path, data in files.items():
            if not path.exists() or path.read_bytes() != data:
                print(f"Its own build has rewritten {path}.")
    print("All passed.")


if __name__ == "__main__":
    main()
