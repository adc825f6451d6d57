"""prove, and verify on a proof."""

import base64
import json

import numpy as np
import pytest
from ringprint.base.errors import BadEvidence
from ringprint.evidence import check_proof, prove
from ringprint.recording import codec
from ringprint.recording.events import entry_fields
from ringprint.recording.layout import COMPONENTS, DENSE, Lane
from support import answer, cli
from support.forging import DAMAGE, flipped, sealed
from support.samples import GOLDENS, busiest_cpu, golden, long_recording


def proving(recording, component, cpu, event, output):
    return recording.path, "--component", component, "--cpu", cpu, "--event", event, "-o", output


@pytest.mark.parametrize("lane", COMPONENTS, ids=repr)
def test_any_block_of_any_stream_can_be_proved(lane):
    recording, proved = long_recording(), 0
    for cpu, lanes in enumerate(recording.streams):
        rows = lanes[lane].rows(0, lanes[lane].entries)
        for at in {*range(0, len(rows), 5000), *range(len(rows))[-1:]}:
            event = at if lane in DENSE else int(rows["event"][at])
            proof = prove(recording, lane.label, cpu, event)
            shown = check_proof(proof)
            assert (shown.fingerprint, shown.cpu, shown.id) == (recording.fingerprint, cpu, event)
            own = [entry_fields(lane, each) for each in lanes[lane].of_events(event, event + 1)]
            assert list(shown.entries) == (own[: len(shown.entries)] if shown.at_edge else own)
            assert shown.disclosed <= 1024
            assert len(proof) < 32 << 10
            proved += 1
    assert proved


def test_a_proof_is_checked_with_nothing_else_at_hand(tmp_path):
    recording, proof = golden("wordcount"), tmp_path / "proof"
    taken = next(event for event in recording.events() if event.name == "lock")
    answer("prove", *proving(recording, "lock", taken.cpu, taken.id, proof))
    found = answer("verify", proof, "--expect", recording.fingerprint)
    assert found["checks"] == {
        "integrity": "passed",
        "signature": "not_checked",
        "fingerprint": "passed",
    }
    assert f"address={taken.entry.address:#x} operation=lock" in cli("verify", proof).stdout
    other = answer("verify", proof, "--expect", golden().fingerprint, status=20)
    assert (other["checks"]["fingerprint"], other["event"]) == ("failed", None)
    keyed = answer("verify", proof, "--key", GOLDENS / "recorder.pub", status=20)
    assert keyed["checks"]["signature"] == "failed"


def test_what_cannot_be_proved_is_bad_input(tmp_path):
    proof = tmp_path / "proof"
    for recording, *what, complaint in [
        (golden(), "lock", 0, 0, "Try --component syscall"),
        (golden(), "event", 4, 0, "no CPU 4"),
        (golden(), "event", 0, 10**20, "no event"),
        (golden(), "schedule", 0, 0, "schedule"),
        (golden("capabilities"), "event", 0, 0, "FNV"),
    ]:
        failed = answer("prove", *proving(recording, *what, proof), status=2)
        assert complaint in failed["error"]["message"]
    assert not proof.exists()


def test_a_file_is_replaced_only_when_asked(tmp_path):
    arguments = proving(golden(), "event", 0, 0, tmp_path / "proof")
    (tmp_path / "proof").write_text("mine")
    answer("prove", *arguments, status=2)
    assert (tmp_path / "proof").read_text() == "mine"
    answer("prove", *arguments, "--force")
    answer("verify", tmp_path / "proof")


def test_damage_to_a_proof_is_found(tmp_path):
    data = (GOLDENS / "paper.proof").read_bytes()
    for name, damage in DAMAGE.items():
        (tmp_path / "proof").write_bytes(damage(data))
        answer("verify", tmp_path / "proof", status=2 if name == "emptied" else 20)
    for byte in range(len(data)):
        with pytest.raises(BadEvidence):
            check_proof(flipped(data, byte * 8 + byte % 8))


def test_a_forger_who_repairs_the_checksum_still_fails():
    recording = long_recording()
    cpu = busiest_cpu(recording)
    body = json.loads(prove(recording, "registers", cpu, 2100))
    rows = np.array(recording.streams[cpu][Lane.REGISTERS].block(2))
    rows["pc"][2100 % 1024] += 1
    check_proof(sealed(body))
    for change in [
        {"data": base64.b64encode(codec.encode(rows.view("u1").data, 64)).decode()},
        {"block": 3, "event": 2100 + 1024},
        {"event": 5},
        {"component": "syscall"},
        {"component": "schedule"},
        {"cpu": 1 - cpu},
        {"cpu": -1},
        {"cpus": 3},
        {"entries": body["entries"] + 1},
        {"entries": 0},
        {"hash": "sha256"},
        {"hash": "fnv1a256"},
        {"stream_path": body["stream_path"][::-1]},
        {"component_path": []},
        {"top_path": body["top_path"] * 2},
    ]:
        with pytest.raises(BadEvidence):
            check_proof(sealed(body | change))
