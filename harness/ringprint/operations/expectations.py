"""Holds a run against a scenario's [expect] table, and a replay against its [[case]]."""

from dataclasses import dataclass

from ringprint.compare import Comparison
from ringprint.operations.execution import Execution
from ringprint.recording import Recording
from ringprint.recording.context import Aim
from ringprint.recording.summary import OUTPUT_BYTES
from ringprint.scenario import Case, Expect


@dataclass(frozen=True)
class Check:
    name: str
    expected: str
    actual: str
    passed: bool


def check_recording(expect: Expect, run: Execution, stdout: bytes) -> tuple[Check, ...]:
    """`stdout` has to be whole, or else longer than what is expected."""
    status = 0 if expect.status is None and expect.outcome == "exit" else expect.status
    outcome = run.outcome
    shown = outcome.status if outcome.kind == "exit" or (status and outcome.status) else None
    checks = [
        Check(
            "outcome",
            _ending(expect.outcome, status),
            _ending(outcome.kind, shown),
            expect.outcome in ("any", outcome.kind) and status in (None, outcome.status),
        )
    ]
    if expect.output is not None:
        actual = stdout.decode(errors="replace")
        checks.append(Check("output", expect.output, actual, stdout == expect.output.encode()))
    if expect.fingerprint is not None:
        same = expect.fingerprint == run.fingerprint
        checks.append(Check("fingerprint", expect.fingerprint, run.fingerprint, same))
    return tuple(checks)


def stdout_to_check(recording: Recording, expect: Expect) -> bytes:
    """Enough of the output to tell whether it is the expected one."""
    data = bytearray()
    if expect.output is not None:
        enough = len(expect.output.encode()) + OUTPUT_BYTES
        for piece in recording.output():
            data += piece
            if len(data) > enough:
                break
    return bytes(data)


def check_case(case: Case, comparison: Comparison, aim: Aim | None) -> Check:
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
    if aim and first and first.narrowing and first.id <= aim.event:
        return Check(case.title, expected, "diverged before the bit was planted", passed=False)
    return Check(case.title, expected, _verdict(comparison.verdict, comparison.differs), passed)


def _ending(kind: str, status: int | None) -> str:
    return kind if status is None else f"{kind} {status}"


def _verdict(verdict: str, differs: tuple[str, ...]) -> str:
    if not differs:
        return verdict
    return f"{', '.join(differs)} {'differs' if len(differs) == 1 else 'differ'}"
