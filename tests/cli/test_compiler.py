"""ringprint-cc as a compiler, and what it links as a scenario and as a program."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import ringprint
from ringprint.cli.compiler import compile_as
from ringprint.driver.probes import ends_the_run
from ringprint.recording import open_recording
from support import answer, cli, line_of, write
from support.compiler import PROJECT, start
from support.libc import documented_functions


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built") / "a project"
    shutil.copytree(PROJECT, folder)
    made = start("make", "CC=ringprint-cc", cwd=folder)
    assert (
        made.stderr == "ringprint-cc: warning: a call of what is missing will end the run: fork\n"
    )
    return folder


@pytest.fixture
def cc(tmp_path, monkeypatch, capfd):
    """Runs it in this process, and returns what it printed."""

    def run(*arguments, status=0):
        capfd.readouterr()
        ended = compile_as("ringprint-cc", list(map(str, arguments)), is_cxx=False)
        printed = "".join(capfd.readouterr())
        assert ended == status, printed
        return printed

    monkeypatch.chdir(tmp_path)
    return run


def test_the_hosts_tools_read_what_it_writes(project):
    listed = start("nm", "-s", "counter/libcounter.a", "words/libwords.so", cwd=project).stdout
    assert "count_in_assembly in add.o" in listed
    assert " T word\n" in listed
    assert (project / "main.d").read_text().startswith("main.o: main.c project.h\n")


def test_a_linked_program_is_a_scenario_with_its_sources(project, tmp_path):
    program = shutil.copy(project / "test", tmp_path)
    found = answer("explore", program, "-o", tmp_path / "found", "--", "race", status=1)
    recording = open_recording(Path(found["failures"][0]["recording"]))
    assert recording.summary.output == "program 1\n"
    places = {project / "counter" / name for name in ("util.c", "add.S")}
    told = cli("races", recording.path).stdout
    for path in places:
        assert recording.sources[str(path)] == path.read_bytes()
        assert f"{path}:{line_of(path, 'racy')}" in told
    assert b"is_ready = 1" in recording.sources[str(project / "words" / "util.c")]


def test_a_scenario_names_one_and_gives_it_the_other_order(project, tmp_path):
    text = f"program.executable = '{project}/test'\nprogram.args = ['race']\nexpect.outcome = 'any'"
    scenario = write(tmp_path / "linked.toml", text)
    programs = set()
    for order in ("memory", "sync"):
        made = ringprint.record(scenario, tmp_path / order, order=order)
        assert made.output == "program 1\n"
        programs.add(open_recording(made.path).program)
    assert len(programs) == 2


def test_what_cannot_apply_to_one_is_refused(project, tmp_path):
    program = project / "test"
    cut = tmp_path / "cut"
    cut.write_bytes(program.read_bytes()[:-1])
    for arguments, message in [
        ([program, "--cflags=-O2"], "compiled already"),
        ([program, "--runtime", 1], "compiled for run-time"),
        ([cut], "is damaged"),
        ([write(tmp_path / "a.toml", f"command.argv = ['{program}']")], "Name it as executable"),
        ([write(tmp_path / "b.toml", "program.executable = 'a.toml'")], "was not linked by"),
    ]:
        finished = cli("run", *arguments)
        assert (finished.status, message in finished.stderr) == (2, True), finished.stderr


def test_started_directly_it_is_the_program(project):
    settings = {"cwd": project, "env": {"GREETING": "hello", "LD_LIBRARY_PATH": "."}, "status": 7}
    # Python would load this in place of the host's, if it could.
    shutil.copy(project / "words" / "libwords.so", project / "libm.so.6")
    done = start("./test", "echo", "two words", input="some\ninput", **settings)
    assert done.stdout == f"./test|two words|hello|{project}\nsome\ninput"
    assert done.stderr == "complaint\n"


def test_an_ending_is_explained_and_an_input_that_it_never_reads_is_left(project, tmp_path):
    idle, writer = os.pipe()
    os.write(writer, b"for another")
    options = {"RINGPRINT_OPTIONS": f"--cpus 2 -o {tmp_path}/kept"}
    done = start("./test", "fork", cwd=project, env=options, stdin=idle, status=127)
    os.close(writer)
    with os.fdopen(idle) as rest:
        assert rest.read() == "for another"
    assert "called fork" in done.stderr
    assert f"main.c:{line_of(PROJECT / 'main.c', 'forks')}" in done.stderr
    assert ringprint.replay(tmp_path / "kept").verdict == "match"


def test_it_reads_the_hosts_files_and_changes_only_those_that_it_may(project, tmp_path):
    def tree():
        files = (path for path in tmp_path.rglob("*") if path.is_file())
        return {str(path.relative_to(tmp_path)): path.read_text() for path in files}

    given = {"data/first.txt": "first\n", "data/inner/second.txt": ""}
    given |= {"work/log.txt": "start\n", "work/old.txt": "old\n"}
    for name, text in given.items():
        write(tmp_path / name, text)
    (tmp_path / "work" / "link").symlink_to(tmp_path / "data")

    assert start(project / "test", "files", cwd=tmp_path / "work").stdout == "first\nsecond.txt\n"
    assert tree() == given

    start(project / "test", "files", cwd=tmp_path / "work", env={"RINGPRINT_OPTIONS": "--write ."})
    given["work/made/moved.txt"] = given.pop("work/old.txt")
    assert tree() == given | {"work/log.txt": "start\nmore\n", "work/made/new.txt": "new\n"}


def test_archives_give_what_is_needed_or_all(project, cc, tmp_path):
    objects = sorted((project / "counter").glob("*.o"))
    subprocess.run(["ar", "rcT", "libthin.a", *objects], check=True)
    subprocess.run(["ld", "-r", *objects, "-o", "joined.o"], check=True)
    write(tmp_path / "rest", f"'{project}/main.o' -L. -L '{project}/words' -lwords")
    for arguments, is_whole in [
        (["-lthin"], False),
        (["-Wl,--whole-archive,libthin.a,--no-whole-archive"], True),
        (["joined.o"], True),
    ]:
        cc(*arguments, "@rest")
        assert (b"whole\0" in (tmp_path / "a.out").read_bytes()) == is_whole


def test_a_probe_is_told_the_truth(cc, tmp_path, monkeypatch):
    write(tmp_path / "bare.c", "char NAME(void); int main(void) { return NAME(); }")
    write(
        tmp_path / "more.c",
        "char NAME(void); static int f(void) { return NAME(); } main() { f(); }",
    )
    cc("bare.c", "-DNAME=pipe")
    for name in ("kqueue", "fork", "epoll_create"):
        assert f"undefined reference to `{name}'" in cc("bare.c", f"-DNAME={name}", status=1)
    assert "will end the run: kqueue" in cc("more.c", "-DNAME=kqueue")
    for output in ("conftest", "cmTC_0a1b2", "meson-private/tmpx/output.exe", "/dev/null"):
        cc("more.c", "-DNAME=kqueue", "-o", output, status=1)
    for setting, source, status in [("error", "more.c", 1), ("warn", "bare.c", 0)]:
        monkeypatch.setenv("RINGPRINT_MISSING", setting)
        cc(source, "-DNAME=kqueue", status=status)


def test_no_probe_is_denied_a_function_that_the_manual_lists():
    names = documented_functions()
    assert len(names) > 300
    assert not list(filter(ends_the_run, names))


def test_it_stops_where_it_is_told_to(cc, tmp_path):
    write(tmp_path / "one.c", "#include <stdio.h>\nint main(void) { int idle; return N; }")
    assert "return 4;" in cc("-E", "-D", "N=4", "one.c")
    assert cc("-MM", "one.c") == "one.o: one.c\n"
    assert "warning: unused variable 'idle'" in cc("-Wall", "-DN=4", "-S", "one.c")
    cc("one.s", "-Wl,--wrap=absent", "-o", "one")
    assert ringprint.record("one", "recorded").outcome.status == 4
    assert "undeclared identifier 'N'" in cc("-c", "one.c", status=1)
    assert not (tmp_path / "one.o").exists()
    start("ringprint-c++", "-c", "-x", "c++", "-", "-o", "in.o", cwd=tmp_path, input="void f(){}")
    assert " T _Z1fv" in start("nm", "in.o", cwd=tmp_path).stdout


def test_a_wrapped_function_is_called_in_place_of_the_real_one(cc, tmp_path):
    write(tmp_path / "main.c", 'int atoi(const char *); int main(void) { return atoi("4"); }')
    write(tmp_path / "wrap.c", "int __wrap_atoi(char *text) { return __real_atoi(text) + 1; }")
    cc("main.c", "wrap.c", "-Wl,--wrap,atoi")
    assert ringprint.record("a.out", "recorded").outcome.status == 5


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--version", 0, "clang version 19"),
        ("-v", 0, "Target: x86_64-unknown-linux-musl"),
        ("-dumpmachine", 0, "x86_64-unknown-linux-musl\n"),
        ("-print-file-name=libc.a", 0, "libc.a\n"),
        ("-Wl,--version", 0, "LLD 19"),
        ("--help", 0, "Usage: ringprint-cc"),
        ("", 1, "no input files"),
        ("main.c -o", 1, "-o needs a value"),
        ("main.c -o main.c", 1, "is one of the sources"),
        ("-c main.c main.c -o main.o", 1, "takes one source"),
        ("-c absent.c", 1, "no such file"),
        ("-c main.c -fno-such-flag", 1, "unknown argument"),
        ("main.c -Wl,--no-such-flag", 1, "unknown argument"),
        ("main.c -fsanitize=thread", 1, "needs a support library"),
        ("main.c -T script.ld", 1, "where a program lies"),
        ("main.c -lz", 1, "cannot find -lz"),
        ("-c main.c -MD -o .", 1, "Cannot write ."),
        ("main.c foreign.o", 1, "foreign.o was not made by ringprint-cc"),
        ("main.c -L. -lcut", 1, "libcut.a is damaged"),
        ("@loop", 1, "includes itself"),
    ],
)
def test_questions_and_mistakes(cc, tmp_path, arguments, status, message):
    write(tmp_path / "main.c", "int main(void) {}")
    write(tmp_path / "loop", "@loop")
    write(tmp_path / "libcut.a", "!<arch>\nmain.o/")
    shutil.copy("/bin/sh", tmp_path / "foreign.o")
    assert message in cc(*arguments.split(), status=status)


def test_it_starts_without_the_heavy_libraries(tmp_path):
    write(tmp_path / "one.c", "int one;")
    env = {"PYTHONPROFILEIMPORTTIME": "1"}
    lines = start("ringprint-cc", "-c", "one.c", cwd=tmp_path, env=env).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "ringprint.driver.steps" in imported
    assert not imported & {"numpy", "pydantic", "elftools", "click", "rich"}
