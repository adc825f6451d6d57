"""The C library at run time. The programs check themselves, and pass natively on glibc too."""

import json

import pytest
from ringprint.build import toolchain
from support import PROGRAMS, record, record_c, replay, write

LIBC = PROGRAMS / "libc"


def run(folder, source, *options, **program):
    """Records and replays a source with the given [program] keys. It has to exit with 0."""
    keys = {"sources": [str(source)], **program}
    text = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    recorded = record(write(folder / "s.toml", f"[program]\n{text}"), folder / "rec", *options)
    assert (recorded["outcome"]["kind"], recorded["outcome"]["status"]) == ("exit", 0), recorded
    assert replay(recorded)["fingerprint"] == recorded["fingerprint"]
    return recorded["output"]


# Under sync order, a race inside libc could make the replay diverge.
@pytest.mark.parametrize(("order", "level"), [("memory", "-O0"), ("sync", "-O2")])
@pytest.mark.parametrize("name", ["threads", "locks", "heap", "pure", "shapes", "old_style"])
def test_program_passes_its_own_checks(tmp_path, name, order, level):
    assert run(tmp_path, LIBC / f"{name}.c", "--order", order, cflags=[level]) == "ok"


def test_optimised_code_of_every_shape_survives_the_hooks(tmp_path):
    assert run(tmp_path, LIBC / "shapes.c", cflags=["-O2"]) == "ok"


def test_stdin_and_files_are_read_through_stdio(tmp_path):
    text = "".join(f"{n}\n" for n in range(1500)) + "end\n"
    write(tmp_path / "data", text)
    write(tmp_path / "in", "40 2\n" + "x" * 5000 + "\n")
    output = run(tmp_path, LIBC / "input.c", stdin="in", files=["data"], args=["", "data"])
    assert output == f"42 5001\n{len(text)} end\n0{text}"


@pytest.mark.parametrize("name", ["locks", "pure"])
def test_a_file_preprocessed_against_glibc_runs(tmp_path, name):
    headers = toolchain.zig_directory() / "lib" / "libc" / "include"
    folders = ["x86_64-linux-gnu", "generic-glibc", "x86-linux-any", "any-linux-any"]
    flags = [*toolchain.freestanding_flags(), *(f"-isystem{headers / f}" for f in folders)]
    text = toolchain.clang([*flags, "-D__GLIBC_MINOR__=38", "-E", str(LIBC / f"{name}.c")])
    assert b"struct __pthread_mutex_s" in text
    (tmp_path / "program.i").write_bytes(text)
    assert run(tmp_path, "program.i") == "ok"


@pytest.mark.parametrize("name", ["program.i", "program.c"])
def test_gccs_dialect_is_accepted_in_a_preprocessed_file(tmp_path, name):
    source = """
        typedef long int __off_t;
        extern void free(void *);
        extern void *malloc(unsigned long) __attribute__((__malloc__(free, 1)));
        extern _Float128 strtof128(const char *, char **);
        _Atomic int linux;
        int main(void) { int one = 1; __atomic_store(&linux, &one, 5); return linux - 1; }
    """
    assert run(tmp_path, write(tmp_path / name, source)) == ""


def test_a_programs_own_malloc_does_not_reach_libc(tmp_path):
    source = """
        #include <stdio.h>
        #include <string.h>
        void *malloc(size_t size) { return "own"; }
        int main(void) { printf("%s %s", (char *)malloc(1), strdup("libc's")); }
    """
    assert run(tmp_path, write(tmp_path / "program.c", source)) == "own libc's"


def test_lines_from_several_threads_stay_whole(tmp_path):
    lines = run(tmp_path, LIBC / "two_printers.c", "--order", "sync").splitlines()
    assert sorted(lines) == ["left left"] * 200 + ["right right"] * 200


@pytest.mark.parametrize(
    "mistake", ["free(p); free(p);", "free(p + 16);", "free(&p);", "free(p); realloc(p, 1);"]
)
def test_a_bad_free_aborts_at_its_line_and_keeps_earlier_output(tmp_path, mistake):
    source = f"""
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {{
            char *p = calloc(64, 1);
            puts("before");
            {mistake}
            puts("after");
        }}
    """
    recorded = record_c(tmp_path, source)
    assert (recorded["outcome"]["kind"], recorded["outcome"]["line"]) == ("assert", 6)
    assert recorded["output"] == "before\n"


def test_a_thread_born_detached_cannot_make_its_creation_fail(tmp_path):
    assert run(tmp_path, LIBC / "born_detached.c", "--scheduler", "seeded") == ""
