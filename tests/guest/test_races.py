"""`races`: what it reports, what it leaves alone, and that tracing does not change the run."""

import re

import pytest
import ringprint
from ringprint.elf.symbols import Names
from ringprint.races.detector import Detector
from ringprint.races.order import Order
from ringprint.recording.layout import Sync
from support import PROGRAMS, answer, cli, line_of, place_of, record, record_c

ORDERS, PLACES = PROGRAMS / "races" / "orders.c", PROGRAMS / "races" / "places.c"
LIFETIMES, BLOCKS = PROGRAMS / "races" / "lifetimes.c", PROGRAMS / "races" / "blocks.c"


def steps(pair):
    return [(access["thread"], access["write"], access["line"]) for access in pair]


def assert_only_the_racy_race(source, folder, *options):
    recorded = record(source, folder / "rec", *options)
    assert recorded["outcome"]["kind"] == "exit"
    found = answer("races", recorded["recording"], status=1)
    expected = set(re.findall(r"\bracy_\w+", source.read_text()))
    assert sorted(race["variable"] for race in found["races"]) == sorted(expected)
    assert found["fingerprint"] == recorded["fingerprint"]


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    return record(PLACES, tmp_path_factory.mktemp("races") / "places.rec")["recording"]


@pytest.mark.parametrize(
    "options",
    [("--scheduler", "parallel"), ("--scheduler", "seeded"), ("--cflags", "-O2", "--ring", "64K")],
    ids=["parallel", "seeded", "optimised"],
)
def test_exactly_the_unordered_accesses_race(tmp_path, options):
    assert_only_the_racy_race(ORDERS, tmp_path, *options)


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2"])
def test_intrinsics_assembly_and_wide_atomics_touch_and_order_exactly_what_they_do(tmp_path, level):
    assert_only_the_racy_race(PROGRAMS / "races" / "machine.c", tmp_path, f"--cflags={level}")


@pytest.mark.parametrize("options", [(), ("--runtime", "1")], ids=["current", "released"])
def test_a_lock_races_with_its_making_and_ending_and_an_exit_handler_with_nothing(
    tmp_path, options
):
    assert_only_the_racy_race(LIFETIMES, tmp_path, *options)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_blocks_share_a_report_if_the_same_calls_allocated_them(tmp_path, level):
    recorded = record(BLOCKS, tmp_path / "rec", f"--cflags={level}")
    *blocks, local = answer("races", recorded["recording"], status=1)["races"]
    in_main = [race["allocation"]["stack"][-1]["line"] for race in blocks]
    assert in_main == [line_of(BLOCKS, c) for c in ("inbox", "outbox", "tree", "row", "boxed")]
    callers = [frame["function"] for frame in blocks[0]["allocation"]["stack"]]
    assert callers == ["calloc", "checked", "new_node", "main"]

    used, freed = blocks[-1]["accesses"]
    assert (used["operation"], used["line"]) == ("unlock", line_of(BLOCKS, "unlock"))
    assert (freed["frees"], freed["line"]) == (True, line_of(BLOCKS, "free"))
    assert [access["operation"] for access in local["accesses"]] == ["sem_post", "destroy"]
    assert local["variable"] == "local"


def test_each_kind_of_memory_is_named_with_both_accesses(places):
    races = {race["variable"]: race for race in answer("races", places, status=1)["races"]}
    block, doomed = (f"block allocated at {place_of(PLACES, c)}" for c in ("allocation", "doomed"))
    assert races.keys() == {"calls", "record", "slots", block, doomed}

    assert steps(races["calls"]["accesses"]) == [
        (1, True, line_of(PLACES, "static")),
        (2, False, line_of(PLACES, "static")),
    ]
    assert races["calls"]["also"] == []  # a hundred times, on one pair of lines
    stacks = [[frame["function"] for frame in a["stack"]] for a in races["calls"]["accesses"]]
    assert stacks == [["bump", "first", "run_first"], ["bump", "second", "run_second"]]

    filled = races["record"]
    assert steps(filled["accesses"]) == [
        (1, True, line_of(PLACES, "field")),
        (2, True, line_of(PLACES, "fill")),
    ]
    assert filled["accesses"][1]["stack"][0] == {"function": "memset", "file": None, "line": None}
    assert [pair[1]["line"] for pair in filled["also"]] == [line_of(PLACES, "field again")]

    offsets = [
        (races[name]["storage"], races[name]["offset"]) for name in ("record", "slots", block)
    ]
    assert offsets == [("global", 4), ("stack", 4), ("heap", 8)]
    callers = [frame["function"] for frame in races[block]["allocation"]["stack"]]
    assert callers == ["malloc", "make", "main"]
    freed, used = races[doomed]["accesses"]
    assert (freed["frees"], freed["line"], used["line"]) == (
        True,
        line_of(PLACES, "free"),
        line_of(PLACES, "reads"),
    )


