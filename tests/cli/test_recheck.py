"""`recheck`: what another policy would have decided."""

from pathlib import Path

import pytest
from ringprint.recording import open_recording
from ringprint.recording.layout import Lane, Ruling
from support import ROOT, answer, record, write
from support.forging import edit_manifest, rewritten, streams_of
from support.policies import ANYTHING, after, policy_file, record_requests

MAX_BYTES = {"kind": "max-bytes", "limit": 4}
ROOTS = {"kind": "path-roots", "roots": ["data"]}


@pytest.fixture
def capabilities(tmp_path):
    return Path(record("capabilities", tmp_path / "capabilities.rec")["recording"])


def recheck(path, policy, *options, status=1):
    against = policy_file(path.parent / "candidate.toml", policy)
    return answer("recheck", path, "--against", against, *options, status=status)


def classes(result):
    return [change["class"] for change in result["changes"]]


def test_the_bundled_scenario_is_refused_for_three_reasons(capabilities, monkeypatch):
    monkeypatch.setenv("RINGPRINT_QEMU", str(capabilities / "absent"))
    result = recheck(capabilities, {"grant": [ANYTHING]})
    assert [change["recorded"]["reason"] for change in result["changes"]] == [
        "capability's budget is spent",
        "capability has an untrusted issuer",
        "capability has expired",
    ]
    assert classes(result) == ["verdict"] * 3
    assert "acted differently" in result["note"]
    assert result["checks"]["signature"] == "not_checked"
    recording = open_recording(capabilities)
    for change in result["changes"]:
        assert recording.event(change["cpu"], change["id"]).name == "entropy"
    own = ROOT / "scenarios/capabilities.toml"
    assert answer("recheck", capabilities, "--against", own)["changes"] == []


def test_each_class_of_change(tmp_path):
    policy = {"grant": [{"syscall": "open"}, {"syscall": "read"}], "guard": [MAX_BYTES]}
    path = record_requests(tmp_path, policy, ["otop", "r3,5", "w1,1"]).path
    grants = [*policy["grant"], {"syscall": "write", "budget": 0}]
    result = recheck(path, {"grant": grants, "guard": [ROOTS, MAX_BYTES]})
    assert classes(result) == ["verdict", "guard", "reason"]
    assert result["changes"][1]["recorded"]["guard"] == "max-bytes"
    assert result["changes"][1]["candidate"]["guard"] == "path-roots"
    renumbered = {"grant": policy["grant"][::-1], "guard": [ROOTS | {"roots": ["."]}, MAX_BYTES]}
    assert recheck(path, renumbered, status=0)["requests"] == 3


def test_budgets_and_expiry_are_decided_anew(tmp_path):
    words = ["w1,1", "w1,2", "s9000", "w1,3"]
    path = record_requests(tmp_path, {"grant": [ANYTHING]}, words).path
    for terms, sizes in (({"budget": 1}, ["2", "3"]), ({"expires_at": after(9000)}, ["3"])):
        changes = recheck(path, {"grant": [ANYTHING | terms]})["changes"]
        assert [change["request"]["size"] for change in changes] == sizes


def test_a_run_without_a_policy_has_its_requests_but_not_their_times(tmp_path):
    words = ["o./data/a", "r3,1", "x3", "otop", "r3,1", "c1"]
    path = record_requests(tmp_path, None, words).path
    grants = [ANYTHING | {"resource": "data/*"}, ANYTHING | {"resource": "monotonic"}]
    changes = recheck(path, {"grant": grants})["changes"]
    assert [change["request"]["resource"] for change in changes] == ["top", "top"]
    assert "changes" not in recheck(
        path, {"grant": [ANYTHING | {"not_before": after(1)}]}, status=3
    )


@pytest.mark.parametrize("key", ["tokens", "trusted_issuers"])
def test_a_missing_prerequisite_is_no_denial(capabilities, key):
    assert "changes" not in recheck(capabilities, {key: ["absent"]}, status=3)


def test_a_misspelt_table_does_not_allow_everything(capabilities, tmp_path):
    against = write(tmp_path / "typo.toml", "[polcy]")
    result = answer("recheck", capabilities, "--against", against, status=2)
    assert "Did you mean policy?" in result["error"]["message"]


def test_an_edited_decision_fails_authentication_and_cannot_be_derived(capabilities, tmp_path):
    keys = answer("keygen", tmp_path / "alice")
    allow_all, with_key = {"grant": [ANYTHING]}, ("--key", keys["public"])
    recheck(capabilities, allow_all, *with_key, status=20)
    answer("sign", capabilities, "--key", keys["private"])
    assert recheck(capabilities, allow_all, *with_key)["checks"]["signature"] == "passed"

    recording = open_recording(capabilities)
    streams = streams_of(recording)
    for cpu in range(recording.context.cpus):
        decisions = streams[cpu, Lane.SYSCALL]
        is_denial = (decisions["decision"] == Ruling.EXPIRED) & (decisions["result"] < 0)
        decisions["decision"][is_denial] = Ruling.ALLOWED
    forged = rewritten(recording, tmp_path / "forged.rec", streams).path
    answer("verify", forged)
    recheck(forged, allow_all, *with_key, status=20)
    assert "cannot be derived" in recheck(forged, allow_all, status=3)["error"]["message"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda policy: policy.update(trusted_issuers=[]),
        lambda policy: policy["grants"][2]["terms"].update(resource="stdin"),
        lambda policy: policy["grants"][2].update(token="{}"),
    ],
)
def test_recorded_tokens_are_checked_again(capabilities, edit):
    edit_manifest(capabilities, lambda body: edit(body["context"]["policy"]))
    assert "grant 3" in recheck(capabilities, {}, status=3)["error"]["message"]
