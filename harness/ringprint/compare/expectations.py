"""Holds a run against a scenario's [expect] table, and a replay against its [[case]]."""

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


def _ending(kind: str, status: int | None) -> str:
    return kind if status is None else f"{kind} {status}"


def _verdict(verdict: str, differs: tuple[str, ...]) -> str:
    if not differs:
        return verdict
    return f"{', '.join(differs)} {'differs' if len(differs) == 1 else 'differ'}"
