"""What `verify` checked, what it found, and what it leaves open."""

from collections.abc import Iterator

from rich.text import Text

from ringprint.base.text import printable
from ringprint.cli.views.parts import Parts
from ringprint.evidence import ProvenEvent, Receipt, Verification

_STYLES = {"passed": "green", "failed": "bold red", "not_checked": "yellow"}
_INTEGRITY = {
    "recording": "every file's hash and the whole tree were recomputed",
    "proof": "the block and its path lead to the fingerprint below",
    "receipts": "receipts hold no events",
    "answer": "the answer proves that its signer knew the whole execution claimed",
}


def verification_view(result: Verification) -> Parts:
    view = _checks(result)
    if result.fingerprint:
        view += ["", f"{result.hash:13}{result.fingerprint}"]
    view += [*result.warnings, *map(_receipt_line, result.receipts)]
    if result.event and result.holds:
        view += _event_lines(result.event)
    unchecked = "that a replay reproduces it, or what a policy would decide"
    if parties := result.parties:
        view.append(f"{'owner':13}key {parties.owner[:16]} signed the claim")
        view.append(f"{'replayer':13}key {parties.replayer[:16]} signed the answer")
        unchecked = "that the owner gave the replayer nothing but the kit"
    return [*view, "", f"Not checked: {unchecked}."] if result.holds else view


def _checks(result: Verification) -> Parts:
    notes = {
        ("integrity", "passed"): _INTEGRITY[result.kind],
        ("integrity", "not_checked"): _INTEGRITY[result.kind],
        ("signature", "passed"): "signed by each key given",
        ("fingerprint", "passed"): "it is the expected one",
    }
    if result.holds:
        notes["fingerprint", "not_checked"] = "--expect checks it"
        if result.kind in ("recording", "answer"):
            notes["signature", "not_checked"] = "--key checks it"
    lines: Parts = []
    for name, state in result.checks.items():
        word = (f"{state.replace('_', ' '):13}", _STYLES[state])
        lines.append(Text.assemble(f"{name:13}", word, notes.get((name, state), "")))
    return lines


def _receipt_line(receipt: Receipt) -> str:
    claim = receipt.statement.predicate
    line = f"{claim.role:13}key {receipt.envelope.key_id[:16]} signed at {claim.time}"
    if claim.replay:
        line += f" that its replay on QEMU {printable(claim.replay.qemu)} matched"
    return line


def _event_lines(event: ProvenEvent) -> Iterator[str]:
    yield ""
    yield f"Event {event.id} of CPU {event.cpu}, in {event.component}:"
    for entry in event.entries:
        fields = (f"{name.partition('.')[2]}={text}" for name, text in entry.items())
        yield "  " + printable(" ".join(fields))
    if event.at_edge:
        yield "  The event is at the edge of its block, so it may have more entries than these."
