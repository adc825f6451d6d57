"""The kernel's settings, and a kind of choice that one of them turns on."""

import struct

import pytest
from ringprint.engines.rings import boot
from ringprint.engines.rings.protocol import Settings
from support import PROGRAMS, answer, cli, record, replay

PROGRAM = PROGRAMS / "longest_waiter.c"
SEEDED = ("--scheduler", "seeded")
IN_ORDER = "." * 12


def give_settings(monkeypatch, data):
    monkeypatch.setattr(boot, "Settings", lambda **_: data)


@pytest.mark.parametrize(
    "data",
    [struct.pack("<I", 2), bytes(Settings()), bytes(Settings(protocol=2)) + b"\xff" * 64],
    ids=["shorter", "zero", "longer"],
)
def test_the_kernel_takes_the_settings_that_it_knows(monkeypatch, tmp_path, data):
    give_settings(monkeypatch, data)
    assert record(PROGRAM, tmp_path / "rec", *SEEDED)["output"] == IN_ORDER


def test_the_kernel_refuses_settings_of_another_protocol(monkeypatch, tmp_path):
    give_settings(monkeypatch, bytes(Settings(protocol=9)))
    finished = cli("record", PROGRAM, "-o", tmp_path / "rec")
    assert finished.status == 3
    assert "protocol 0x9" in finished.stderr


def test_a_choice_that_is_not_turned_on_goes_the_usual_way():
    assert answer("explore", PROGRAM, "--schedules", 50)["failures"] == []


def test_the_seed_makes_a_choice_of_any_kind(monkeypatch, tmp_path):
    give_settings(monkeypatch, bytes(Settings(any_waiter=1)))
    recorded = record(PROGRAM, tmp_path / "rec", *SEEDED)
    assert set(recorded["output"]) == {".", "x"}
    assert replay(recorded)["fingerprint"] == recorded["fingerprint"]


def test_a_choice_of_any_kind_is_searched_shrunk_and_replayed(monkeypatch, tmp_path):
    give_settings(monkeypatch, bytes(Settings(any_waiter=1)))
    (failure,) = answer("explore", PROGRAM, "-o", tmp_path / "found", status=1)["failures"]
    assert failure["preemptions"] == 0
    replayed = replay(failure["recording"])
    assert replayed["fingerprint"] == failure["fingerprint"]
    assert replayed["output"].startswith(IN_ORDER[1:] + "x")
