"""Decides a recording's requests again under another policy, without running anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ringprint.base.errors import NoAnswer
from ringprint.evidence import authenticate
from ringprint.evidence.signing import PublicKey
from ringprint.policy.evaluate import Decision, Evaluator
from ringprint.policy.requests import Call, outward_calls
from ringprint.policy.resolve import MissingFile, load_policy
from ringprint.policy.tokens import check_token
from ringprint.recording import Recording
from ringprint.recording.context import Grant, Policy
from ringprint.recording.layout import GUARD_SHIFT, Ruling

ChangeClass = Literal["verdict", "guard", "reason"]


@dataclass(frozen=True)
class Finding:
    """A decision in terms that mean the same under any policy."""

    verdict: Literal["allow", "deny"]
    guard: str | None  # the kind of the guard that denied
    reason: str


@dataclass(frozen=True)
class Change:
    call: Call
    kind: ChangeClass
    recorded: Finding
    candidate: Finding


@dataclass(frozen=True)
class Recheck:
    recording: Recording
    candidate: Policy | None
    is_authenticated: bool
    requests: int
    changed: int

    def changes(self) -> Iterator[Change]:
        """In the order of the run. They are found anew, since there may be millions."""
        return filter(None, _compare(self.recording, self.candidate))


def recheck(recording: Recording, against: Path, keys: Sequence[PublicKey] = ()) -> Recheck:
    """Raises BadEvidence unless each of `keys` has signed, and NoAnswer if it cannot decide."""
    if keys:
        authenticate(recording, keys)
    try:
        candidate = load_policy(against)
    except MissingFile as error:
        raise NoAnswer(f"{error} Nothing was decided.") from None
    if recording.context.policy:
        _check_grants(recording.context.policy)
    elif candidate and _needs_clock(candidate):
        raise NoAnswer(
            f"{against} has a grant with not_before or expires_at, but the run had no policy, so "
            'the times of its requests were not recorded. Record it with a grant of syscall = "*".'
        )
    requests = changed = 0
    for change in _compare(recording, candidate):
        requests += 1
        changed += change is not None
    return Recheck(recording, candidate, bool(keys), requests, changed)


def _needs_clock(policy: Policy) -> bool:
    windows = ((grant.terms.not_before, grant.terms.expires_at) for grant in policy.grants)
    return any(window != (None, None) for window in windows)


def _check_grants(policy: Policy) -> None:
    """What the harness found before boot is a claim of the recording's, so it is found again."""
    for number, grant in enumerate(policy.grants, 1):
        if grant != _derived(grant, policy):
            raise NoAnswer(
                f"The recorded decisions cannot be derived again: grant {number} of the recorded "
                "policy is not what its token and the trusted issuers give. Nothing was decided."
            )


def _derived(grant: Grant, policy: Policy) -> Grant | None:
    if grant.token is None:
        return Grant(terms=grant.terms, token=None, is_trusted=True, is_authentic=True)
    try:
        return check_token(grant.token, policy.trusted_issuers)
    except ValueError:
        return None


def _compare(recording: Recording, candidate: Policy | None) -> Iterator[Change | None]:
    """For each request, how its decision changes, if it does."""
    policy = recording.context.policy
    before, after = Evaluator(policy), Evaluator(candidate)
    for call in outward_calls(recording):
        derived = before.decide(call.request)
        _check_derived(call, derived)
        old, new = _finding(derived, policy), _finding(after.decide(call.request), candidate)
        kind = _class_of(old, new)
        yield Change(call, kind, old, new) if kind else None


def _check_derived(call: Call, derived: Decision) -> None:
    code = derived.ruling | derived.guard << GUARD_SHIFT
    if (call.entry.decision, call.entry.grant) != (code, derived.grant):
        raise NoAnswer(
            f"The recorded decisions cannot be derived again: event {call.event.id} of CPU "
            f"{call.event.cpu} does not hold what the recorded policy decides. Nothing was decided."
        )


def _finding(decision: Decision, policy: Policy | None) -> Finding:
    if decision.allowed:
        return Finding("allow", None, Ruling.ALLOWED.reason)
    guard = policy.guards[decision.guard - 1].kind if policy and decision.guard else None
    return Finding("deny", guard, decision.ruling.reason)


def _class_of(old: Finding, new: Finding) -> ChangeClass | None:
    if old.verdict != new.verdict:
        return "verdict"
    if old.guard != new.guard:
        return "guard"
    return "reason" if old.reason != new.reason else None
