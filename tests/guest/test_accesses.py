"""Every access is ordered, or the build says so. Also see native/ and races/machine.c."""

import pytest
from support import PROGRAMS, answer, cli, define, place_of, record, record_c, replay, round_trip
from support.race_free_generator import MAKES, generate_race_free
from support.racing import assert_raced

UNSEEN, TWO_FLAGS = PROGRAMS / "accesses/unseen.c", PROGRAMS / "accesses/two_flags.c"
TAIL_CALLS = PROGRAMS / "accesses/tail_calls.c"
WARNING = f"{place_of(UNSEEN, 'unseen')}: this assembly may touch memory unseen, in `stosb`"


def words(finished):
    return " ".join(finished.stdout.split())


@pytest.mark.parametrize("seed", range(len(MAKES)))
def test_a_generated_race_free_program_gets_no_report(tmp_path, seed):
    recorded = record_c(tmp_path, generate_race_free(seed), f"--cflags=-O{seed % 4}")
    assert (recorded["outcome"]["kind"], recorded["warnings"]) == ("exit", [])
    assert answer("races", recorded["recording"])["races"] == []


def test_without_its_lock_it_does(tmp_path):
    recorded = record_c(tmp_path, generate_race_free(0, locks=False))
    assert answer("races", recorded["recording"], status=1)["races"]


def test_a_search_switches_threads_inside_a_statement_and_keeps_its_order(tmp_path):
    assert answer("explore", TWO_FLAGS, define("ORDER", "RAISE LOOK"))["failures"] == []
    found = answer("explore", TWO_FLAGS, define("ORDER", "LOOK RAISE"), "-o", tmp_path, status=1)
    assert found["failures"][0]["outcome"]["kind"] == "assert"


def test_a_search_gets_through_a_lock_that_spins_in_assembly():
    found = answer("explore", PROGRAMS / "native/assembly.c", "--schedules", 20)
    assert (found["schedules"], found["warnings"]) == (20, [])


def test_a_search_that_looks_at_a_threads_registers_leaves_them_alone():
    assert answer("explore", PROGRAMS / "accesses/rounding.c", "--schedules", 2)["failures"] == []


@pytest.mark.parametrize("loop", ['__asm__("1: pause; jmp 1b")', '__asm__("1: jmp 1b")'])
def test_an_endless_loop_in_assembly_times_out_where_it_replays(tmp_path, loop):
    recorded = round_trip(tmp_path, f"int main(void) {{\n{loop};\n}}", "--timeout", 0.5)
    assert (recorded["outcome"]["kind"], recorded["outcome"]["line"]) == ("timeout", 2)
    search = ("explore", tmp_path / "program.c", "--timeout", 0.01, "-o", tmp_path / "found")
    assert answer(*search, status=1)["failures"][0]["outcome"]["kind"] == "timeout"


def test_so_does_one_in_raw_bytes_that_reads_the_cycle_counter(tmp_path):
    source = 'int main(void) { __asm__(".byte 0x0f, 0x31, 0xeb, 0xfc"); }'
    assert round_trip(tmp_path, source, "--timeout", 0.1)["outcome"]["kind"] == "timeout"


def test_tail_calls_take_no_stack_and_still_reach_safepoints(tmp_path):
    ended = round_trip(tmp_path, TAIL_CALLS, "--cflags=-O2")["outcome"]
    assert (ended["kind"], ended["status"]) == ("exit", 0)
    endless = round_trip(tmp_path, TAIL_CALLS, "--cflags=-O2", "--timeout", 0.2, "--", "forever")
    assert endless["outcome"]["kind"] == "timeout"


def test_every_build_and_every_nothing_found_warns_of_unseen_assembly(tmp_path):
    recorded = record(UNSEEN, tmp_path / "rec")
    for command in (
        ("record", UNSEEN, "-o", tmp_path / "cached", "--force"),
        ("build", UNSEEN, "-o", tmp_path / "built", "--force"),
        ("explore", UNSEEN, "--schedules", 5),
        ("races", recorded["recording"]),
    ):
        assert answer(*command)["warnings"] == recorded["warnings"] == [WARNING]
        assert f"warning: {WARNING}" in words(cli(*command))


def test_a_divergence_names_unseen_assembly(tmp_path):
    recorded = record(UNSEEN, tmp_path / "rec", "--", "race")
    assert_raced(recorded)
    assert WARNING in replay(recorded, status=1)["advice"]
    assert WARNING in words(cli("replay", recorded["recording"]))


def test_wrong_assembly_is_quoted_as_it_was_written(tmp_path):
    (tmp_path / "p.c").write_text('int x; int main(void) { __asm__("incl x; nonsense %eax"); }')
    message = answer("record", tmp_path / "p.c", "-o", tmp_path / "r", status=2)["error"]["message"]
    assert "incl x; nonsense" in message


def test_the_compiler_knows_what_the_cpu_has(tmp_path):
    source = """
        #define HAS __builtin_cpu_supports
        int main(void) { return !HAS("sse3") || HAS("avx2"); }
    """
    assert record_c(tmp_path, source)["outcome"]["status"] == 0


def test_a_small_ring_carries_much_input(tmp_path):
    (tmp_path / "in").write_bytes(bytes(range(256)) * 1024)
    source = "#include <unistd.h>\nint main(void) { char b[4096]; while (read(0, b, 4096)); }"
    recorded = round_trip(tmp_path, source, "--stdin", tmp_path / "in", "--ring", "16K")
    assert recorded["outcome"]["kind"] == "exit"


def test_a_breakpoint_in_assembly_touches_no_memory(tmp_path):
    source = 'int main(int argc) { if (argc > 1) __asm__("int $3"); }'
    assert record_c(tmp_path, source)["warnings"] == []
