"""Targets for recordings and evidence: each reader either answers or raises a ringprint error.

An input's first byte chooses how deep it goes. Most ways repair the checksums or the signature,
as a forger would, since otherwise nothing behind them would ever be reached.
"""

import base64
import json
import shutil
import struct
from contextlib import suppress
from pathlib import Path

from ringprint import evidence
from ringprint.base.errors import RingprintError
from ringprint.compare import compare
from ringprint.elf.symbols import Symbols
from ringprint.engines.rings.faults import place_fault
from ringprint.evidence import blind
from ringprint.evidence.receipts import PAYLOAD_TYPE, read_receipt
from ringprint.evidence.signing import Envelope, PrivateKey
from ringprint.recording import open_recording
from ringprint.recording.kit import open_kit, write_kit
from ringprint.recording.layout import COMPONENTS
from ringprint.scenario.perturbation import KEYS, Perturbation
from support import forging

GOLDENS = Path(__file__).resolve().parents[1] / "compat" / "d343157" / "stored"


def resealed(data):
    """None unless the bytes are a JSON object that has a canonical form."""
    with suppress(ValueError, AttributeError, RecursionError):
        return forging.sealed(json.loads(data))
    return None


def patches(data):
    """Reads the input as (offset, byte) pairs."""
    return struct.iter_unpack("<HB", data[: len(data) // 3 * 3])


class RecordingTarget:
    MANIFEST, SEALED_MANIFEST, STREAM_FILE, ENTRIES, PROGRAM = range(5)

    def __init__(self, folder):
        self.path = Path(shutil.copytree(GOLDENS / "paper", folder / "edited"))
        self.original = open_recording(Path(shutil.copytree(self.path, folder / "original")))
        self.forged = folder / "forged"
        self.stream_files = [name for name in self.original.manifest.files if "streams/" in name]
        self.streams = forging.streams_of(self.original)

    def seeds(self):
        manifest = self.original.manifest_bytes
        yield from (bytes([way, 0]) + manifest for way in (self.MANIFEST, self.SEALED_MANIFEST))
        for number, name in enumerate(self.stream_files):
            yield bytes([self.STREAM_FILE, number]) + (self.path / name).read_bytes()
        yield from (bytes([self.ENTRIES, number]) + b"\0\0\7" * 3 for number in range(7))
        yield from (bytes([self.PROGRAM, number]) + b"\0\0\7" * 3 for number in range(16))

    def __call__(self, data):
        way, which, rest = *data.ljust(2, b"\0")[:2], data[2:]
        match way % 5:
            case self.MANIFEST | self.SEALED_MANIFEST:
                self._manifest(rest if way % 5 == self.MANIFEST else resealed(rest) or rest)
            case self.STREAM_FILE:
                self._stream_file(self.stream_files[which % len(self.stream_files)], rest)
            case self.ENTRIES:
                self._entries(which, rest)
            case self.PROGRAM:
                self._program(which, rest)

    def _manifest(self, data):
        (self.path / "manifest.json").write_bytes(data)
        with suppress(RingprintError):
            assert open_recording(self.path).fingerprint == self.original.fingerprint

    def _stream_file(self, name, data):
        (self.path / "manifest.json").write_bytes(self.original.manifest_bytes)
        forging.replace_file(self.path, name, data)
        with suppress(RingprintError):
            assert open_recording(self.path).fingerprint == self.original.fingerprint
        shutil.copy(self.original.path / name, self.path / name)

    def _entries(self, which, data):
        """A recording that is whole, with entries that no run would produce."""
        keys = [key for key, rows in self.streams.items() if len(rows) and key[1] in COMPONENTS]
        key = keys[which % 128 % len(keys)]
        rows = self.streams[key].copy()
        for offset, byte in patches(data):
            rows.view("u1")[offset % rows.nbytes] = byte
        if which >= 128:
            rows = rows[: len(data) % len(rows)]
        forged = forging.rewritten(self.original, self.forged, {**self.streams, key: rows})
        vars(forged)["symbols"] = self.original.symbols  # the same program, so read it once
        same = rows.tobytes() == self.streams[key].tobytes()
        assert (forged.fingerprint == self.original.fingerprint) == same
        cpu, lane = key
        perturbation = Perturbation(kind=list(KEYS)[len(data) % len(KEYS)], index=1)
        for use in (
            lambda: forged.summary,
            lambda: [event.describe() for event in forged.events_of(cpu)],
            lambda: compare(self.original, forged),
            lambda: compare(forged, self.original),
            lambda: place_fault(forged, perturbation),
            lambda: evidence.check_proof(evidence.prove(forged, lane.label, cpu, len(data) % 9)),
        ):
            with suppress(RingprintError):
                use()

    def _program(self, which, data):
        """Patches one section, the table of sections or the file's header."""
        elf = bytearray(self.original.program)
        table, count = struct.unpack_from("<Q", elf, 40)[0], struct.unpack_from("<H", elf, 60)[0]
        spans = [struct.unpack_from("<QQ", elf, table + 64 * n + 24) for n in range(count)]
        spans = [(0, 64), (table, 64 * count), *reversed(spans)]
        start, size = spans[which % len(spans)]
        for offset, byte in patches(data):
            elf[(start + offset % (size or 1)) % len(elf)] = byte
        symbols = Symbols(bytes(elf))
        event = self.original.event(0, 2)
        symbols.place(event.pc)
        if which >= 128:
            event.describe(symbols)


class ProofTarget:
    RAW, SEALED, FRAME = range(3)

    def __init__(self, folder):
        self.path = folder / "proof"
        self.proof = (GOLDENS / "paper.proof").read_bytes()
        self.body = json.loads(self.proof)
        self.recording = open_recording(Path(shutil.copytree(GOLDENS / "paper", folder / "paper")))
        self.streams = forging.streams_of(self.recording)

    def seeds(self):
        yield from (bytes([way]) + self.proof for way in (self.RAW, self.SEALED))
        yield bytes([self.FRAME]) + base64.b64decode(self.body["data"])
        for component in ("event", "syscall", "memory", "registers"):
            yield bytes([self.SEALED]) + evidence.prove(self.recording, component, 0, 0)

    def __call__(self, data):
        way, rest = data.ljust(1, b"\0")[0] % 3, data[1:]
        if way == self.SEALED:
            rest = resealed(rest) or rest
        elif way == self.FRAME:
            rest = forging.sealed({**self.body, "data": base64.b64encode(rest).decode()})
        self.path.write_bytes(rest)
        with suppress(RingprintError):
            result = evidence.verify(self.path, expect=self.recording.fingerprint)
            if result.holds:  # then what it shows is true
                shown = result.event
                genuine = evidence.prove(self.recording, shown.component, shown.cpu, shown.id)
                assert shown == evidence.check_proof(genuine)


class ReceiptTarget:
    RAW, SIGNED = range(2)

    def __init__(self, folder):
        self.path = folder / "receipt.json"
        self.receipts = [read_receipt(path) for path in sorted(GOLDENS.glob("paper/receipts/*"))]
        self.trusted = evidence.load_public_key(GOLDENS / "recorder.pub")
        self.forger = PrivateKey.from_private_bytes(bytes(32))

    def seeds(self):
        forger = self.forger.public_key().public_bytes_raw().hex()
        for receipt in self.receipts:
            yield bytes([self.RAW]) + receipt.envelope.encode()
            signer = receipt.statement.predicate.signer
            payload = receipt.envelope.payload.replace(signer.encode(), forger.encode())
            yield bytes([self.SIGNED]) + payload

    def __call__(self, data):
        way, rest = data.ljust(1, b"\0")[0] % 2, data[1:]
        if way == self.SIGNED:
            rest = Envelope.sign(PAYLOAD_TYPE, rest, self.forger).encode()
        self.path.write_bytes(rest)
        with suppress(RingprintError):
            if evidence.verify(self.path, [self.trusted]).holds:
                assert rest in [receipt.envelope.encode() for receipt in self.receipts]


class KitTarget:
    def __init__(self, folder):
        self.recording = open_recording(Path(shutil.copytree(GOLDENS / "paper", folder / "paper")))
        self.owner = PrivateKey.from_private_bytes(bytes(32))
        terms = blind.draw_challenge(self.recording, self.owner)
        self.kit = write_kit(self.recording, terms, folder / "kit")
        self.manifest = (self.kit.path / "kit.json").read_bytes()

    def seeds(self):
        yield from (bytes([is_sealed]) + self.manifest for is_sealed in (0, 1))

    def __call__(self, data):
        is_sealed, rest = data.ljust(1, b"\0")[0] % 2, data[1:]
        (self.kit.path / "kit.json").write_bytes((is_sealed and resealed(rest)) or rest)
        with suppress(RingprintError):
            kit = open_kit(self.kit.path)
            assert (kit.digest == self.kit.digest) == (kit.manifest == self.kit.manifest)


class AnswerTarget(KitTarget):
    """The forger has the owner's key too, and lacks only the execution's."""

    TYPES = (blind.CLAIM_TYPE, blind.ANSWER_TYPE)

    def __init__(self, folder):
        super().__init__(folder)
        claim = blind.claim_about(self.kit, self.recording)
        derived = blind.execution_key(self.recording, claim.nonce)
        self.paths = folder / "claim", folder / "answer"
        self.genuine = [
            blind.signed_claim(claim, self.owner),
            blind.signed_answer(claim, derived, self.owner),
        ]

    def seeds(self):
        for which, file in enumerate(self.genuine):
            yield from (bytes([which]) + file, bytes([which + 2]) + Envelope.decode(file).payload)

    def __call__(self, data):
        (is_signed, which), rest = divmod(data.ljust(1, b"\0")[0] % 4, 2), data[1:]
        files = list(self.genuine)
        files[which] = (
            Envelope.sign(self.TYPES[which], rest, self.owner).encode() if is_signed else rest
        )
        for path, file in zip(self.paths, files, strict=True):
            path.write_bytes(file)
        with suppress(RingprintError):
            holds = evidence.verify(self.paths[1], claim=self.paths[0]).holds
            assert holds == (files == self.genuine)
