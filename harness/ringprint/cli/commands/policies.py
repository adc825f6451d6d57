"""grant and recheck."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

import click

import ringprint
from ringprint.base.text import printable
from ringprint.cli.command import PATH, Answer, command
from ringprint.cli.options import force_option, required_keys
from ringprint.cli.terminal import Terminal

if TYPE_CHECKING:
    from ringprint.policy.recheck import Change, Recheck


@command(
    "ringprint grant --syscall write --resource stdout --budget 3 --key ca.key -o writer.token",
    "ringprint grant --syscall '*' --expires-at 2030-01-01T00:00:00Z --key ca.key -o all.token",
)
@click.option(
    "--syscall",
    required=True,
    metavar="NAME",
    help="Allow this call: write, read, open, clock, entropy, spawn, or * for all.",
)
@click.option(
    "--resource", metavar="NAME", help="Allow it only on this stream, clock, path or FOLDER/*."
)
@click.option("--thread", metavar="ID", help="Allow it only in this thread. The main thread is 0.")
@click.option("--not-before", metavar="TIME", help="Allow it only from this time on.")
@click.option("--expires-at", metavar="TIME", help="Allow it only before this time.")
@click.option("--budget", metavar="CALLS", help="Allow at most this many calls in one run.")
@click.option(
    "--key", type=PATH, metavar="PRIVATE", required=True, help="Sign with this private key."
)
@click.option(
    "-o", "--output", type=PATH, metavar="TOKEN", required=True, help="Write to this file."
)
@force_option
def grant(terminal: Terminal, key: Path, output: Path, force: bool, **fields: str | None) -> Answer:
    """Sign a permission to make certain system calls.

    The signed file is a token. A scenario's [policy] accepts it if it lists the file under
    `tokens`, and your public key under `trusted_issuers`.
    """
    token = ringprint.grant(output, key=key, force=force, **fields)
    terminal.show(f"token   {printable(output)}", f"issuer  {token.key_id}")
    terms = token.terms.model_dump(mode="json")
    return Answer({"token": str(output), "key_id": token.key_id, "terms": terms})


@command(
    "ringprint recheck bank.rec --against strict.toml",
    "ringprint recheck bank.rec --against strict.toml --key alice.pub",
)
@click.argument("path", type=PATH, metavar="REC")
@click.option(
    "--against",
    type=PATH,
    metavar="POLICY",
    required=True,
    help="Use the [policy] in this TOML file.",
)
@required_keys
def recheck(terminal: Terminal, path: Path, against: Path, keys: tuple[Path, ...]) -> Answer:
    """Check a recorded run against another policy.

    A policy says which system calls a program may make. This lists the calls that the other policy
    would decide differently, and needs no QEMU.
    """
    from ringprint.cli.views.policies import CAVEAT, recheck_lines

    result = ringprint.recheck(path, against=against, keys=keys)
    if not terminal.as_json:
        terminal.show(*recheck_lines(result))
    signature = "passed" if result.is_authenticated else "not_checked"
    data = {
        "fingerprint": result.recording.fingerprint,
        "checks": {"integrity": "passed", "signature": signature, "replay": "not_checked"},
        "requests": result.requests,
        "changes": (_change_json(result, change) for change in result.changes()),
        "note": CAVEAT if result.changed else None,
    }
    return Answer(data, 1 if result.changed else 0)


def _change_json(result: "Recheck", change: "Change") -> dict[str, object]:
    event, _, request = change.call
    file, line = result.recording.symbols.place(event.pc)
    return {
        "cpu": event.cpu,
        "id": event.id,
        "class": change.kind,
        "recorded": dataclasses.asdict(change.recorded),
        "candidate": dataclasses.asdict(change.candidate),
        "request": {
            "syscall": request.syscall.label,
            "thread": request.thread,
            "resource": request.resource.decode(errors="backslashreplace"),
            "size": str(request.size),
            "clock": str(request.clock) if result.recording.context.policy else None,
        },
        "file": file,
        "line": line,
    }
