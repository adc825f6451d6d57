"""The names that docs/reference/python.md promises."""

import subprocess
import sys

import pytest
import ringprint
from ringprint.recording.layout import NONE
from support import ROOT


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return ringprint.record("bank", tmp_path_factory.mktemp("api") / "rec", cpus=3, args=[3, 20])


def test_every_public_name_is_documented_and_is_no_module():
    manual = (ROOT / "docs/reference/python.md").read_text()
    for name in ringprint.__all__:
        assert f"`{name}" in manual
        assert callable(getattr(ringprint, name))


def test_importing_and_help_load_nothing_heavy():
    script = """
import sys, ringprint.cli.app
ringprint.cli.app.execute(["--help"])
sys.exit(" ".join({"numpy", "pydantic", "rich", "cryptography"} & set(sys.modules)) or 0)
"""
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)


def test_record_and_replay_print_nothing(recorded, capfd):
    said = []
    replayed = ringprint.replay(recorded, perturb="syscall-result", progress=said.append)
    assert (replayed.verdict, replayed.first_divergence.replayed) == ("diverged", "42")
    assert "replaying bank" in said
    assert capfd.readouterr() == ("", "")
    with pytest.raises(ringprint.BadInput, match="not kept"):
        ringprint.diff(recorded, replayed.execution)


def test_run_raises_what_gives_no_verdict():
    assert not ringprint.run("bank", timeout="1ms", scheduler="seeded").passed
    with pytest.raises(ringprint.BadInput, match="-mavx"):
        ringprint.run("bank", cflags=["-mavx"])


def test_the_table_of_events_agrees_with_the_decoded_events(recorded):
    table = ringprint.events(recorded)
    assert len(table) == recorded.events
    assert all(table.dtype[name].shape == () for name in table.dtype.names)  # as pandas needs
    for row, event in zip(table, ringprint.load_recording(recorded).events(), strict=True):
        for name in ("cpu", "id", "lamport", "kind", "name", "pc"):
            assert row[name] == getattr(event, name)
        assert row["thread"] == (-1 if event.thread is None else event.thread)
        assert row["address"] == getattr(event.entry, "address", 0)
        assert row["result"] == getattr(event.entry, "result", 0)
        assert row["next_thread"].astype("u4") == getattr(event.entry, "next", NONE)
        assert tuple(row[f"vector_{cpu}"] for cpu in range(3)) == event.vector
