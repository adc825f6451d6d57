"""verify, keygen, sign, prove and challenge."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

import ringprint
from ringprint.base.errors import BadEvidence
from ringprint.base.text import printable, shell_line
from ringprint.cli.command import PATH, Answer, command
from ringprint.cli.options import force_option, required_keys
from ringprint.cli.terminal import Terminal

if TYPE_CHECKING:
    from ringprint.evidence import ProvenEvent, Receipt
    from ringprint.recording.reader import OnCount

_COMPONENTS = ("event", "syscall", "lock", "context", "memory", "registers", "io")


@command(
    "ringprint verify bank.rec",
    "ringprint verify bank.rec --key alice.pub",
    "ringprint verify event.proof --expect FINGERPRINT",
    "ringprint verify bank.rec/receipts --key alice.pub --key bob.pub",
    "ringprint verify bob.answer --claim audit/claim.json --key alice.pub --key bob.pub",
)
@click.argument("path", type=PATH, metavar="REC_OR_PROOF")
@required_keys
@click.option("--expect", metavar="FINGERPRINT", help="Require this fingerprint.")
@click.option(
    "--claim", type=PATH, metavar="CLAIM", help="Check an answer against this claim.json."
)
def verify(
    terminal: Terminal, path: Path, keys: tuple[Path, ...], expect: str | None, claim: Path | None
) -> Answer:
    """Check that evidence is whole, and who signed it.

    The evidence is a recording, a proof from `ringprint prove`, receipts from `ringprint sign`, or
    an answer to `ringprint challenge`. This runs nothing, so it needs no QEMU.
    """
    from ringprint import evidence

    terminal.on_failure = {"checks": evidence.Verification("recording").checks}
    trusted = [evidence.load_public_key(key) for key in keys]
    result = evidence.verify(path, trusted, expect, _progress(terminal), claim)
    data: dict[str, object] = {
        "kind": result.kind,
        "checks": result.checks,
        "fingerprint": result.fingerprint,
        "hash": result.hash,
        "receipts": [_receipt_json(receipt) for receipt in result.receipts],
        "event": _event_json(result.event) if result.event and result.holds else None,
        "parties": vars(result.parties) if result.parties else None,
        "warnings": result.warnings,
    }
    if not terminal.as_json:
        from ringprint.cli.views.evidence import verification_view

        terminal.show(*verification_view(result))
    if result.holds:
        return Answer(data)
    message = printable(" ".join(result.problems))
    click.echo(f"error: {message}", err=True)
    error = {"kind": BadEvidence.kind, "message": message}
    return Answer({**data, "error": error}, BadEvidence.exit_code)


@command("ringprint keygen alice")
@click.argument("name", type=PATH)
def keygen(terminal: Terminal, name: Path) -> Answer:
    """Make a pair of keys to sign with.

    They are Ed25519 keys. Keep NAME.key secret, and hand out NAME.pub.
    """
    files = ringprint.keygen(name)
    terminal.show(
        f"private key  {printable(files.private)}  (keep it secret)",
        f"public key   {printable(files.public)}",
        f"key ID       {files.key_id}",
    )
    return Answer(
        {"private": str(files.private), "public": str(files.public), "key_id": files.key_id}
    )


@command("ringprint sign bank.rec --key alice.key")
@click.argument("path", type=PATH, metavar="REC")
@click.option(
    "--key", type=PATH, metavar="PRIVATE", required=True, help="Sign with this private key."
)
def sign(terminal: Terminal, path: Path, key: Path) -> Answer:
    """Add a signed receipt to a recording.

    A receipt is a file in REC/receipts that vouches for the recording's bytes. `ringprint verify
    --key` checks it.
    """
    receipt = ringprint.sign(path, key=key, progress=terminal.progress)
    fingerprint = receipt.statement.predicate.fingerprint
    terminal.show(f"fingerprint  {fingerprint}", f"receipt      {printable(receipt.path)}")
    return Answer({"fingerprint": fingerprint, "receipt": _receipt_json(receipt)})


@command("ringprint prove bank.rec --component lock --cpu 1 --event 7 -o event.proof")
@click.argument("path", type=PATH, metavar="REC")
@click.option(
    "--component",
    type=click.Choice(_COMPONENTS),
    required=True,
    help="Prove the event's entries in this part of the fingerprint.",
)
@click.option("--cpu", type=int, metavar="N", required=True, help="Take the event from this CPU.")
@click.option(
    "--event",
    type=int,
    metavar="ID",
    required=True,
    help="Take the event with this number, as `ringprint show --events` lists it.",
)
@click.option(
    "-o", "--output", type=PATH, metavar="PROOF", required=True, help="Write to this file."
)
@force_option
def prove(
    terminal: Terminal, path: Path, component: str, cpu: int, event: int, output: Path, force: bool
) -> Answer:
    """Show that one event belongs to a fingerprint.

    The proof discloses the event's block of up to 1,024 entries, and no other part of the run.
    """
    proven = ringprint.prove(
        path,
        output,
        component=component,
        cpu=cpu,
        event=event,
        force=force,
        progress=terminal.progress,
    )
    check = shell_line(["ringprint", "verify", output, "--expect", proven.fingerprint])
    terminal.show(
        f"Wrote {printable(output)}, {output.stat().st_size} bytes. "
        f"It discloses {proven.disclosed} {component} entries of CPU {cpu}.",
        f"To check it: {check}",
    )
    return Answer(
        {"proof": str(output), "fingerprint": proven.fingerprint, "event": _event_json(proven)}
    )


@command("ringprint challenge bank.rec --key alice.key -o audit")
@click.argument("path", type=PATH, metavar="REC")
@click.option(
    "--key",
    type=PATH,
    metavar="PRIVATE",
    required=True,
    help="Sign the claim with this private key.",
)
@click.option(
    "-o", "--output", type=PATH, metavar="DIR", required=True, help="Write to this new folder."
)
def challenge(terminal: Terminal, path: Path, key: Path, output: Path) -> Answer:
    """Ask someone to replay a run without giving them its results.

    They get DIR/kit, which holds the program, its inputs and the order of its threads. Their replay
    gives a signed answer. DIR/claim.json is public, and lets anyone check that answer.
    """
    made = ringprint.challenge(path, output, key=key, progress=terminal.progress)
    words = ["ringprint", "replay", made.kit, "--sign", "PRIVATE", "-o", "ANSWER"]
    terminal.show(
        f"fingerprint  {made.fingerprint}",
        f"claim        {printable(made.claim)}  (publish it)",
        f"kit          {printable(made.kit)}  "
        "(for the replayer alone: it has the program and its inputs)",
        f"To answer it: {shell_line(words)}",
    )
    return Answer({name: str(value) for name, value in vars(made).items()})


def report_replay_receipt(terminal: Terminal, receipt: "Receipt | None") -> object:
    """Says what came of `replay --sign`, and returns that for its JSON."""
    if receipt is None:
        terminal.show("No receipt was added, since the replay did not match.")
        return None
    terminal.show(f"Added the receipt {printable(receipt.path)}")
    return _receipt_json(receipt)


def _receipt_json(receipt: "Receipt") -> dict[str, object]:
    claim = receipt.statement.predicate.model_dump(exclude={"signer"})
    return {"path": str(receipt.path), "key_id": receipt.envelope.key_id, **claim}


def _event_json(event: "ProvenEvent") -> dict[str, object]:
    keys = ("component", "cpu", "id", "entries", "at_edge", "disclosed")
    return {key: getattr(event, key) for key in keys}


def _progress(terminal: Terminal) -> "OnCount":
    return lambda done, total: terminal.progress(f"Checking the recording: {done / total:.0%}")
