"""Holds a run against a scenario's [expect] table, and a replay against its [[case]]."""

from collections.abc import Iterable
from dataclasses import dataclass

from ringprint.compare.divergence import Comparison
from ringprint.recording import Recording
from ringprint.recording.context import PlantedFault
from ringprint.recording.summary import OUTPUT_BYTES
from ringprint.scenario import Case, Expect


@dataclass(frozen=True)
class Check:
    name: str
    expected: str
    actual: str
    passed: bool

    @property
    def shortfall(self) -> str:
        if self.name in ("output_contains", "output_lacks"):
            return f"{self.name} {self.expected[:200]!r}: {self.actual}"
        return f"{self.name}: expected {self.expected[:200]!r}, got {self.actual[:200]!r}"


def check_recording(expect: Expect, run: Recording) -> tuple[Check, ...]:
    status, outcome = expect.wanted_status, run.summary.outcome
    shown = outcome.status if outcome.kind == "exit" or (status and outcome.status) else None
    checks = [
        Check(
            "outcome",
            _ending(expect.outcome, status),
            _ending(outcome.kind, shown),
            expect.allows(outcome.kind, outcome.status),
        )
    ]
    if expect.output is not None:
        stdout = run.start_of_output(len(expect.output.encode()) + OUTPUT_BYTES)
        actual = stdout.decode(errors="replace")
        checks.append(Check("output", expect.output, actual, stdout == expect.output.encode()))
    found = _phrases_in(run.output(), {phrase for phrase, _ in expect.phrases})
    for phrase, is_wanted in expect.phrases:
        name = "output_contains" if is_wanted else "output_lacks"
        actual = "it is there" if phrase in found else "it is not there"
        checks.append(Check(name, phrase, actual, (phrase in found) == is_wanted))
    if expect.fingerprint is not None:
        same = expect.fingerprint == run.fingerprint
        checks.append(Check("fingerprint", expect.fingerprint, run.fingerprint, same))
    return tuple(checks)


def check_case(case: Case, comparison: Comparison, fault: PlantedFault | None) -> Check:
    differs = set(comparison.differs)
    passed = (
        comparison.verdict == case.expected
        and differs.issuperset(case.differs)
        and differs.isdisjoint(case.same)
    )
    expected = _verdict(case.expected, case.differs)
    if not differs.isdisjoint(case.same):
        expected += f"; {', '.join(case.same)} the same"
    first = comparison.first_divergence
    if fault and first and first.precedes(fault):
        return Check(case.title, expected, "diverged before the bit was planted", passed=False)
    return Check(case.title, expected, _verdict(comparison.verdict, comparison.differs), passed)


def _phrases_in(output: Iterable[bytes], phrases: set[str]) -> set[str]:
    """Carriage returns count for nothing, since a serial console puts one before each newline."""
    missing = {phrase: phrase_bytes(phrase) for phrase in phrases}
    overlap, before = max(map(len, missing.values()), default=0), b""
    for piece in output if missing else ():
        text = before + piece.replace(b"\r", b"")
        if not (missing := {key: each for key, each in missing.items() if each not in text}):
            break
        before = text[-overlap:]
    return phrases - missing.keys()


def phrase_bytes(phrase: str) -> bytes:
    return phrase.encode().replace(b"\r", b"")


def _ending(kind: str, status: int | None) -> str:
    return kind if status is None else f"{kind} {status}"


def _verdict(verdict: str, differs: tuple[str, ...]) -> str:
    if not differs:
        return verdict
    return f"{', '.join(differs)} {'differs' if len(differs) == 1 else 'differ'}"
