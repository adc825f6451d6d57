"""keygen, sign, replay --sign, and verify with keys."""

import base64
import hashlib
import json
import shutil
import stat
import subprocess
from pathlib import Path

import pytest
from ringprint.base import canonical
from ringprint.evidence import Receipt, load_private_key, load_public_key
from ringprint.evidence.receipts import PAYLOAD_TYPE
from ringprint.evidence.signing import Envelope
from ringprint.recording import open_recording
from ringprint.recording.layout import Lane
from securesystemslib.dsse import Envelope as TheirEnvelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey
from support import answer, cli, cli_process, record
from support.forging import DAMAGE, flipped, rewritten, streams_of
from support.samples import GOLDENS, copy_of, golden

needs_openssl = pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")


@pytest.fixture(autouse=True)
def keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return {name: answer("keygen", name) for name in ("alice", "bob")}


@pytest.fixture
def unsigned(tmp_path):
    path = copy_of(golden(), tmp_path / "rec")
    shutil.rmtree(path / "receipts")
    return path


@pytest.fixture
def receipt(unsigned):
    """Alice's, in the recording `rec`."""
    return Path(answer("sign", unsigned, "--key", "alice.key")["receipt"]["path"])


def checks(*arguments, status=0):
    found = answer("verify", *arguments, status=status)["checks"]
    return found["integrity"], found["signature"], found["fingerprint"]


def openssl(*arguments):
    return subprocess.run(["openssl", *arguments], capture_output=True, check=False)


def test_a_private_key_is_private_and_never_replaced():
    secret = Path("alice.key").read_bytes()
    assert stat.S_IMODE(Path("alice.key").stat().st_mode) == 0o600
    answer("keygen", "alice", status=2)
    assert Path("alice.key").read_bytes() == secret
    Path("bob.key").unlink()
    answer("keygen", "bob", status=2)
    assert not Path("bob.key").exists()


def test_the_wrong_kind_of_key_is_bad_input(unsigned):
    for command, key in [("sign", "alice.pub"), ("verify", "alice.key"), ("verify", "absent")]:
        assert key in answer(command, unsigned, "--key", key, status=2)["error"]["message"]


def test_each_question_is_answered_only_when_asked(receipt):
    fingerprint = golden().fingerprint
    assert checks("rec") == ("passed", "not_checked", "not_checked")
    assert checks("rec", "--key", "alice.pub") == ("passed", "passed", "not_checked")
    assert checks("rec", "--key", "bob.pub", status=20) == ("passed", "failed", "not_checked")
    assert checks("rec", "--key", "alice.pub", "--key", "bob.pub", status=20)[1] == "failed"
    assert checks("rec", "--expect", fingerprint.upper()) == ("passed", "not_checked", "passed")
    assert checks("rec", "--expect", "0" * 64, status=20) == ("passed", "not_checked", "failed")
    answer("verify", "rec", "--expect", fingerprint[:16], status=2)
    assert "signature    not checked" in cli("verify", "rec").stdout


def test_verify_needs_no_qemu(receipt):
    finished = cli_process("verify", "rec", "--key", "alice.pub", env={"RINGPRINT_QEMU": "absent"})
    assert finished.status == 0, finished.stderr


def test_an_unsigned_recording_fails_with_a_key(unsigned):
    assert checks(unsigned, "--key", "alice.pub", status=20)[1] == "failed"


def test_edited_events_with_a_new_manifest_are_whole_but_not_authentic(receipt, tmp_path):
    original = open_recording(Path("rec"))
    streams = streams_of(original)
    streams[0, Lane.SYSCALL]["result"][1] += 1
    rewritten(original, tmp_path / "forged", streams)
    assert checks("forged")[0] == "passed"
    assert checks("forged", "--key", "alice.pub", status=20)[:2] == ("passed", "failed")
    answer("sign", "forged", "--key", "bob.key")  # the forger's own key changes nothing
    assert checks("forged", "--key", "alice.pub", status=20)[1] == "failed"


def test_a_receipt_binds_what_the_fingerprint_does_not(receipt, tmp_path):
    original = open_recording(Path("rec"))
    for change in ({"kernel": original.kernel + b"\0"}, {"qemu": "0.1"}):
        assert (
            rewritten(original, tmp_path / "forged", **change).fingerprint == original.fingerprint
        )
        assert checks("forged", "--key", "alice.pub", status=20)[1] == "failed"


def test_damage_to_any_receipt_fails_with_a_key(receipt):
    bobs = Path(answer("sign", "rec", "--key", "bob.key")["receipt"]["path"])
    for file in (receipt, bobs):
        data = file.read_bytes()
        for damage in DAMAGE.values():
            file.write_bytes(damage(data))
            assert checks("rec", "--key", "alice.pub", status=20)[:2] == ("passed", "failed")
            assert checks("rec")[1] == "not_checked"
        file.write_bytes(data)
    receipt.unlink()
    checks("rec", "--key", "alice.pub", status=20)


