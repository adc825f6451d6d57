"""`races`: what it reports, what it leaves alone, and that tracing does not change the run."""

import re
import struct

import pytest
import ringprint
from ringprint.build.accesses import Hook
from ringprint.engines.rings.program import ProgramEngine
from ringprint.races.detector import open_detector
from ringprint.recording.layout import Sync
from support import PROGRAMS, answer, cli, line_of, place_of, record, record_c
from support.racing import check_race_in_search

ORDERS, PLACES = PROGRAMS / "races" / "orders.c", PROGRAMS / "races" / "places.c"
LIFETIMES, BLOCKS = PROGRAMS / "races" / "lifetimes.c", PROGRAMS / "races" / "blocks.c"
HOT, HIDDEN = PROGRAMS / "races" / "hot.c", PROGRAMS / "races" / "hidden.c"
ACCESS, THREAD, CALL, RETURN, LOG = 0, 1, 4, 5, 10  # of guest/races/entries.h
HEAP, STACK_TOP = 1 << 32, 0x4_0100_0000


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
    assert "race on slots[1]\n  write by thread 1: on_stack[1] = 1;" in finished.stdout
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


@pytest.fixture
def replays(monkeypatch):
    """For each traced replay: where it was to give stacks, and the size of its trace."""
    seen, trace = [], ProgramEngine.trace

    def watched(engine, original, on_trace, windows):
        sizes = []
        observed = trace(engine, original, lambda t: (sizes.append(len(t)), on_trace(t)), windows)
        seen.append((windows, sum(sizes)))
        return observed

    monkeypatch.setattr(ProgramEngine, "trace", watched)
    return seen


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_hooks_that_run_often_log_their_accesses_in_a_word_each(tmp_path, replays, level):
    recorded = record(HOT, tmp_path / "rec", f"--cflags={level}", "--", "ordered")
    found = ringprint.find_races(recorded["recording"])
    ((_, size),) = replays
    assert found.races == ()
    assert found.accesses > 400_000
    assert size < 12 * found.accesses


@pytest.mark.parametrize("scheduler", ["parallel", "seeded"])
def test_a_race_of_such_hooks_gets_its_stacks_from_another_replay(tmp_path, replays, scheduler):
    options = "--cflags=-O2", "--scheduler", scheduler, "--ring", "64K"
    recorded = record(HOT, tmp_path / "rec", *options, "--", "racy")
    found = {race.variable: race for race in ringprint.find_races(recorded["recording"]).races}
    assert [bool(windows) for windows, _ in replays] == [False, True]
    assert found.keys() == {"plate", "local"}
    assert found["plate"].offset == 8 * 777
    for race in found.values():
        lines = {tuple(frame.line for frame in access.stack[:2]) for access in race.accesses}
        assert (line_of(HOT, "store"), line_of(HOT, f"stray into {race.variable}")) in lines


def test_a_program_that_reads_its_own_code_finds_it_unchanged(tmp_path, replays):
    recorded = record(HOT, tmp_path / "rec", "--cflags=-O2", "--", "introspective")
    assert ringprint.find_races(recorded["recording"]).races == ()
    assert replays[-1][0] is None


def test_a_run_that_faults_is_traced_to_its_end(tmp_path):
    source = PROGRAMS / "races/race_then_fault.c"
    recorded = record_c(tmp_path, source, "--scheduler", "seeded")
    assert recorded["outcome"]["kind"] == "fault"
    races = answer("races", recorded["recording"], status=1)["races"]
    assert [race["variable"] for race in races] == ["before"]


@pytest.mark.parametrize(
    ("program", "variable", "words"),
    [
        (ORDERS, "racy_written_out", ["reads 1 byte of", "wrote 4 bytes of"]),
        (LIFETIMES, "racy_destroyed_mutex", ["destroys", "unlocked"]),
    ],
    ids=["call", "lock"],
)
def test_a_search_ends_a_schedule_at_its_race(tmp_path, program, variable, words):
    acts = check_race_in_search(tmp_path, program, variable)["outcome"]["acts"]
    assert [act["description"] for act in acts] == [f"{each} {variable}" for each in words]


