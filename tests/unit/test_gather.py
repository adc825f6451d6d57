"""What comes along with a Linux command, and what is refused before anything boots."""

import importlib.util
import os
import py_compile
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ringprint.base.errors import BadInput
from ringprint.engines.interleaved.linux.gather import DEFAULT_ENVIRONMENT, gather
from ringprint.recording import archive
from ringprint.recording.archive import Archive, EntryKind
from support import write
from support.linux import build_crashes, cc

SHARED = ("-shared", "-fPIC", "-Wl,--no-as-needed")


def gathered(folder, *argv, include=(), env=None, stdin=b""):
    return Archive(gather(argv, include, env or {}, stdin, folder))


def refusal(folder, *argv, **settings):
    with pytest.raises(BadInput) as raised:
        gathered(folder, *argv, **settings)
    return str(raised.value)


def script(path, text):
    write(path, text).chmod(0o755)
    return path


def own_files(found):
    return {path for path in found.files if path.startswith("/scenario/")}


def resolved(found, path):
    """What a path names in the guest, by the archive's own links."""
    links = {e.path: os.fsdecode(bytes(e.data)) for e in found.entries if e.kind == EntryKind.LINK}
    here = "/"
    for name in Path(found.working_folder, path).parts:
        there = os.path.normpath(Path(here, name))
        here = resolved(found, Path(here, links[there])) if there in links else there
    return here


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build_crashes(tmp_path_factory.mktemp("built")).parent


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "checkout")


def test_all_that_the_real_loader_maps_comes_along(built):
    found = gathered(built, "./crashes", "x", stdin=b"in")
    listed = subprocess.check_output(["ldd", built / "crashes"], text=True)
    paths = re.findall(r"(/\S+) \(0x", listed)
    assert len(paths) >= 3
    for path in paths:
        in_guest = resolved(found, path.replace(str(built), "/scenario"))
        assert found.files[in_guest] == Path(path).read_bytes()
    assert any(path.endswith("/libgcc_s.so.1") for path in found.files)
    assert (found.program, found.argv, found.stdin) == ("./crashes", ["./crashes", "x"], b"in")
    assert found.env == DEFAULT_ENVIRONMENT


def test_a_folder_comes_before_what_is_in_it(built):
    made = {"/", "/etc"}  # by the launcher
    for kind, path, _ in gathered(built, "./crashes", include=["lib", "sh"]).entries:
        assert kind > EntryKind.LINK or str(Path(path).parent) in made
        made |= {path} if kind == EntryKind.FOLDER else set()


def test_the_archive_is_the_same_in_another_checkout(folder, tmp_path, monkeypatch):
    write(folder / "data" / "x", "text")
    first = gather(["./crashes"], ["data"], {}, b"", folder)
    other = shutil.copytree(folder, tmp_path / "deeper" / "elsewhere")
    os.utime(other / "data" / "x", (1, 1))
    (other / "data" / "x").chmod(0o600)
    write(other / "data" / "__pycache__" / "x.pyc", "left by a native run")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder / "lib"))
    monkeypatch.setenv("HOME", str(other))
    assert gather(["./crashes"], ["data"], {}, b"", other) == first
    write(other / "data" / "x", "next")
    assert gather(["./crashes"], ["data"], {}, b"", other) != first


def test_paths_above_the_folder_move_with_it(folder):
    (folder / "scenarios").mkdir()
    found = gathered(folder / "scenarios", "../crashes")
    assert found.working_folder == "/scenario/scenarios"
    assert own_files(found) == {"/scenario/crashes", "/scenario/lib/libown.so"}


@pytest.mark.parametrize("way", ["program", "argument", "include", "link"])
def test_a_folder_that_is_named_absolutely_stays_where_it_is(folder, way):
    (folder / "link").symlink_to(folder / "lib")
    argv = {"program": [f"{folder}/crashes"], "argument": ["./crashes", f"--data={folder}/lib"]}
    include = {"include": [f"{folder}/lib"], "link": ["link"]}
    found = gathered(folder, *argv.get(way, ["./crashes"]), include=include.get(way, []))
    assert found.working_folder == str(folder)
    assert f"{folder}/lib/libown.so" in found.files