def test_a_flipped_bit_in_any_byte_of_a_receipt_is_found(receipt):
    data = receipt.read_bytes()
    for byte in range(len(data)):
        with pytest.raises(ValueError, match=r"."):
            Receipt.decode(receipt, flipped(data, byte * 8 + byte % 8))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"hash":"blake3"', b'"hash":"fnv1a256"'),
        (b'"role":"recorder"', b'"role":"replayer"'),
        (b'"replay":null', b'"replay":null,"replay":null'),
        (b'"replay":null', b'"replay":9007199254740992'),
        (b"receipt:1", b"receipt:0"),
        (b"{", b"{ "),
    ],
)
def test_a_good_signature_does_not_excuse_a_bad_statement(receipt, old, new):
    payload = Envelope.decode(receipt.read_bytes()).payload.replace(old, new)
    key = load_private_key(Path("alice.key"))
    receipt.write_bytes(Envelope.sign(PAYLOAD_TYPE, payload, key).encode())
    checks("rec", "--key", "alice.pub", status=20)


def test_naming_anothers_key_authenticates_nothing(receipt, keys):
    envelope = json.loads(receipt.read_bytes())
    envelope["signatures"][0]["keyid"] = keys["bob"]["key_id"]
    receipt.write_bytes(canonical.dumps(envelope))
    checks("rec", "--key", "bob.pub", status=20)


def test_securesystemslib_verifies_a_receipt(receipt, keys):
    envelope = TheirEnvelope.from_dict(json.loads(receipt.read_bytes()))
    signer = keys["alice"]["key_id"]

    def verify_with(name):
        key = SSlibKey.from_crypto(load_public_key(Path(name)), keyid=signer)
        return envelope.verify([key], 1)

    assert list(verify_with("alice.pub")) == [signer]
    with pytest.raises(VerificationError):
        verify_with("bob.pub")
    subjects = {each["name"]: each["digest"] for each in json.loads(envelope.payload)["subject"]}
    assert subjects == {
        name: {"sha256": hashlib.sha256(Path("rec", name).read_bytes()).hexdigest()}
        for name in ("manifest.json", "kernel.elf", "program.elf")
    }


@needs_openssl
def test_openssl_verifies_a_signature(receipt):
    envelope = json.loads(receipt.read_bytes())
    payload = base64.b64decode(envelope["payload"])
    prefix = f"DSSEv1 28 application/vnd.in-toto+json {len(payload)} "
    Path("message").write_bytes(prefix.encode() + payload)
    Path("signature").write_bytes(base64.b64decode(envelope["signatures"][0]["sig"]))
    command = "pkeyutl -verify -rawin -pubin -in message -sigfile signature -inkey"
    assert openssl(*command.split(), "alice.pub").returncode == 0
    assert openssl(*command.split(), "bob.pub").returncode != 0


@needs_openssl
def test_keys_pass_to_and_from_openssl(unsigned):
    assert openssl("pkey", "-in", "alice.key", "-pubout").stdout == Path("alice.pub").read_bytes()
    openssl("genpkey", "-algorithm", "ed25519", "-out", "carol.key")
    openssl("pkey", "-in", "carol.key", "-pubout", "-out", "carol.pub")
    answer("sign", unsigned, "--key", "carol.key")
    assert checks(unsigned, "--key", "carol.pub")[1] == "passed"


def test_two_receipts_show_a_third_party_that_a_replay_matched():
    fingerprint = record("paper", "rec")["fingerprint"]
    answer("sign", "rec", "--key", "alice.key")
    signed = answer("replay", "rec", "--sign", "bob.key")["receipt"]
    qemu = open_recording(Path("rec")).context.qemu
    assert signed["replay"] == {"fingerprint": fingerprint, "qemu": qemu, "parallel": False}
    Path("rec/receipts").rename("handed")
    shutil.rmtree("rec")

    both = "--key", "alice.pub", "--key", "bob.pub"
    seen = answer("verify", "handed", *both, "--expect", fingerprint)
    assert seen["checks"] == {
        "integrity": "not_checked",
        "signature": "passed",
        "fingerprint": "passed",
    }
    assert [each["role"] for each in seen["receipts"]] == ["recorder", "replayer"]
    alone = next(Path("handed").glob("replayer-*"))
    assert checks(alone, "--key", "bob.pub")[1] == "passed"
    answer("verify", alone, status=2)
    shutil.copy(next(GOLDENS.glob("paper/receipts/*")), "handed")
    checks("handed", *both, status=20)


def test_only_a_plain_matching_replay_on_the_replayers_own_kernel_is_signed(tmp_path):
    record("paper", "rec")
    original = open_recording(Path("rec"))
    answer("replay", "rec", "--perturb", "io", "--sign", "bob.key", status=2)
    answer("replay", "rec", "--perturb", "io", "-o", "perturbed", status=1)
    answer("sign", "perturbed", "--key", "bob.key", status=2)

    rewritten(original, tmp_path / "foreign", kernel=original.kernel + b"\0")
    answer("replay", "foreign")
    assert (
        "kernel" in answer("replay", "foreign", "--sign", "bob.key", status=3)["error"]["message"]
    )

    streams = streams_of(original)
    streams[0, Lane.REGISTERS]["rbx"][2] ^= 1
    rewritten(original, tmp_path / "edited", streams)
    assert answer("replay", "edited", "--sign", "bob.key", status=1)["receipt"] is None
    assert not list(tmp_path.glob("*/receipts"))


def test_an_fnv_fingerprint_is_never_signed(tmp_path):
    path = copy_of(golden("capabilities"), tmp_path / "fnv")
    for arguments in (("sign", path, "--key"), ("replay", path, "--sign")):
        assert "FNV" in answer(*arguments, "alice.key", status=2)["error"]["message"]
    assert not (path / "receipts").exists()
    assert answer("verify", path)["warnings"]
