"""Whole recordings of every engine, holding what no run would produce, in each use without QEMU.

An input chooses a recording, a part of it and a use, and then has edits of that part.
"""

import contextlib
import copy
import io
import json
import shutil
import struct
from contextlib import suppress

import ringprint
from ringprint.base.errors import RingprintError
from ringprint.cli.app import _dispatch
from ringprint.cli.terminal import Terminal
from ringprint.engines import engine_of
from ringprint.recording.layout import COMPONENTS
from ringprint.recording.manifest import STORY
from ringprint.scenario.perturbation import KEYS, Perturbation
from support import PROGRAMS, answer, forging, linux, record, report_samples, tiny_images
from support.samples import GOLDENS, golden

_POLICY = GOLDENS.parents[1] / "inputs" / "policy.toml"
_EDIT = struct.Struct("<HBB")
_CUT = 255  # as an offset, takes out that entry, and as many after it as the byte says
_CHECKED_ON_OPENING = ("files", "entries", "components")  # the target `recording` edits these
_AIM = {"kind": "registers", "cpu": 0, "event": 7, "address": "3", "value": "1", "lasting": True}
_VALUES = (
    *(None, True, False, -1, 0, 1, 2, 15, 70_000, 2**32, 2**53 - 1),
    *("", "0", str(2**64 - 1), "0" * 64, "symbol:", "serial:x", report_samples.HOSTILE),
    *("sync", "seeded", "c11", "embedded", "read", "switch", "gap", "end", "block 1"),
    *([], [0], [0, 0], [3, 2**40], [[0, 9]], [""], ["races"], {}, _AIM, _AIM | {"cpu": 15}),
)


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


class UsesTarget:
    STREAM, MANIFEST, STORY = range(3)

    def __init__(self, folder):
        self.path = folder / "forged"
        self.samples = [(each, forging.streams_of(each)) for each in _samples(folder)]

    def seeds(self):
        """One for each sample and each use."""
        count = max(len(self.samples), len(USES))
        return (bytes([number] * 4) + _EDIT.pack(1, 0, 0) for number in range(count))

    def __call__(self, data):
        sample, part, use, choice = data.ljust(4, b"\0")[:4]
        edits = _EDIT.iter_unpack(data[4 : len(data) // _EDIT.size * _EDIT.size])
        original, streams = self.samples[sample % len(self.samples)]
        with suppress(RingprintError):
            forged = self._forge(original, streams, part, edits)
            USES[use % len(USES)](original, forged, choice)

    def _forge(self, original, streams, part, edits):
        shutil.rmtree(self.path, ignore_errors=True)
        which, way = divmod(part, 3)
        if way == self.STREAM:
            keys = [key for key, rows in streams.items() if len(rows) and key[1] in COMPONENTS]
            key = keys[which % len(keys)]
            edited = _with_bytes(streams[key], edits)
            return forging.rewritten(original, self.path, {**streams, key: edited})
        shutil.copytree(original.path, self.path)
        if way == self.STORY and original.story:
            story = json.loads(original.attached[STORY])
            _set_values(story, edits)
            forging.replace_file(self.path, STORY, json.dumps(story).encode())
        else:
            forging.edit_manifest(self.path, lambda body: _set_values(body, edits))
        return ringprint.load_recording(self.path)


def _with_bytes(rows, edits):
    """An edit is an entry, counted from the end, an offset in it, and the new byte."""
    size, data = rows.itemsize, bytearray(rows.tobytes())
    for back, offset, byte in edits:
        if not data:
            break
        start = len(data) - (back % (len(data) // size) + 1) * size
        if offset == _CUT:
            del data[start : start + (byte + 1) * size]
        else:
            data[start + offset % size] = byte
    return memoryview(data)


def _set_values(body, edits):
    """An edit is a place in the JSON, and a choice among the values of its type or of any."""
    for number, is_any, choice in edits:
        places = list(_places(body))
        holder, key = places[number % len(places)]
        alike = [each for each in _VALUES if type(each) is type(holder[key]) or is_any % 2]
        holder[key] = copy.deepcopy(alike[choice % len(alike)])


def _places(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if key not in _CHECKED_ON_OPENING:
            yield holder, key
            if isinstance(value, dict | list):
                yield from _places(value)
