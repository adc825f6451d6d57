"""Whole recordings of every engine, with entries that no run would produce, in every use of them.

An input chooses a recording, one of its streams and a use, and then has edits of that stream.
"""

import contextlib
import io
import struct
from contextlib import suppress

import ringprint
from ringprint.base.errors import RingprintError
from ringprint.cli.app import _dispatch
from ringprint.cli.terminal import Terminal
from ringprint.engines import engine_of
from ringprint.recording.layout import COMPONENTS
from ringprint.scenario.perturbation import KEYS, Perturbation
from support import PROGRAMS, answer, forging, linux, record, report_samples, tiny_images
from support.samples import GOLDENS, golden

_POLICY = GOLDENS.parents[1] / "inputs" / "policy.toml"
_EDIT = struct.Struct("<HBB")  # an entry, counted from the end; an offset in it; the new byte
_CUT = 255  # as an offset, takes out that entry, and as many after it as the byte says


def _samples(folder):
    yield from map(golden, ("paper", "guarded", "deadlock", "relay", "ticker"))
    keys = {"files": {"kernel": tiny_images.racers()}, "until": {"serial": "done"}}
    racers = tiny_images.scenario(folder, **keys, checkpoint_every=None)
    answer("explore", PROGRAMS / "checks/heap.c", "-o", folder / "heap", "--", "twice", status=1)
    made = (
        report_samples.explored(folder, "found"),
        folder / "heap" / "failure-1",
        record(racers, folder / "racers", "--cpus", 2)["recording"],
        record(linux.build_crashes(folder), folder / "command", "--", "null")["recording"],
    )
    yield from map(ringprint.load_recording, made)


def _command(*words):
    """As `support.cli`, but it lets every exception out."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        _dispatch([str(word) for word in words], Terminal(as_json=False, verbose=False))


def _report(suffix):
    def use(original, forged, _):
        output = forged.path.with_suffix(suffix)
        ringprint.write_report(forged, output=output, force=True)
        ringprint.write_report(original, forged, output=output, force=True)

    return use


def _perturb(_, forged, choice):
    perturbation = Perturbation(kind=list(KEYS)[choice % len(KEYS)], index=1)
    engine_of(forged.context).place_fault(forged, perturbation)


def _prove(_, forged, choice):
    component = COMPONENTS[choice % len(COMPONENTS)].label
    place = ("--component", component, "--cpu", 0, "--event", choice // len(COMPONENTS))
    _command("prove", forged.path, *place, "-o", forged.path.with_suffix(".proof"), "--force")


USES = (
    lambda _, forged, __: _command("show", forged.path),
    lambda _, forged, __: _command("show", forged.path, "--events", "--limit", 400),
    lambda _, forged, __: _command("show", forged.path, "--checkpoints", "--limit", 400),
    lambda original, forged, _: _command("diff", original.path, forged.path),
    lambda original, forged, _: _command("diff", forged.path, original.path),
    lambda _, forged, __: _command("recheck", forged.path, "--against", _POLICY),
    lambda _, forged, __: ringprint.events(forged),
    *map(_report, (".html", ".pftrace", ".dot")),
    _perturb,
    _prove,
)


class EntriesTarget:
    def __init__(self, folder):
        self.path = folder / "forged"
        self.samples = [(each, forging.streams_of(each)) for each in _samples(folder)]

    def seeds(self):
        """One for each sample and each use."""
        count = max(len(self.samples), len(USES))
        return (bytes([number] * 4) + _EDIT.pack(1, 0, 0) for number in range(count))

    def __call__(self, data):
        sample, stream, use, choice = data.ljust(4, b"\0")[:4]
        original, streams = self.samples[sample % len(self.samples)]
        keys = [key for key, rows in streams.items() if len(rows) and key[1] in COMPONENTS]
        key = keys[stream % len(keys)]
        edited = _edited(streams[key], data[4:])
        with suppress(RingprintError):
            forged = forging.rewritten(original, self.path, {**streams, key: edited})
            USES[use % len(USES)](original, forged, choice)


def _edited(rows, edits):
    size, data = rows.itemsize, bytearray(rows.tobytes())
    for back, offset, byte in _EDIT.iter_unpack(edits[: len(edits) // _EDIT.size * _EDIT.size]):
        if not data:
            break
        start = len(data) - (back % (len(data) // size) + 1) * size
        if offset == _CUT:
            del data[start : start + (byte + 1) * size]
        else:
            data[start + offset % size] = byte
    return memoryview(data)
