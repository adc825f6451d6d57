"""Under the seeded scheduler, a fingerprint is a function of program, scenario and seed."""

import pytest
from support import ROOT, answer, cli_process, record, replay, round_trip, write

SCENARIO = """
    [program]
    sources = ["amplifier.c"]
    args = ["3", "300"]
    files = ["unread.txt"]
    [record]
    scheduler = "seeded"
    seed = 7
    clock = 2030-01-01T00:00:00Z
"""


def lay_out(folder, scenario=SCENARIO, text="one"):
    write(folder / "amplifier.c", (ROOT / "scenarios" / "amplifier.c").read_text())
    write(folder / "unread.txt", text)
    return write(folder / "pinned.toml", scenario)


def test_another_folder_name_cache_transport_and_ring_give_the_same_fingerprint(tmp_path):
    first = record(lay_out(tmp_path / "here"), tmp_path / "a")
    elsewhere = lay_out(tmp_path / "somewhere, else" / "déep")
    elsewhere = elsewhere.rename(elsewhere.with_stem("under another name"))
    second = cli_process(
        *("record", elsewhere, "-o", tmp_path / "b", "--json", "--transport=qmp", "--ring=64K"),
        env={"RINGPRINT_CACHE": tmp_path / "cold"},
    ).json
    assert first["fingerprint"] == second["fingerprint"]
    for name in ("kernel.elf", "program.elf"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert replay(first, "--parallel")["fingerprint"] == first["fingerprint"]


@pytest.mark.parametrize(
    ("old", "new", "text", "key"),
    [
        ("seed = 7", "seed = 8", "one", "seed"),
        ("2030", "2031", "one", "epoch_ns"),
        ('"300"]', '"300", "unused"]', "one", "args"),
        ("", "", "two", "files"),
    ],
)
def test_one_changed_input_changes_it_and_diff_names_that_input(tmp_path, old, new, text, key):
    record(lay_out(tmp_path / "a"), tmp_path / "a.rec")
    record(lay_out(tmp_path / "b", SCENARIO.replace(old, new), text), tmp_path / "b.rec")
    difference = answer("diff", tmp_path / "a.rec", tmp_path / "b.rec", status=1)
    assert [change["key"] for change in difference["context_changes"]] == [key]


def test_seeds_give_different_interleavings(tmp_path):
    scenario = lay_out(tmp_path)
    outputs = {record(scenario, tmp_path / str(n), "--seed", n)["output"] for n in range(4)}
    assert len(outputs) == 4


def test_the_clock_jumps_when_all_threads_sleep(tmp_path):
    source = """
        #include <stdio.h>
        #include <time.h>
        #include <unistd.h>
        int main(void) {
            time_t start = time(0);
            sleep(86400);
            printf("%ld\\n", time(0) - start);
        }
    """
    assert round_trip(tmp_path, source, "--scheduler", "seeded")["output"] == "86400\n"
