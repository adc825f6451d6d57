"""What a policy does to a running program, and what is refused as a policy."""

import errno
import json
import shutil
from datetime import timedelta

import pytest
from ringprint.base.resources import SCENARIOS
from ringprint.policy.evaluate import Request
from ringprint.policy.requests import outward_calls
from ringprint.policy.resolve import load_policy
from ringprint.recording.layout import Ruling, Syscall
from support import PROGRAMS, answer, cli, record, replay, write
from support.forging import edit_manifest
from support.policies import (
    ANYTHING,
    START,
    edit_claim,
    make_token,
    record_requests,
    rulings,
)

ALLOWED = Ruling.ALLOWED
WORDS = ["odata/a", "r3,4", "w2,3", "r0,9", "c0", "c1", "e5000", "x3", "r3,1", "|", "w1,2"]


def test_an_event_keeps_the_whole_request(tmp_path):
    recording = record_requests(tmp_path, {"grant": [ANYTHING]}, WORDS)
    requests = [call.request for call in outward_calls(recording)]
    clocks = [request.clock for request in requests]
    assert clocks == sorted(clocks)
    assert 0 <= clocks[0] - int(START.timestamp()) * 10**9 < 10**9
    expected = [
        (Syscall.SPAWN, 0, b"", False, 0),
        (Syscall.OPEN, 0, b"data/a", True, 0),
        (Syscall.READ, 0, b"data/a", True, 4),
        (Syscall.WRITE, 0, b"stderr", False, 3),
        (Syscall.READ, 0, b"stdin", False, 9),
        (Syscall.CLOCK, 0, b"realtime", False, 0),
        (Syscall.CLOCK, 0, b"monotonic", False, 0),
        (Syscall.ENTROPY, 0, b"", False, 5000),
        (Syscall.READ, 0, b"", True, 1),
        (Syscall.WRITE, 1, b"stdout", False, 2),
    ]
    requests.sort(key=lambda request: request.thread)
    assert requests == [Request(*row, r.clock) for row, r in zip(expected, requests, strict=True)]


def test_without_a_policy_nothing_is_decided(tmp_path):
    calls = list(outward_calls(record_requests(tmp_path, None, WORDS)))
    assert len(calls) == 10
    assert {(c.entry.decision, c.entry.clock, c.entry.grant) for c in calls} == {(0, 0, 0)}


def test_an_empty_policy_denies_everything_and_no_bytes_move(tmp_path):
    recording = record_requests(tmp_path, {}, WORDS)
    assert rulings(recording) == [Ruling.NO_GRANT] * 10
    assert {call.entry.result for call in outward_calls(recording)} == {-errno.EACCES}
    assert not any(event.io for event in recording.events())
    assert {event.thread for event in recording.events()} == {0}


def test_a_denial_spends_no_budget_and_moves_no_offset(tmp_path):
    policy = {
        "grant": [{"syscall": "open"}, {"syscall": "read", "budget": 2}],
        "guard": [{"kind": "max-bytes", "limit": 4}],
    }
    recording = record_requests(tmp_path, policy, ["otop", "r3,4", "r3,5", "r3,4", "r3,4"])
    assert rulings(recording)[1:] == [ALLOWED, Ruling.TOO_LARGE, ALLOWED, Ruling.BUDGET_SPENT]
    assert b"".join(recording.output(3)) == b"the byte"


def test_moving_only_the_clock_past_the_expiry(tmp_path):
    def decided(**terms):
        recording = record_requests(tmp_path, {"grant": [ANYTHING | terms]}, ["s50", "w1,1"])
        return next(outward_calls(recording)), rulings(recording)[0]

    microseconds = decided()[0].request.clock // 1000 - int(START.timestamp()) * 10**6
    then, tick = START + timedelta(microseconds=microseconds), timedelta(microseconds=1)
    assert decided(not_before=then, expires_at=then + tick)[1] == ALLOWED
    assert decided(not_before=then + tick)[1] == Ruling.NOT_YET_VALID
    assert "denied: capability has expired" in decided(expires_at=then)[0].event.describe()


def test_path_roots_cannot_be_left(tmp_path):
    inside = ["data/a", "./data/deep/b", "data/..a"]
    outside = ["data-secret/c", "data/../top", "data/deep/../../top", "data/..", "/data/a", "top"]
    invalid = ["data/a~", ""]
    policy = {"grant": [ANYTHING], "guard": [{"kind": "path-roots", "roots": ["data"]}]}
    words = [f"o{path}" for path in inside + outside + invalid] + ["O", "w1,1"]
    assert rulings(record_requests(tmp_path, policy, words)) == (
        [ALLOWED] * 3 + [Ruling.OUTSIDE_ROOTS] * 6 + [Ruling.GUARD_FAILED] * 3 + [ALLOWED]
    )


def test_a_stream_is_not_the_file_of_its_name(tmp_path):
    words = ["w1,1", "ostdout", "o../outside"]
    for resource, allowed in (("stdout", 0), ("./stdout", 1), ("./*", 1)):
        found = rulings(
            record_requests(tmp_path, {"grant": [ANYTHING | {"resource": resource}]}, words)
        )
        assert found == [ALLOWED if at == allowed else Ruling.OUT_OF_SCOPE for at in range(3)]