def chain(folder, tags):
    """A program that needs first/libfirst.so, which needs libown.so but does not say where."""
    cc("library.c", folder / "first/libfirst.so", *SHARED, f"-L{folder}/lib", "-lown")
    paths = f"-Wl,--{tags}-new-dtags,-rpath,$ORIGIN/first:${{ORIGIN}}/lib,-rpath-link,{folder}/lib"
    cc("crashes.c", folder / "chain", f"-L{folder}/first", "-lfirst", paths)
    shutil.copytree(folder / "lib", folder / "chosen")


def test_an_rpath_is_inherited_and_beats_the_environment(folder):
    chain(folder, "disable")
    found = gathered(folder, "./chain", env={"LD_LIBRARY_PATH": "chosen"})
    assert "/scenario/lib/libown.so" in own_files(found)
    assert "/scenario/chosen/libown.so" not in own_files(found)


def test_a_runpath_is_not_inherited_and_yields_to_the_environment(folder):
    chain(folder, "enable")
    assert "first/libfirst.so needs the library libown.so" in refusal(folder, "./chain")
    write(folder / "other" / "libown.so", "not a library")
    for program in ("./chain", "./crashes"):
        found = gathered(folder, program, env={"LD_LIBRARY_PATH": "other:chosen"})
        assert [path for path in found.files if "libown" in path] == ["/scenario/chosen/libown.so"]


def test_musl_has_its_own_list_of_folders(folder, tmp_path):
    loader = cc("library.c", tmp_path / "musl/lib/ld-musl-x86_64.so.1", "-shared", "-nostdlib")
    listing = write(tmp_path / "musl/etc/ld-musl-x86_64.path", f"/nowhere\n{folder}/lib\n")
    cc("crashes.c", folder / "musl", f"-L{folder}/lib", "-lown", f"-Wl,--dynamic-linker={loader}")
    wanted = {loader, listing, folder / "musl", folder / "lib/libown.so"}
    assert set(gathered(folder, "./musl").files) == set(map(str, wanted))


def test_included_files_bring_what_they_need(folder):
    cc("library.c", folder / "plugins/a.so", *SHARED, "-lm")
    (folder / "plugins/loop").symlink_to(".")
    (folder / "plugins/dangling").symlink_to("nothing")
    os.mkfifo(folder / "plugins/fifo")
    write(folder / "plugins" / os.fsdecode(b"\xff"), "a name that is not UTF-8")
    found = gathered(folder, "./crashes", include=["plugins", "sort"])
    assert any("/libm.so" in path or "/libm-" in path for path in found.files)
    assert found.files[resolved(found, shutil.which("sort"))]
    assert found.files[resolved(found, os.fsdecode(b"plugins/loop/loop/\xff"))]
    assert not any("fifo" in entry.path for entry in found.entries)


def test_only_a_named_file_has_to_have_its_libraries(folder):
    cc("library.c", folder / "plugins/a.so", *SHARED, f"-L{folder}/lib", "-lown")
    assert "/scenario/plugins/a.so" in gathered(folder, "true", include=["plugins"]).files
    assert "needs the library libown.so" in refusal(folder, "true", include=["plugins/a.so"])


@pytest.mark.parametrize("line", ["env tool", "env -S A=1 tool -x", "env -Stool -x"])
def test_interpreters_are_found_as_in_the_guest(folder, tmp_path, monkeypatch, line):
    script(tmp_path / "shims/tool", "#!/nowhere")
    script(tmp_path / "tools/tool", "#! /bin/sh -e\n")
    monkeypatch.setenv("PATH", f"{tmp_path}/shims:{tmp_path}/unused:{tmp_path}/tools:/usr/bin")
    script(folder / "outer", "#!./inner\n")
    script(folder / "inner", f"#!/usr/bin/{line}\n")
    found = gathered(folder, "./outer")
    for path in ("outer", "inner", "/usr/bin/env", tmp_path / "tools/tool", "/bin/sh"):
        assert resolved(found, path) in found.files
    assert found.env["PATH"] == f"{tmp_path}/tools:{DEFAULT_ENVIRONMENT['PATH']}"


def test_the_script_that_an_interpreter_is_given_comes_along(tmp_path):
    write(tmp_path / "run.sh", "true")
    write(tmp_path / "output", "not wanted")
    assert own_files(gathered(tmp_path, "sh", "-e", "run.sh", "output")) == {"/scenario/run.sh"}
    assert not own_files(gathered(tmp_path, "sh", "-c", "x" * 5000))


