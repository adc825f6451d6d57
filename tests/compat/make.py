"""Makes the folder of a release from that release's own output. Run it once, with that release:

    PYTHONPATH=CHECKOUT/harness python tests/compat/make.py COMMIT RUNTIME

A recording that is in COMMIT/stored already stays, and is asked about like the others.
"""

import contextlib
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import questions
import tomli_w

RECORDINGS = {
    "racy": "counter.c --cpus 3 -- racy",
    "locked": "counter.c --cpus 2 --order sync --guest-hash --cflags=-O2",
    "guarded": "guarded.toml",
    "deadlock": "deadlock.c --cpus 2",
    "relay": "relay",
    "ticker": "unmodified.toml",
}
TOURS = [(order, level) for order in ("memory", "sync") for level in ("-O0", "-O2")]
SOAK = "soak guarded.toml counter.c --cpus 2 -o night --runs"


def printed(*words):
    command = [sys.executable, "-m", "ringprint", *words]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def ask(line):
    name, *words = shlex.split(line)
    return json.loads(printed(name, "--json", *words))


def must(line, status=0):
    answer = ask(line)
    assert answer["exit_code"] == status, (line, answer)
    return answer


def store():
    """Makes in the current folder what users keep."""
    for name in ("alice", "bob"):
        must(f"keygen {name}")
    terms = "--thread 0 --not-before 2029-01-01T00:00:00Z --expires-at 2031-01-01T00:00:00Z"
    must(f"grant --syscall entropy --budget 1 {terms} --key alice.key -o entropy.token")
    must("grant --syscall '*' --key alice.key -o any.token")
    for name, scenario in RECORDINGS.items():
        if not Path(name).exists():
            must(f"record -o {name} {scenario}")
    with tempfile.TemporaryDirectory() as folder:
        (failure,) = must(f"explore lost_update.c -o {folder}/out", 1)["failures"]
        shutil.move(failure["recording"], "explored")
    must("replay locked --perturb lock-address -o perturbed", 1)
    for name in ("racy", "explored"):
        must(f"sign {name} --key alice.key")
        must(f"replay {name} --sign bob.key")
    for name in ("racy", "guarded", "relay", "ticker"):
        must(f"prove {name} --component registers --cpu {busy_cpu(name)} --event 1 -o {name}.proof")
    must(f"{SOAK} 2")
    Path("night/.soak.lock").unlink()
    pin("guarded.toml", "pinned.toml", {}, {})
    for order, level in TOURS:
        pin("tour.toml", f"tour-{order}{level}.toml", {"cflags": [level]}, {"order": order})


def busy_cpu(name):
    return must(f"show {name} --events")["event_list"][-1].get("cpu", 0)  # a checkpoint has none


def pin(source, name, program, record):
    tables = tomllib.loads(Path(source).read_text())
    tables["program"] |= program
    tables["record"] |= record
    Path(name).write_text(tomli_w.dumps(tables))
    with tempfile.TemporaryDirectory() as folder:
        recorded = must(f"record {name} -o {folder}/recording")
    assert recorded["outcome"]["status"] == 0, recorded
    tables.setdefault("expect", {})["fingerprint"] = recorded["fingerprint"]
    Path(name).write_text(tomli_w.dumps(tables))


def about_recording(name):
    shown = must(f"show {name}")
    expect = f"--expect {shown['fingerprint']}"
    image = shown["context"]["image"]
    own_image = "--image embedded.toml" if image and image["route"] == "embedded" else ""
    is_signed = yield f"replay {name} --sign bob.key {own_image}"
    yield f"show {name} --events --limit 8"
    yield f"verify {name} {expect} {'--key bob.pub' if is_signed else ''}"
    in_parallel = "" if image and image["route"] == "unmodified" else "--parallel"
    yield f"replay {name} {in_parallel} -o again"
    yield f"diff {name} again"
    yield f"races {name}"
    yield f"debug {name} -- -batch -ex backtrace"
    yield f"report {name} -o page.html"
    yield f"recheck {name} --against policy.toml"
    if (yield f"prove {name} --component registers --cpu {busy_cpu(name)} --event 1 -o proof"):
        yield f"verify proof {expect}"


