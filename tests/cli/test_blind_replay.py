"""challenge, replay of a kit, and verify --claim."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
import ringprint
from ringprint.base import canonical
from ringprint.evidence import blind, load_private_key, load_public_key
from ringprint.evidence.signing import Envelope, PrivateKey, public_hex
from ringprint.recording.kit import open_kit
from ringprint.recording.layout import COMPONENTS
from support import PROGRAMS, answer, cli, record, record_c, replay, tiny_images
from support.forging import flipped, rewritten, sealed, streams_of
from support.samples import golden

CLAIM = Path("audit/claim.json")


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blind")
    alice, bob, _ = (ringprint.keygen(folder / name) for name in ("alice", "bob", "eve"))
    Path(record_c(folder, PROGRAMS / "cli" / "locked_total.c")["recording"]).rename(folder / "rec")
    made = answer("challenge", folder / "rec", "--key", alice.private, "-o", folder / "audit")
    replay(made["kit"], "--sign", bob.private, "-o", folder / "answer")
    return folder


@pytest.fixture(autouse=True)
def inside(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "copy"))


def verified(*options, path="answer", claim=CLAIM, status=0):
    return answer("verify", path, "--claim", claim, *options, status=status)


def refusal(*arguments, status=2):
    return answer(*arguments, status=status)["error"]["message"]


def payload(path):
    return json.loads(Envelope.decode(Path(path).read_bytes()).payload)


def resign(path, signer, **changes):
    kind = Envelope.decode(Path(path).read_bytes()).payload_type
    body = canonical.dumps(payload(path) | changes)
    Path(path).write_bytes(Envelope.sign(kind, body, load_private_key(Path(signer))).encode())


def answer_with(derived):
    bob = load_private_key(Path("bob.key"))
    Path("answer").write_bytes(blind.signed_answer(blind.read_claim(CLAIM), derived, bob))


def edit_kit(edit):
    path = Path("audit/kit/kit.json")
    body = json.loads(path.read_bytes())
    edit(body)
    path.write_bytes(sealed(body))


def test_an_honest_answer_verifies_without_qemu_recording_or_kit(monkeypatch):
    fingerprint = ringprint.load_recording("rec").fingerprint
    digest = hashlib.sha256(Path("audit/kit/kit.json").read_bytes()).hexdigest()
    shutil.rmtree("rec")
    shutil.rmtree("audit/kit")
    monkeypatch.setenv("RINGPRINT_QEMU", "/absent")
    result = verified("--key", "alice.pub", "--key", "bob.pub", "--expect", fingerprint)
    assert set(result["checks"].values()) == {"passed"}
    alice, bob = (
        hashlib.sha256(load_public_key(Path(name)).public_bytes_raw()).hexdigest()
        for name in ("alice.pub", "bob.pub")
    )
    assert result["parties"] == {"owner": alice, "replayer": bob, "kit_digest": digest}
    assert f"replayer     key {bob[:16]}" in cli("verify", "answer", "--claim", CLAIM).stdout
    assert verified()["checks"]["signature"] == "not_checked"
    assert verified("--expect", "0" * 64, status=20)["checks"]["fingerprint"] == "failed"


def test_an_answer_that_took_no_replay_is_warned_of():
    assert verified("--key", "alice.pub")["warnings"] == []
    # Bob claims Alice's fingerprint himself, with an execution key of his own choice.
    derived = PrivateKey.generate()
    for owner, words in [
        ("eve.key", "No --key is the owner's"),
        ("bob.key", "One key signed both"),
    ]:
        keys = {"owner": load_private_key(Path(owner)), "execution_key": derived}
        resign(CLAIM, owner, **{name: public_hex(key) for name, key in keys.items()})
        answer_with(derived)
        assert words in verified("--key", "bob.pub")["warnings"][0]
        assert words in cli("verify", "answer", "--claim", CLAIM, "--key", "bob.pub").stdout
        verified("--key", "alice.pub", status=20)


def test_claim_and_answer_hold_only_keys_and_digests():
    assert payload(CLAIM).keys() == {
        *("version", "hash", "fingerprint", "kit", "nonce", "owner", "execution_key")
    }
    assert payload("answer").keys() == {"version", "claim", "replayer", "proof"}


def test_a_kit_holds_no_result_and_no_source():
    recording = ringprint.load_recording("rec")
    assert recording.summary.output == "total 12345700\n"
    files = [path for path in Path("audit/kit").rglob("*") if path.is_file()]
    assert {path.stem for path in files} <= {"kit", "kernel", "program", "schedule", "input"}
    everything = b"".join(path.read_bytes() for path in files)
    secrets = [recording.fingerprint, *recording.components.values(), "12345700", "a remark"]
    assert not [secret for secret in secrets if secret.encode() in everything]


def test_all_that_claim_and_kit_hold_gives_no_answer():
    claim, kit = blind.read_claim(CLAIM), open_kit(Path("audit/kit"))
    public = (claim.fingerprint, claim.nonce, claim.execution_key, claim.kit)
    guesses = [PrivateKey.from_private_bytes(bytes.fromhex(each)) for each in public]
    for derived in (*guesses, blind.execution_key(kit, claim.nonce)):
        answer_with(derived)
        assert "does not prove" in verified(status=20)["error"]["message"]


def test_a_perturbed_replay_gives_no_answer():
    replay("rec", "--perturb", "lock-address", "-o", "moved", status=1)
    answer_with(blind.execution_key(ringprint.load_recording("moved"), payload(CLAIM)["nonce"]))
    assert verified(status=20)["checks"]["integrity"] == "failed"
    options = "--perturb", "io", "--sign", "bob.key", "-o", "other"
    assert "--perturb" in refusal("replay", "audit/kit", *options)
    assert "perturbed" in refusal("challenge", "moved", "--key", "alice.key", "-o", "other")


@pytest.mark.parametrize("lane", COMPONENTS, ids=lambda lane: lane.label)
def test_the_key_takes_the_last_byte_of_every_component(lane):
    recording, nonce = ringprint.load_recording("rec"), payload(CLAIM)["nonce"]
    streams = streams_of(recording)
    key = max(key for key, rows in streams.items() if key[1] == lane and len(rows))
    streams[key] = streams[key].copy()
    streams[key].view("u1")[-1] ^= 1
    edited = rewritten(recording, Path("edited"), streams)
    keys = [public_hex(blind.execution_key(each, nonce)) for each in (recording, edited)]
    assert keys[0] == payload(CLAIM)["execution_key"] != keys[1]


def test_a_kit_that_gives_another_execution_is_not_answered():
    edit_kit(lambda body: body["context"].update(args=["another"]))
    replayed = replay("audit/kit", "--sign", "bob.key", "-o", "other", status=1)
    assert (replayed["verdict"], replayed["answer"]) == ("diverged", None)
    assert not Path("other").exists()


def test_an_answer_fits_no_other_claim_on_the_same_recording():
    second = ringprint.challenge("rec", "second", key="alice.key")
    assert "another claim" in verified(claim=second.claim, status=20)["error"]["message"]
    resign("answer", "bob.key", claim=blind.read_claim(second.claim).digest)
    assert "does not prove" in verified(claim=second.claim, status=20)["error"]["message"]


@pytest.mark.parametrize("key", ["fingerprint", "kit"])
def test_an_owner_cannot_claim_what_the_replayer_did_not_run(key):
    resign(CLAIM, "alice.key", **{key: "0" * 64})
    assert "another claim" in verified(status=20)["error"]["message"]


def test_an_answer_cannot_be_put_under_another_name():
    assert verified("--key", "eve.pub", status=20)["checks"]["signature"] == "failed"
    resign("answer", "eve.key")
    assert "signature does not fit" in verified(status=20)["error"]["message"]
    resign("answer", "eve.key", replayer=public_hex(load_private_key(Path("eve.key"))))
    assert "does not prove" in verified("--key", "eve.pub", status=20)["error"]["message"]


@pytest.mark.parametrize("name", ["answer", CLAIM])
def test_damage_anywhere_is_bad_evidence(name):
    whole = Path(name).read_bytes()
    for damaged in (b"", whole + b"\n", *(flipped(whole, n) for n in range(0, len(whole) * 8, 61))):
        Path(name).write_bytes(damaged)
        assert not ringprint.verify("answer", claim=CLAIM).holds


def test_a_later_version_says_so():
    resign("answer", "bob.key", version=2)
    assert "later release" in verified(status=2)["error"]["message"]
    edit_kit(lambda body: body.update(version=2))
    assert "This kit is newer" in refusal("replay", "audit/kit")


def test_a_damaged_kit_is_not_run():
    program = Path("audit/kit/program.elf")
    program.write_bytes(flipped(program.read_bytes(), 9000))
    assert "program.elf" in refusal("replay", "audit/kit", status=20)


def test_a_kit_under_fnv_is_not_run():
    edit_kit(lambda body: body["context"].update(hash="fnv1a256"))
    assert "FNV" in refusal("replay", "audit/kit", "--sign", "bob.key", "-o", "new", status=20)


def test_a_kit_with_another_kernel_is_not_signed_for():
    recording = ringprint.load_recording("rec")
    other = rewritten(recording, Path("other"), kernel=recording.kernel + b"\0")
    kit = ringprint.challenge(other, "second", key="alice.key").kit
    assert "could recite" in refusal("replay", kit, "--sign", "bob.key", "-o", "new", status=3)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("challenge rec --key alice.key -o audit", "already exists"),
        ("challenge rec --key alice.key -o rec/audit", "within it would damage it"),
        ("challenge audit/kit --key alice.key -o new", "is a kit"),
        ("show audit/kit", "is a kit"),
        ("replay audit/kit --sign bob.key", "-o ANSWER"),
        ("replay audit/kit -o new", "--sign PRIVATE"),
        ("replay audit/kit --sign bob.key -o answer", "--force"),
        ("replay audit/kit --sign bob.key -o bob.key --force", "the key itself"),
        ("replay audit/kit --sign bob.key -o audit/kit/new", "inside the kit"),
        ("verify answer", "--claim"),
        ("verify audit/claim.json --claim answer", "is not an answer"),
        ("replay audit", "Name DIR/kit"),
        ("verify answer --claim audit", "is not a claim"),
        ("verify answer --claim answer", "is not a claim"),
        ("verify answer --claim absent", "Cannot read the claim"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(line, words):
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    assert words in refusal(*line.split())
    assert before == {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize("what", ["released", "image", "interleaved image", "linux-race", "relay"])
def test_every_kind_of_recording_is_answered(what):
    source = what
    if what.endswith("image"):
        machine = {"memory": "64M", "cpus": 1 if what == "image" else 2}
        source = tiny_images.scenario(Path(), tables={"machine": machine})
    recording = golden("racy") if what == "released" else record(source, "other")["recording"]
    made = ringprint.challenge(recording, "second", key="alice.key")
    own = "relay" if what == "relay" else None
    ringprint.replay_kit(made.kit, "new", sign="bob.key", image=own)
    assert ringprint.verify("new", claim=made.claim, keys=["bob.pub"]).holds
