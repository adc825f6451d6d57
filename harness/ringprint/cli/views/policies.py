"""The decisions that another policy would change."""

import itertools
from collections.abc import Iterator

from ringprint.base.text import printable
from ringprint.policy.recheck import Finding, Recheck

_MOST_SHOWN = 20
CAVEAT = (
    "The program might have acted differently after the first changed decision, "
    "so the later requests might never have been made."
)


def recheck_lines(result: Recheck) -> Iterator[str]:
    for change in itertools.islice(result.changes(), min(result.changed, _MOST_SHOWN)):
        event, _, request = change.call
        file, line = result.recording.symbols.place(event.pc)
        size = f"{request.size} bytes" if request.size else ""
        what = filter(None, [request.syscall.label, printable(request.resource), size])
        place = f" at {printable(file)}:{line}" if file else ""
        yield from (
            f"{change.kind}: {' '.join(what)} by thread {request.thread}{place} "
            f"(event {event.cpu}:{event.id})",
            f"  recorded   {_words(change.recorded)}",
            f"  candidate  {_words(change.candidate)}",
        )
    if result.changed > _MOST_SHOWN:
        yield f"… and {result.changed - _MOST_SHOWN} more, which --json lists."
    yield f"{result.changed} of {result.requests} decisions would change."
    if result.changed:
        yield CAVEAT
    unchecked = "" if result.is_authenticated else "who signed it (--key checks that), or "
    yield f"The recording is whole. Not checked: {unchecked}that a replay reproduces it."


def _words(finding: Finding) -> str:
    return "allowed" if finding.verdict == "allow" else f"denied: {finding.reason}"