def test_python_brings_its_library_with_bytecode_that_is_still_valid(tmp_path):
    home, library = tmp_path / "python", tmp_path / "python/lib/python3.99"
    script(home / "bin/python3.99", "")
    shutil.copy(shutil.which("true"), home / "bin/python3.99")
    for name in ("os", "stale", "test/test_os", "site-packages/other"):
        py_compile.compile(
            write(library / f"{name}.py", "pass"),
            invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP,
        )
    os.utime(library / "stale.py", (1, 1))
    cc("library.c", library / "lib-dynload/math.so", *SHARED, "-lm")
    write(tmp_path / "work/venv/pyvenv.cfg", f"home = {home}/bin\n")
    (tmp_path / "work/venv/bin").mkdir()
    (tmp_path / "work/venv/bin/python").symlink_to(home / "bin/python3.99")

    files = gathered(tmp_path / "work", "venv/bin/python").files
    bytecode = importlib.util.cache_from_source(library / "os.py")
    wanted = {bytecode, *(f"{library}/{n}" for n in ("os.py", "stale.py", "lib-dynload/math.so"))}
    assert {path for path in files if path.startswith(str(library))} == wanted
    assert int.from_bytes(files[bytecode][8:12], "little") == archive.FILE_TIME
    assert "/scenario/venv/pyvenv.cfg" in files
    assert any("/libm.so" in path or "/libm-" in path for path in files)


def test_this_python_brings_its_library(tmp_path):
    files = gathered(tmp_path, sys.executable).files
    assert os.path.realpath(os.__file__) in files


def test_perl_brings_the_modules_that_it_would_load(tmp_path):
    listing = (
        "use strict; use POSIX; print qq($_\\n) for values %INC, @DynaLoader::dl_shared_objects"
    )
    loaded = subprocess.check_output(["perl", "-e", listing], text=True, env={}).splitlines()
    assert any(path.endswith("/POSIX.so") for path in loaded)
    script(tmp_path / "test.pl", f"#!{shutil.which('perl', path=os.defpath)}\n")
    found = gathered(tmp_path, "./test.pl")
    assert {resolved(found, path) for path in loaded} <= found.files.keys()


def patched(folder, at, data):
    program = bytearray((folder / "crashes").read_bytes())
    program[at : at + len(data)] = data
    (folder / "crashes").write_bytes(program)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda f: (f / "lib/libown.so").unlink(), "crashes needs the library libown.so"),
        (lambda f: (f / "crashes").unlink(), "./crashes does not exist"),
        (lambda f: (f / "crashes").chmod(0o644), "chmod +x"),
        (lambda f: patched(f, 18, b"\xb7"), "AArch64, not for x86-64"),
        (lambda f: patched(f, 16, b"\x01"), "has not been linked"),
        (lambda f: os.truncate(f / "crashes", 100), "damaged ELF file"),
        (lambda f: os.truncate(f / "crashes", 2 << 30), "limit of 1 GiB"),
        (lambda f: write(f / "crashes", "echo"), "has to begin with #!"),
        (lambda f: write(f / "crashes", "#!"), "names no interpreter"),
        (lambda f: write(f / "crashes", "#!/bin/sh\r\n"), "Windows line ends"),
        (lambda f: write(f / "crashes", "#!./crashes"), "nested too deeply"),
        (lambda f: write(f / "crashes", "#!/no/sh"), "/no/sh, the interpreter of ./crashes, does"),
        (lambda f: write(f / "crashes", "#!/usr/bin/env no-sh"), "no-sh, the interpreter of"),
        (lambda f: cc("flood.c", f / "crashes", "-Wl,-I/no/ld.so"), "needs the loader /no/ld.so"),
    ],
)
def test_a_program_that_could_not_start_is_refused(folder, spoil, words):
    spoil(folder)
    assert words in refusal(folder, "./crashes")


@pytest.mark.parametrize(
    ("argv", "settings", "words"),
    [
        ([], {}, "command.argv is empty"),
        (["crashes"], {}, "write ./crashes"),
        (["./lib"], {}, "is not a file"),
        (["true"], {"env": {"PATH": "lib"}}, "true is not on PATH"),
        (["true", "a\0"], {}, "zero byte"),
        (["true", "a" * 200_000], {}, "128 KiB each"),
        (["true"], {"env": {"A=B": ""}}, "name of a variable"),
        (["true"], {"include": ["nothing"]}, "names 'nothing', which is no file"),
        (["true"], {"include": ["/proc/cpuinfo"]}, "the guest has its own /proc"),
    ],
)
def test_bad_settings_are_refused(built, argv, settings, words):
    assert words in refusal(built, *argv, **settings)
