"""Leaves out as many of a failing schedule's switches as it can."""

from collections.abc import Callable

from ringprint.engines.interleaved.steering import CLOCK, Account, Plan

Attempt = Callable[[Plan], Account | None]  # None unless the plan fails in the same way


def shrink(account: Account, attempt: Attempt, budget: int) -> Account:
    """Runs at most `budget` plans, and returns the simplest run that failed."""
    tried = {account.plan}
    has_gained = True
    while has_gained:
        has_gained = False
        size = len(account.plan)
        while size:
            end = len(account.plan)
            while end > 0:
                start = max(end - size, 0)
                for plan in _without(account.plan, start, end):
                    if plan in tried:
                        continue
                    if len(tried) > budget:
                        return account
                    tried.add(plan)
                    if (found := attempt(plan)) and _cost(found) < _cost(account):
                        account, has_gained = found, True
                        break
                end = min(start, len(account.plan))
            size //= 2
    return account


def _without(plan: Plan, start: int, end: int) -> list[Plan]:
    """The switches may simply go, or the one before them may lead where the last of them did."""
    plans = [plan[:start] + plan[end:]]
    if start and (thread := plan[end - 1][1]) != CLOCK:
        plans.append((*plan[: start - 1], (plan[start - 1][0], thread), *plan[end:]))
    return plans


def _cost(account: Account) -> tuple[int, int]:
    return account.preemptions, len(account.plan)