def test_the_checks_come_in_order(tmp_path):
    """A token that fails every check is put right one check at a time."""
    answer("keygen", tmp_path / "ca")
    token = tmp_path / "writer.token"
    terms = {"syscall": "read", "thread": 1, "expires_at": START, "budget": 0}
    policy = {"tokens": [str(token)], "guard": [{"kind": "max-bytes", "limit": 0}]}

    def ruling(*, forged=False):
        make_token(token, tmp_path / "ca.key", terms)
        if forged:
            edit_claim(token, lambda claim: claim["terms"].update(resource="stdout"))
        return rulings(record_requests(tmp_path, policy, ["w1,1"]))[0]

    assert ruling(forged=True) == Ruling.UNTRUSTED_ISSUER
    policy["trusted_issuers"] = [str(tmp_path / "ca.pub")]
    assert ruling(forged=True) == Ruling.BAD_SIGNATURE
    assert ruling() == Ruling.EXPIRED
    del terms["expires_at"]
    assert ruling() == Ruling.WRONG_THREAD
    terms["thread"] = 0
    assert ruling() == Ruling.OUT_OF_SCOPE
    terms["syscall"] = "write"
    assert ruling() == Ruling.TOO_LARGE
    del policy["guard"]
    assert ruling() == Ruling.BUDGET_SPENT
    terms["budget"] = 1
    assert ruling() == ALLOWED


def test_parallel_threads_share_a_budget_and_replay(tmp_path):
    policy = {"grant": [{"syscall": "spawn"}, {"syscall": "write", "budget": 500}]}
    words = (["|"] + ["w1,1"] * 400) * 3
    recording = record_requests(tmp_path, policy, words, "parallel")
    assert len(b"".join(recording.output())) == 500
    replay(recording.path)
    replay(recording.path, "--parallel")
    answer("recheck", recording.path, "--against", tmp_path / "run/requests.toml")


def test_the_fingerprint_covers_a_grant_that_is_never_used(tmp_path):
    policies = [None, {}, {"grant": [ANYTHING]}, {"grant": [ANYTHING | {"budget": 1}]}]
    assert len({record_requests(tmp_path, policy, []).fingerprint for policy in policies}) == 4


def test_libc_passes_a_denial_on(tmp_path):
    shutil.copy(PROGRAMS / "libc/denied.c", tmp_path)
    text = '[program]\nsources = ["denied.c"]\nfiles = ["denied.c"]\n[policy]\n'
    recorded = record(write(tmp_path / "denied.toml", text), tmp_path / "denied.rec")
    assert (recorded["outcome"]["kind"], recorded["outcome"]["status"]) == ("exit", 0)
    assert recorded["output"] == ""
    replay(recorded)


@pytest.mark.parametrize(
    ("policy", "advice"),
    [
        ('grant = [{syscall = "wirte"}]', 'Did you mean "write"?'),
        ('grant = [{syscall = "write", expires = 2030-01-01}]', "Did you mean expires_at?"),
        ("grant = [{budget = 1}]", "syscall is missing"),
        ('grant = [{syscall = "*", budget = -1}]', "write 0 or more"),
        ('grant = [{syscall = "*", expires_at = "soon"}]', "write a date-time"),
        ('grant = [{syscall = "*", not_before = 2031-01-01, expires_at = 2030-01-01}]', "never"),
        ('grant = [{syscall = "open", resource = "*.txt"}]', '"data/*"'),
        ('grant = [{syscall = "spawn", resource = "x"}]', "has no resource"),
        (f'grant = [{{syscall = "open", resource = "{"é" * 128}"}}]', "254 bytes"),
        ("grant = [" + '{syscall = "*"},' * 65 + "]", "at most 64"),
        ('guard = [{kind = "max-bytes"}]', "limit = 4096"),
        ('guard = [{kind = "path-roots", limit = 1}]', 'roots = ["data"]'),
        ('tokens = ["absent.token"]', "there is no"),
        ('tokens = ["main.c"]', "is not a token"),
        ('tokens = ["."]', "Cannot read the token"),
        ('trusted_issuers = ["main.c"]', "not an Ed25519 public key"),
    ],
    ids=lambda text: text[:40],
)
def test_a_wrong_policy_is_bad_input(tmp_path, policy, advice):
    write(tmp_path / "main.c", "int main(void) {}")
    scenario = write(tmp_path / "s.toml", f'[program]\nsources = ["main.c"]\n[policy]\n{policy}')
    error = answer("record", scenario, "-o", tmp_path / "rec", status=2)["error"]
    assert advice in error["message"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_token_that_an_editor_saved_again_is_the_same(tmp_path, encoding):
    text = (SCENARIOS / "capabilities-main.token").read_text()
    policy = write(tmp_path / "p.toml", '[policy]\ntokens = ["token"]')
    (tmp_path / "token").write_text(f"{text}\r\n", encoding)
    assert load_policy(policy).grants[0].token == text


def test_grant_replaces_a_file_only_when_forced_and_never_its_key(tmp_path):
    key, token = answer("keygen", tmp_path / "ca")["private"], write(tmp_path / "token", "mine")
    command = ("grant", "--syscall", "write", "--key", key, "-o")
    assert cli(*command, token).status == 2
    assert token.read_text() == "mine"
    assert cli(*command, key, "--force").status == 2
    assert cli(*command, token, "--force").status == 0
    assert json.loads(token.read_text())["payloadType"].endswith("capability+json")


@pytest.mark.parametrize(
    "edit",
    [
        lambda policy: policy.update(grants=policy["grants"] * 65),
        lambda policy: policy["grants"][0]["terms"].update(resource="x" * 255),
        lambda policy: policy["grants"][0]["terms"].update(budget=str(1 << 64)),
        lambda policy: policy["grants"][0]["terms"].update(syscall="exit"),
    ],
)
def test_a_recorded_policy_past_the_limits_reaches_no_kernel(tmp_path, edit):
    path = record_requests(tmp_path, {"grant": [ANYTHING]}, []).path
    edit_manifest(path, lambda body: edit(body["context"]["policy"]))
    replay(path, status=20)
