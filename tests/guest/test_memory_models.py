"""tso and c11: they show what their definitions allow and nothing else, and tell how."""

import pytest
from support import answer, cli, replay
from support.litmus import CLASSICS, STYLES, outcomes_of, parse, reached, styled
from support.models import MODELS, NEEDED_ORDERS, WEAKENINGS, hits_of
from support.oracles import rc11_outcomes, tso_outcomes
from support.searches import failures

MOST_SCHEDULES = 25_000
ORDERED = (MODELS / "ordered.c", "--cflags=-O1")
# Each classic's weak outcome, and the styles in which C11 is known to allow it.
UNORDERED = {"relaxed", "acquire and release", "acq_rel fences"}
KNOWN = {
    "store buffering": ("00110", UNORDERED),
    "message passing": ("10110", {"relaxed"}),
    "load buffering": ("11110", set()),
    "IRIW": ("1010110", UNORDERED),
    "write-to-read causality": ("110110", {"relaxed"}),
    "coherence": ("121200", set()),
    "2+2W": ("110", UNORDERED),
}


@pytest.mark.parametrize("name", CLASSICS)
def test_the_oracles_agree_with_what_is_known_of_the_classics(name):
    weak, styles = KNOWN[name]
    for style in STYLES:
        threads = parse(styled(CLASSICS[name], style))
        consistent = tso_outcomes(threads, buffers_stores=False)
        expected = consistent | ({weak} if style in styles else set())
        assert weak not in consistent
        assert rc11_outcomes(threads) == (expected, expected)
        assert tso_outcomes(threads) == (expected if name == "store buffering" else consistent)


@pytest.mark.parametrize(
    ("model", "test"),
    [
        *(("c11", styled(test, style)) for test in CLASSICS.values() for style in STYLES),
        *(("tso", test) for test in CLASSICS.values()),
        *(("tso", styled(CLASSICS["store buffering"], style)) for style in list(STYLES)[1:]),
        ("c11", "Wx1 Wy1:r Wy3 | Xy2 | Ry:a Rx"),  # release sequences
        ("c11", "Wx1 Cy10:s- | Wy2:s Cx21:s-"),  # a swap that fails has an order of its own
        ("tso", "Wx1:m Rx:m Ry:m | Wy1:p Ry:p Rx:p"),  # a thread sees its own stores early
        ("tso", "Wx1 Rw | Ww2 Rx Rz | Wz3 F:m Ry"),
    ],
)
def test_a_litmus_test_has_the_weak_outcomes_that_its_model_allows_and_no_others(model, test):
    allowed, _ = outcomes_of(test, model)
    weak = allowed - tso_outcomes(parse(test), buffers_stores=False)
    assert weak <= reached(test, model, allowed, weak, MOST_SCHEDULES) <= allowed


def test_what_is_out_of_reach_under_c11_is_as_the_manual_says():
    test = "Wx1:s Wy1 | Ry Wx2:s"
    allowed, within_reach = outcomes_of(test, "c11")
    assert allowed - within_reach == {"1110"}
    assert reached(test, "c11", allowed, within_reach, MOST_SCHEDULES) == within_reach


@pytest.mark.parametrize("name", NEEDED_ORDERS)
def test_a_correct_structure_passes_all_checks(name):
    assert not hits_of("structures", [name], "c11", 150)


@pytest.mark.parametrize(("name", "order"), WEAKENINGS)
def test_it_is_caught_with_any_one_order_weakened(name, order):
    assert hits_of("structures", [name, order], "c11", MOST_SCHEDULES)


def test_tso_finds_the_missing_fence_that_x86_needs_and_no_other():
    assert hits_of("structures", ["deque", "take"], "tso", MOST_SCHEDULES, check="none")
    assert not hits_of("structures", ["deque", "push"], "tso", 200, check="none")


@pytest.mark.parametrize("model", ["tso", "c11"])
def test_calls_reused_memory_and_mixed_sizes_keep_their_order_and_loops_end(model):
    cases = [[], ["older_store_released", *["by_private_update"] * (model == "tso")]]
    assert not any(hits_of("ordered", each, model, 40) for each in cases)


def test_a_relaxed_flag_in_their_place_does_not():
    assert hits_of("ordered", ["by_relaxed_flag"], "c11", 2000)


def story_of(failure):
    return [line["action"] for line in failure["story"] if line["is_unusual"]]


def test_a_stale_load_is_shrunk_told_and_replayed(tmp_path):
    options = ("--memory-model", "c11", "-o", tmp_path, "--", "stale_for_ever")
    (failure,) = failures(*ORDERED, *options)
    assert failure["outcome"]["description"].startswith("livelock")
    assert story_of(failure) == ["reads shared.data = 0, though thread 1 has stored 1"]
    assert replay(failure["recording"])["outcome"] == failure["outcome"]


def test_so_is_a_store_that_is_overtaken(tmp_path):
    (failure,) = failures(*ORDERED, "--memory-model", "c11", "-o", tmp_path, "--", "overtaken")
    assert story_of(failure) == [
        "writes shared.data = 2, but thread 1's store of 1 counts as later"
    ]


def test_races_follow_the_store_that_was_read_in_a_search_and_in_its_recording(tmp_path):
    options = ("--memory-model", "c11", "--check", "races", "-o", tmp_path)
    (failure,) = failures(*ORDERED, *options, "--", "newer_store_released")
    assert failure["outcome"]["kind"] == "race"
    assert len(answer("races", failure["recording"], status=1)["races"]) == 1


@pytest.mark.parametrize("option", ["--memory-model=tso", "--check=all"])
def test_what_needs_plain_accesses_is_refused_where_they_have_no_hooks(option):
    finished = cli("explore", *ORDERED, option, "--order", "sync")
    assert finished.status == 2
    assert "--order sync" in finished.stderr
