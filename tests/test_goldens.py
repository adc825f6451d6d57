"""Evidence from earlier real runs, which every later release must verify and replay."""

import json

import pytest
from ringprint import RingprintError
from ringprint.engines.whole_machine.pins import check_pins
from ringprint.qemu.find import find_qemu
from ringprint.recording import open_recording
from support import answer, replay, second_verifier
from support.samples import GOLDENS

FINGERPRINTS = json.loads((GOLDENS / "fingerprints.json").read_text())


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_a_golden_recording_verifies(name):
    checks = answer("verify", GOLDENS / name, "--expect", FINGERPRINTS[name])["checks"]
    assert checks["integrity"] == checks["fingerprint"] == "passed"
    assert second_verifier.fingerprint(GOLDENS / name) == FINGERPRINTS[name]


@pytest.mark.parametrize("name", FINGERPRINTS)
def test_a_golden_recording_replays(name):
    context = open_recording(GOLDENS / name).context
    if context.route == "unmodified":
        try:
            check_pins(context, find_qemu(), has_kernel=True)
        except RingprintError as error:
            pytest.skip(f"QEMU's own log needs the QEMU that wrote it: {error}")
    assert replay(GOLDENS / name)["fingerprint"] == FINGERPRINTS[name]


@pytest.mark.parametrize("role", ["recorder", "replayer"])
def test_a_golden_receipt_verifies(role):
    receipts = answer("verify", GOLDENS / "paper", "--key", GOLDENS / f"{role}.pub")["receipts"]
    assert [receipt["role"] for receipt in receipts] == [role]


def test_the_golden_proof_verifies():
    event = answer("verify", GOLDENS / "paper.proof", "--expect", FINGERPRINTS["paper"])["event"]
    assert event["entries"][0]["lock.operation"] == "lock"
