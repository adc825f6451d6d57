"""Decides requests as guest/calls/policy.c does, without a kernel."""

from collections import Counter
from dataclasses import dataclass

from ringprint.policy.scope import Scope, folder_name, scope_of
from ringprint.recording.context import Grant, Guard, Policy, Terms
from ringprint.recording.layout import Ruling, Syscall


@dataclass(frozen=True, slots=True)
class Request:
    syscall: Syscall
    thread: int
    resource: bytes  # empty for a path that cannot be read or a descriptor that is not open
    is_file: bool
    size: int
    clock: int  # in nanoseconds since 1970

    @property
    def name(self) -> bytes:
        """The resource, as `open` looks it up."""
        name = self.resource
        while name.startswith(b"./"):
            name = name[2:]
        return name


@dataclass(frozen=True, slots=True)
class Decision:
    ruling: Ruling
    grant: int = 0  # from 1, or 0 for none
    guard: int = 0

    @property
    def allowed(self) -> bool:
        return self.ruling in (Ruling.NONE, Ruling.ALLOWED)


class Evaluator:
    """Holds the budgets of one run, so it has to be given that run's requests in order."""

    def __init__(self, policy: Policy | None) -> None:
        self._policy = policy
        self._calls_made: Counter[int] = Counter()

    def decide(self, request: Request) -> Decision:
        if self._policy is None:
            return Decision(Ruling.NONE)
        denials = []
        for number, grant in enumerate(self._policy.grants, 1):
            decision = self._decide_under(number, grant, self._policy.guards, request)
            if decision.allowed:
                self._calls_made[number] += 1
                return decision
            denials.append((_fit(grant.terms, request), decision))
        if not denials:
            return Decision(Ruling.NO_GRANT)
        return max(denials, key=lambda denial: (denial[0], denial[1].ruling))[1]

    def _decide_under(
        self, number: int, grant: Grant, guards: tuple[Guard, ...], request: Request
    ) -> Decision:
        terms = grant.terms
        checks = {
            Ruling.UNTRUSTED_ISSUER: grant.is_trusted,
            Ruling.BAD_SIGNATURE: grant.is_authentic,
            Ruling.NOT_YET_VALID: terms.not_before is None or terms.not_before <= request.clock,
            Ruling.EXPIRED: terms.expires_at is None or request.clock < terms.expires_at,
            Ruling.WRONG_THREAD: terms.thread in (None, request.thread),
            Ruling.OUT_OF_SCOPE: _is_in_scope(terms, request),
        }
        for ruling, passed in checks.items():
            if not passed:
                return Decision(ruling, number)
        for position, guard in enumerate(guards, 1):
            if objection := _objection(guard, request):
                return Decision(objection, number, position)
        is_spent = terms.budget is not None and self._calls_made[number] >= terms.budget
        return Decision(Ruling.BUDGET_SPENT if is_spent else Ruling.ALLOWED, number)


def _fit(terms: Terms, request: Request) -> int:
    """How nearly a grant was meant for a request. The nearest gives a denial its reason."""
    return 1 + (terms.thread in (None, request.thread)) if _is_in_scope(terms, request) else 0


def _is_in_scope(terms: Terms, request: Request) -> bool:
    if terms.syscall not in ("*", request.syscall.label):
        return False
    scope, name = scope_of(terms.resource)
    if scope is Scope.ANYTHING:
        return True
    if scope is Scope.FOLDER:
        return request.is_file and _is_below(request.name, name)
    return request.is_file == (scope is Scope.FILE) and request.name == name


def _objection(guard: Guard, request: Request) -> Ruling | None:
    if guard.kind == "max-bytes":
        return Ruling.TOO_LARGE if request.size > guard.limit else None
    if not request.is_file or any(_is_below(request.name, folder_name(r)) for r in guard.roots):
        return None
    return Ruling.OUTSIDE_ROOTS if _is_well_formed(request.name) else Ruling.GUARD_FAILED


def _is_well_formed(path: bytes) -> bool:
    return bool(path) and b"\0" not in path


def _is_below(path: bytes, folder: bytes) -> bool:
    rest = path[len(folder) :]
    leaves = rest.startswith(b"/") or b".." in rest.split(b"/")
    return _is_well_formed(path) and path.startswith(folder) and not leaves