def test_the_report_shows_lines_and_stacks(places):
    finished = cli("races", places)
    assert finished.status == 1
    assert "race on slots, at byte 4\n  write by thread 1: on_stack[1] = 1;" in finished.stdout
    assert f"      second  {place_of(PLACES, 'reads')}\n" in finished.stdout
    assert finished.stdout.splitlines()[-1].startswith("5 races: ")


@pytest.mark.parametrize(
    ("name", "variables"),
    [("lost_update", ["hits"]), ("write_under_read_lock", None), ("missing_barrier", None)],
)
def test_a_planted_race_is_gone_from_its_twin(tmp_path, name, variables):
    source = PROGRAMS / "bugs" / f"{name}.c"
    buggy = record(source, tmp_path / "buggy", "--scheduler", "seeded")
    found = answer("races", buggy["recording"], status=1)["races"]
    assert variables in (None, [race["variable"] for race in found])
    lines = source.read_text().splitlines()
    assert any("deliberate race" in lines[a["line"] - 1] for r in found for a in r["accesses"])
    twin = record(source, tmp_path / "twin", "--cflags", "-DFIXED")
    assert answer("races", twin["recording"])["races"] == []


def test_tracing_leaves_the_registers_that_a_hook_leaves(tmp_path):
    source = PROGRAMS / "races/hook_registers.c"
    recorded = record_c(tmp_path, source, "--cflags", "-O1")
    assert answer("races", recorded["recording"])["fingerprint"] == recorded["fingerprint"]


def test_a_run_that_faults_is_traced_to_its_end(tmp_path):
    source = PROGRAMS / "races/race_then_fault.c"
    recorded = record_c(tmp_path, source, "--scheduler", "seeded")
    assert recorded["outcome"]["kind"] == "fault"
    races = answer("races", recorded["recording"], status=1)["races"]
    assert [race["variable"] for race in races] == ["before"]


def test_a_sync_recording_is_refused_with_the_fix(tmp_path):
    recorded = record_c(tmp_path, "int main(void) { return 0; }", "--order", "sync")
    assert "--order memory" in answer("races", recorded["recording"], status=2)["error"]["message"]


def test_a_replay_that_differs_gives_no_answer(places, monkeypatch):
    recording = ringprint.load_recording(places)
    other = recording.context.model_copy(update={"args": ("another",)})
    monkeypatch.setattr(type(recording), "context", other)
    with pytest.raises(ringprint.NoAnswer, match="another run"):
        ringprint.find_races(recording)


@pytest.mark.parametrize("trace", [b"\xff" * 24, b"\xff" * 16 + bytes(8), bytes(23)])
def test_a_senseless_trace_gives_no_answer(places, trace):
    with pytest.raises(ringprint.NoAnswer, match="trace"):
        Detector(Names(ringprint.load_recording(places).program)).feed(trace)


def test_a_crowded_barrier_misses_no_order():
    """Three threads call a barrier for two, and the one that called first meets a fourth."""
    order = Order()
    late, a, b, last = map(order.thread, range(4))
    order.call(late, Sync.INIT, 64, 2, 0)
    for thread in (late, a, b):
        order.call(thread, Sync.BARRIER, 64, 0, 0)
    order.finish(a, Sync.BARRIER, 64, 0, 0)
    order.call(last, Sync.BARRIER, 64, 0, 0)
    for thread in (last, late):
        order.finish(thread, Sync.BARRIER, 64, 0, 0)
    assert late.clock[last.id] == last.clock[late.id] == 1
