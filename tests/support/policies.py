"""Records tests/programs/requests.c under a policy, and reads back what the kernel decided."""

import base64
import json
from datetime import UTC, datetime, timedelta

import tomli_w
from ringprint.base import canonical
from ringprint.policy.requests import outward_calls
from ringprint.recording import open_recording
from ringprint.recording.layout import GUARD_SHIFT, Ruling

from support import PROGRAMS, answer, record, write

START = datetime(2030, 1, 1, tzinfo=UTC)
FILES = ("data/a", "data/deep/b", "data-secret/c", "top", "stdout", "../outside")
ANYTHING = {"syscall": "*"}


def after(microseconds):
    return START + timedelta(microseconds=microseconds)


def policy_file(path, policy):
    return write(path, tomli_w.dumps({"policy": policy}))


def record_requests(folder, policy, words, scheduler="seeded"):
    """The Recording. Its scenario is in `folder`/run, which a policy's paths are relative to."""
    for name in FILES:
        write((folder / "run" / name).resolve(), f"the bytes of {name}\n")
    tables = {
        "program": {
            "sources": [str(PROGRAMS / "requests.c")],
            "args": words,
            "files": FILES,
        },
        "machine": {"cpus": 3, "memory": "64M", "ring": "64K"},
        "record": {"scheduler": scheduler, "clock": START},
        **({} if policy is None else {"policy": policy}),
    }
    scenario = write(folder / "run/requests.toml", tomli_w.dumps(tables))
    path = folder / f"{len(list(folder.glob('*.rec')))}.rec"
    outcome = record(scenario, path)["outcome"]
    assert (outcome["kind"], outcome["status"]) == ("exit", 0)
    return open_recording(path)


def rulings(recording):
    calls = outward_calls(recording)
    return [Ruling(call.entry.decision % (1 << GUARD_SHIFT)) for call in calls]


def make_token(path, key, terms):
    options = (f"--{name.replace('_', '-')}={value}" for name, value in terms.items())
    answer("grant", *options, "--key", key, "-o", path, "--force")
    return str(path)


def edit_claim(path, edit):
    """Changes what a token says, and keeps its signature."""
    envelope = json.loads(path.read_bytes())
    claim = json.loads(base64.b64decode(envelope["payload"]))
    edit(claim)
    envelope["payload"] = base64.b64encode(canonical.dumps(claim)).decode()
    path.write_bytes(canonical.dumps(envelope))
