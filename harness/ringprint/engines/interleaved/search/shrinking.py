"""Looks for a simpler schedule that fails as a given one does."""

from collections.abc import Callable
from itertools import product

from ringprint.engines.interleaved.steering import (
    CLOCK,
    EVERYONE,
    PLACE_CALL,
    WAS_PREEMPTED,
    Account,
    Guide,
    Manner,
    Plan,
)

Attempt = Callable[[Guide], Account | None]  # None unless it fails in the same way. It adds sites

_MOST_SKIPS = 4


def shrink(account: Account, attempt: Attempt, budget: int) -> Account:
    """Makes at most `budget` runs, and returns the simplest that failed."""
    left = budget

    def counted(guide: Guide) -> Account | None:
        nonlocal left
        left -= 1
        return attempt(guide)

    best = _cut_short(account, counted, budget // 2)
    best = _thin_out(best, counted, left // 2)
    places = [place ^ WAS_PREEMPTED for place, _ in best.places if place & WAS_PREEMPTED]
    if best.preemptions > 1 and (held := _hold_at_one_place(places, counted, left // 2)):
        held = _cut_short(held, counted, left)
        best = min(best, _thin_out(held, counted, left), key=_cost)
    return _thin_out(best, counted, left) if best.preemptions > 1 else best


def at_calls_alone(account: Account, attempt: Attempt, budget: int) -> Account | None:
    """An interpreter conflicts with itself at every step, though its bug may lie between calls."""
    calls = [
        place for place, _ in account.places if place & PLACE_CALL and not place & WAS_PREEMPTED
    ]
    held = _hold_at_one_place(calls, attempt, budget)
    best = held and shrink(held, attempt, budget // 2)
    return best if best and best.preemptions < account.preemptions else None


def _cut_short(account: Account, attempt: Attempt, budget: int) -> Account:
    """By bisection, since what goes wrong in a long test is mostly decided long before its end."""
    plan, passing, failing = account.plan, -1, len(account.plan)
    for _ in range(budget):
        if failing - passing < 2:
            break
        size = (passing + failing) // 2
        if found := attempt(Guide(plan=plan[:size])):
            account, failing = min(account, found, key=_cost), size
        else:
            passing = size
    return account


def _thin_out(account: Account, attempt: Attempt, budget: int) -> Account:
    """Leaves out ever shorter stretches of the plan."""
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
                    if (found := attempt(Guide(plan=plan))) and _cost(found) < _cost(account):
                        account, has_gained = found, True
                        break
                end = min(start, len(account.plan))
            size //= 2
    return account


def _hold_at_one_place(places: list[int], attempt: Attempt, budget: int) -> Account | None:
    """Leaving out a switch changes how long a thread spins, and so moves its later switches.

    This starts afresh from a single hold, and tries the last place first.
    """
    ways = list(product(range(_MOST_SKIPS), (1, EVERYONE), reversed(places)))
    for skips, count, place in ways[:budget]:
        guide = Guide(manner=Manner.USUAL, held_place=place, held_skips=skips, held_count=count)
        if found := attempt(guide):
            return found
    return None


def _without(plan: Plan, start: int, end: int) -> list[Plan]:
    """The switches may simply go, or the one before them may lead where the last of them did."""
    plans = [plan[:start] + plan[end:]]
    if start and (thread := plan[end - 1][1]) != CLOCK:
        plans.append((*plan[: start - 1], (plan[start - 1][0], thread), *plan[end:]))
    return plans


def _cost(account: Account) -> tuple[int, int]:
    return account.preemptions, len(account.plan)
