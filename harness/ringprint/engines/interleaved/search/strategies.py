"""Draws each schedule of a round from what the earlier ones showed."""

import re
from dataclasses import replace
from itertools import islice
from random import Random

from ringprint.elf.module import Module
from ringprint.engines.interleaved.rounds import any_size
from ringprint.engines.interleaved.steering import (
    EVERYONE,
    IN_LIBRARY,
    IS_ATOMIC,
    PAGE_NUMBER_BITS,
    PLACE_CALL,
    SITE_BITS,
    WAS_PREEMPTED,
    WITHIN_THREAD,
    Account,
    Guide,
    Manner,
)
from ringprint.recording.contents import PAGE
from ringprint.recording.context import MAX_SITES

MIX = {"pause": 6, "pct": 1, "pos": 2, "random": 1}
_FOCI = {
    "all": 3.0,
    "own": 4.0,
    "users and locks": 6.0,
    "users": 2.0,
    "variables": 6.0,
    "calls": 1.0,
}
_AFFORDABLE_STEPS = 20_000  # a focus that leads to more is drawn less often
_NAPS = 3
_MOVED_TO = 0x5555_5555_4000  # where Linux puts a position-independent executable, if not at random
# What Go, Rust and C++ link into an executable, by the names of the functions.
RUN_TIME = re.compile(
    r"(runtime|sync|os|time|testing|syscall|fmt|reflect)\.|internal/|gogo$"
    r"|\W*(std|core|alloc|test|hashbrown|__gnu_cxx)(::|\.\.)|::|_\$LT\$"
)


class Knowledge:
    def __init__(self, executable: Module | None = None) -> None:
        self._executable = executable
        self._is_go = bool(executable and len(executable.section(".go.buildinfo")[1]))
        self._sites: dict[int, int] = {}  # with the first address at which each conflicted
        self._own: list[int] = []  # the sites that are in the executable
        self._users: list[int] = []  # of those, the ones outside a language's run-time
        self._atomic: list[int] = []  # those outside the user's code that may be a lock's
        self._calls: list[int] = []
        self._seen: set[int] = set()
        self._steps = self._threads = 1
        self._foci, self._last_focus = dict(_FOCI), ""

    def learn(self, account: Account) -> None:
        """From the first run, or from that of the latest draw."""
        if focus := self._last_focus:
            self._foci[focus] = _FOCI[focus] * min(_AFFORDABLE_STEPS / max(account.steps, 1), 1)
        self._steps = max(self._steps, account.steps)
        self._threads = max(self._threads, account.threads)
        for place, address in account.places:
            if place in self._seen or place & WAS_PREEMPTED:
                continue
            self._seen.add(place)
            if place & PLACE_CALL:
                self._calls.append(place)
            elif (site := place % (1 << SITE_BITS)) not in self._sites:
                # Goroutines that shared a thread this time may not if one of them is held.
                is_users = not place & IN_LIBRARY and self._is_users(place)
                if place & WITHIN_THREAD and not is_users:
                    continue
                self._sites[site] = address
                if not place & IN_LIBRARY:
                    self._own.append(site)
                if is_users:
                    self._users.append(site)
                elif place & IS_ATOMIC:
                    self._atomic.append(site)

    def draw(self, strategy: str, random: Random) -> Guide:
        if strategy == "mix":
            (strategy,) = random.choices(list(MIX), list(MIX.values()))
        guide = Guide(
            self._focus(random),
            manner=Manner.PRIORITIES,
            seed=random.getrandbits(64),
            has_goroutines=self._is_go,
            naps=_NAPS if random.random() < 0.25 else 0,
        )
        if strategy == "pause":
            return self._pause(guide, random)
        if strategy == "pct":
            changes = [any_size(self._steps, random) for _ in range(random.randint(1, 3))]
            return replace(guide, changes=tuple(changes))
        return replace(guide, manner=Manner.POS if strategy == "pos" else Manner.RANDOM)

    def _is_users(self, place: int) -> bool:
        if not self._executable:
            return False
        page = place >> SITE_BITS
        page -= 0 if self._executable.address_of(0) else _MOVED_TO // PAGE
        name = self._executable.function(page % (1 << PAGE_NUMBER_BITS) * PAGE + place % PAGE)
        return bool(name and not RUN_TIME.match(name))

    def _focus(self, random: Random) -> dict[int, int]:
        """Every further site dilutes the choices, and most of a library's are under its locks."""
        sites = self._sites
        (self._last_focus,) = random.choices(list(self._foci), list(self._foci.values()))
        match self._last_focus:
            case "own":
                chosen = [*self._users, *self._own, *self._atomic]
            case "users and locks":
                chosen = [*(self._users or self._own), *self._atomic]
            case "calls":
                chosen = []
            case "users":
                chosen = self._users or self._own
            case "variables" if sites:
                likely = random.choice(
                    [each for each in (self._users, self._own, [*sites]) if each]
                )
                variables = {sites[site] for site in random.choices(likely, k=random.randint(1, 2))}
                chosen = [site for site, variable in sites.items() if variable in variables]
            case _:
                chosen = [*self._users, *sites]
        return {site: sites[site] for site in islice(dict.fromkeys(chosen), MAX_SITES)}

    def _pause(self, guide: Guide, random: Random) -> Guide:
        """Holds one thread, or all that come to one place, for as long as any other can run."""
        guide = replace(guide, manner=random.choice((Manner.PRIORITIES, Manner.POS)))
        users, own = ([at for at in each if at in guide.sites] for each in (self._users, self._own))
        groups = [group for group in (users, own, list(guide.sites), self._calls) if group]
        per_thread = self._steps // self._threads + 1
        if not groups or random.random() < 0.2:
            victim = random.randrange(self._threads)
            return replace(guide, victim=victim, victim_step=any_size(2 * per_thread, random))
        return replace(
            guide,
            held_place=random.choice(random.choice(groups)),
            held_skips=0 if random.random() < 0.6 else any_size(per_thread, random),
            held_count=random.choice((1, EVERYONE)),
        )
