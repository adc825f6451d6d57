"""What is asked of a release and again of this tree, and when two answers count as the same.

It uses only the command line and the public Python API, so that it runs against any release.
"""

import hashlib
import inspect
import json
import re
import shutil
from pathlib import Path

import ringprint

HERE = Path(__file__).resolve().parent
# Of these only the type is promised: they measure, depend on the host, or are words for people.
_MAY_CHANGE = {"guest_seconds", "seconds", "size", "qemu", "time", "nonce", "hosts", "command"}
_MAY_CHANGE |= {"description", "advice", "message", "detail", "problems", "warnings", "story"}
_MAY_CHANGE |= {"receipt", "path", "findings", "text"}  # a receipt's name is random
_MAY_CHANGE |= {"note", "answer.accesses"}  # how many `races` looked at, not which of them raced


def releases():
    return sorted(path.parent.name for path in HERE.glob("*/release.json"))


def read(release, name):
    return json.loads((HERE / release / name).read_text())


def lay_out(release, folder):
    """Fills `folder` with a user's files: what they typed, and what the release made of it."""
    for source in (HERE / "inputs", HERE / release / "stored"):
        shutil.copytree(source, folder, dirs_exist_ok=True)


def departures(then, now, where="answer", *, exact=True):
    """Where `now` breaks a program that was written against `then`. New keys break none."""
    if type(then) is not type(now):
        if exact or None not in (then, now):
            yield f"{where} was {then!r}, and is {now!r}"
    elif isinstance(then, dict):
        for key, value in then.items():
            if key in now:
                is_exact = exact and _MAY_CHANGE.isdisjoint({key, f"{where}.{key}"})
                yield from departures(value, now[key], f"{where}.{key}", exact=is_exact)
            else:
                yield f"{where}.{key} is gone"
    elif isinstance(then, list):
        if exact and len(then) != len(now):
            yield f"{where} had {len(then)} items, and has {len(now)}"
        for index, pair in enumerate(zip(then, now, strict=False)):
            yield from departures(*pair, f"{where}[{index}]", exact=exact)
    elif exact and then != now:
        yield f"{where} was {then!r}, and is {now!r}"


def digests(folder):
    """Of the two files that `build` wrote there and that a run-time decides."""
    files = (Path(folder, name) for name in ("kernel.elf", "program.elf"))
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def options(help_of):
    """For each command, what each option takes: its choices, "VALUE", or nothing."""

    def listed(*command):
        found = {}
        for line in re.findall(r"^  (-.*?)(?:  |$)", help_of(*command), re.MULTILINE):
            names = re.findall(r"(?:^| )(--?[\w-]+)", line)
            value = line.rpartition(names[-1])[2].strip(" []")
            takes = value.split("|") if "|" in value else ["VALUE"] if value else []
            found |= dict.fromkeys(names, takes)
        return found

    commands = re.findall(r"^  (\w+)  ", help_of().partition("Commands:")[2], re.MULTILINE)
    return {"": listed(), **{command: listed(command) for command in commands}}


def signatures():
    """Each public name. A function has its parameters, with their kinds and plain defaults."""

    def described(parameter):
        default = parameter.default
        is_plain = default is None or isinstance(default, bool | int | str | tuple)
        return {
            "name": parameter.name,
            "kind": parameter.kind.name,
            "required": default is parameter.empty and "VAR_" not in parameter.kind.name,
            "default": repr(default) if is_plain else None,
        }

    public = {name: getattr(ringprint, name) for name in ringprint.__all__}
    return {
        name: [described(each) for each in inspect.signature(value).parameters.values()]
        if inspect.isfunction(value)
        else None
        for name, value in public.items()
    }


def results():
    """What the Python API returns for the files of `lay_out`, by the attributes in the manual."""

    def picked(value, names):
        def attribute(path):
            found = value
            for name in path.split("."):
                found = found[int(name)] if name.isdigit() else getattr(found, name)
            return found

        return {name: attribute(name) for name in names.split()}

    def run_of(execution):
        names = "path fingerprint state components events lock_events handoffs output stderr "
        names += "guest_seconds context.cpus outcome.kind outcome.status outcome.file outcome.line "
        return picked(execution, names + "outcome.thread outcome.cause outcome.waits")

    def error_of(call, *arguments):
        try:
            call(*arguments)
        except ringprint.RingprintError as error:
            kinds = ("BadInput", "NoAnswer", "BadEvidence")
            return [error.exit_code, *(isinstance(error, getattr(ringprint, k)) for k in kinds)]

    first = "verdict differs " + " ".join(
        f"first_divergence.{key}" for key in ("cpu", "id", "thread", "field", "file", "line")
    )
    loaded = ringprint.load_recording("racy")
    moved = ringprint.replay(loaded, "moved", perturb="lock-address:delta=0x40")
    recorded = ringprint.record(ringprint.load_scenario("pinned.toml"), "again", timeout=30)
    ran = ringprint.run("pinned.toml", "ran")
    table = ringprint.events(loaded)
    answers = {
        "load_recording": [sum(1 for _ in loaded.events()), b"".join(loaded.output()).decode()],
        "record": run_of(recorded),
        "replay": [picked(moved, first), run_of(moved.execution)],
        "run": picked(
            ran,
            "passed reports recorded.fingerprint checks.0.name checks.0.passed "
            "cases.0.check.passed cases.1.replayed.verdict",
        ),
        "diff": picked(ringprint.diff(loaded, "moved"), f"{first} context_changes"),
        "verify": picked(
            ringprint.verify("racy", keys=["alice.pub"], expect=loaded.fingerprint), "holds checks"
        ),
        "explore": bool(ringprint.explore("lost_update.c", "found", schedules=200).failures),
        "soak_scenarios": picked(
            ringprint.soak_scenarios("counter.c", runs=1),
            "passed runs matched diverged unanswered kept",
        ),
        "write_report": picked(
            ringprint.write_report(loaded, "moved", output="page.html"),
            "path format size events detailed comparison.verdict",
        ),
        "find_races": isinstance(ringprint.find_races(loaded), ringprint.Races),
        "events": {name: table[name].tolist()[:12] for name in table.dtype.names},
        "build_images": {
            name: bool(value)
            for name, value in picked(
                ringprint.build_images("counter.c", "images"), "files command"
            ).items()
        },
        "recorder_folder": (ringprint.recorder_folder() / "recorder.h").is_file(),
        "errors": [
            error_of(ringprint.load_scenario, "absent.toml"),
            error_of(ringprint.load_recording, "tour"),
        ],
    }
    return json.loads(json.dumps(answers, default=str))