def test_a_search_finds_no_race_between_ordered_accesses():
    found = answer("explore", ORDERS, "--check=races", "--env=ONLY=ordered", "--schedules=30")
    assert (found["schedules"], found["failures"]) == (30, [])


def test_a_race_that_one_order_of_locking_hides_is_searched_for_and_told(tmp_path):
    recorded = record(HIDDEN, tmp_path / "rec", "--scheduler", "seeded")
    assert answer("races", recorded["recording"])["races"] == []
    assert answer("explore", HIDDEN, "--schedules=50")["failures"] == []
    (failure,) = answer("explore", HIDDEN, "--check=all", "-o", tmp_path, status=1)["failures"]
    late, early = line_of(HIDDEN, "under the lock"), line_of(HIDDEN, "after the lock")
    acts = [(act["operation"], act["line"]) for act in failure["outcome"]["acts"]]
    assert acts == [("write", late), ("read", early), ("allocate", line_of(HIDDEN, "allocation"))]
    assert {late, early} <= {line["line"] for line in failure["story"]}
    assert failure["preemptions"] <= 1


def test_a_sync_recording_is_refused_with_the_fix(tmp_path):
    recorded = record_c(tmp_path, "int main(void) { return 0; }", "--order", "sync")
    assert "--order memory" in answer("races", recorded["recording"], status=2)["error"]["message"]


def test_a_replay_that_differs_gives_no_answer(places, monkeypatch):
    recording = ringprint.load_recording(places)
    other = recording.context.model_copy(update={"args": ("another",)})
    monkeypatch.setattr(type(recording), "context", other)
    with pytest.raises(ringprint.NoAnswer, match="another run"):
        ringprint.find_races(recording)


def entry(kind, address=0, value=0, operation=0, bits=0):
    return struct.pack("<QQIBBH", address, value, 0, kind, bits, operation)


def races_in(recording, *entries):
    with open_detector(ringprint.load_recording(recording)) as detector:
        detector.feed(b"".join(entries))
        return [[access.thread for access in race.accesses] for race in detector.report.races]


@pytest.mark.parametrize(
    "trace",
    [
        b"\xff" * 24,
        b"\xff" * 16 + bytes(8),
        bytes(23),
        entry(LOG, value=2) + bytes(8),
        entry(LOG, value=1) + bytes(8),  # of a site that nothing has declared
        entry(THREAD, address=1),
    ],
    ids=range(6),
)
def test_a_senseless_trace_gives_no_answer(places, trace):
    with pytest.raises(ringprint.NoAnswer, match="trace"):
        races_in(places, trace)


def test_threads_that_come_and_go_keep_their_races_and_their_numbers(places):
    """Each of 3,000 is ordered after the one before, apart from the second, which races."""
    write, count = (entry(ACCESS, HEAP + offset, 8, bits=Hook.WRITE) for offset in (0, 8))
    cell = HEAP + 64
    post, wait = entry(CALL, cell, 0, Sync.SEM_POST), entry(RETURN, cell, 0, Sync.SEM_WAIT)
    trace = []
    for id in range(1, 3001):
        work = {2: [post, write], 3000: [write]}.get(id, [count, post])
        life = [entry(THREAD, STACK_TOP, id), *work, entry(CALL, 0, 0, Sync.THREAD_EXIT)]
        trace += [entry(CALL, id, 0, Sync.START), *life, entry(THREAD), wait]
    assert races_in(places, *trace) == [[2, 3000]]


def test_a_crowded_barrier_misses_no_order(places):
    """Three threads call a barrier for two, and the one that called first meets a fourth."""
    barrier, write = HEAP + 64, entry(ACCESS, HEAP, 8, bits=Hook.WRITE)
    arrive, leave = (entry(kind, barrier, 0, Sync.BARRIER) for kind in (CALL, RETURN))
    late, a, b, last = (entry(THREAD, value=id) for id in range(4))
    starts = [entry(CALL, id, 0, Sync.START) for id in (1, 2, 3)]
    before = [entry(CALL, barrier, 2, Sync.INIT), *starts, arrive, a, arrive, b, arrive, a, leave]
    assert races_in(places, *before, last, write, arrive, leave, late, leave, write) == []
    assert races_in(places, *before, last, arrive, leave, write, late, leave, write) == [[3, 0]]