def about_evidence():
    for proof in sorted(Path().glob("*.proof")):
        yield f"verify {proof} --expect {must(f'show {proof.stem}')['fingerprint']}"
    for folder in sorted(Path().glob("*/receipts")):
        for key in sorted(Path().glob("*.pub")):
            yield f"verify {folder.parent} --key {key}"
    yield "verify racy/receipts --key alice.pub --key bob.pub"
    yield f"verify racy.proof --expect {'0' * 64}"
    yield "sign deadlock --key alice.key"
    yield "verify deadlock --key alice.pub"
    yield "recheck racy --against guarded.toml --key alice.pub"
    yield "grant --syscall write --resource stdout --budget 3 --key alice.key -o new.token"


def about_divergence():
    yield "diff locked perturbed"
    yield "diff racy locked"
    yield "replay racy --perturb lock-address:index=2,delta=0x40 --transport qmp"
    yield "replay guarded --perturb syscall-result:syscall=write --transport serial"
    yield "report locked perturbed -o page.html"
    yield "report racy -o trace.pftrace"
    yield "report racy --format dot -o graph"


def about_soak():
    yield f"{SOAK} 3"


def about_pin(name):
    yield f"run {name} -o ran"
    if name == "pinned.toml":
        yield f"record {name} -o again"


def transcript(lines):
    """The release's answers. A refusal is left out, since a later release may accept more."""
    answers, passed = {}, None
    with contextlib.suppress(StopIteration):
        while line := " ".join(lines.send(passed).split()):
            answer = ask(line)
            passed = answer["exit_code"] == 0
            if answer["exit_code"] != 2:
                answers[line] = answer
    return answers


def shapes():
    """Commands whose answers are new each time, or are a later release's to improve."""
    lines = [
        "explore lost_update.c -o found",
        "soak counter.c --runs 1",
        "build counter.c -o images",
        "keygen carol",
        "new example",
        "doctor",
        "completion bash",
        "show absent",
        "replay racy --no-such-option",
    ]
    return {line: ask(line) for line in lines}


def images():
    for order, level in TOURS:
        name = f"tour-{order}{level}.toml"
        must(f"build {name} -o images --force")
        yield name, questions.digests("images")


def main(release, runtime):
    folder = questions.HERE / release
    (folder / "stored").mkdir(parents=True, exist_ok=True)

    @contextlib.contextmanager
    def users_folder():
        with tempfile.TemporaryDirectory() as place, contextlib.chdir(place):
            questions.lay_out(release, place)
            yield

    def write(name, make):
        with users_folder():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(json.dumps(make(), indent=1) + "\n")

    with users_folder():
        store()
        for given in (questions.HERE / "inputs").iterdir():
            (shutil.rmtree if given.is_dir() else Path.unlink)(Path(given.name))
        shutil.copytree(".", folder / "stored", dirs_exist_ok=True)

    recordings = (path.parent.name for path in folder.glob("stored/*/manifest.json"))
    topics = {name: about_recording(name) for name in recordings}
    topics |= {path.stem: about_pin(path.name) for path in folder.glob("stored/*.toml")}
    topics |= {"evidence": about_evidence(), "divergence": about_divergence(), "soak": about_soak()}
    for topic, lines in topics.items():
        write(f"answers/{topic}.json", lambda lines=lines: transcript(lines))
    write("shapes.json", shapes)
    write("options.json", lambda: questions.options(lambda *words: printed(*words, "--help")))
    write("signatures.json", questions.signatures)
    write("results.json", questions.results)
    write("release.json", lambda: {"runtime": int(runtime), "images": dict(images())})


if __name__ == "__main__":
    main(*sys.argv[1:])
