"""Draws each schedule of a round from what the earlier ones showed."""

import re
from dataclasses import replace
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
_NAPS = 3
_MOVED_TO = 0x5555_5555_4000  # where Linux puts a position-independent executable, if not at random
# What Go, Rust and C++ link into an executable, by the names of the functions.
_RUN_TIME = re.compile(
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
        self._atomic: list[int] = []  # those in libraries that may be a lock's
        self._calls: list[int] = []
        self._seen: set[int] = set()
        self._steps = self._threads = 1

    def learn(self, account: Account) -> None:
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
                is_noise = place & WITHIN_THREAD and not self._is_users(place)
                if is_noise or len(self._sites) == MAX_SITES:
                    continue
                self._sites[site] = address
                if not place & IN_LIBRARY:
                    self._own.append(site)
                    self._users += [site] * self._is_users(place)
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
        return bool(name and not _RUN_TIME.match(name))

    def _focus(self, random: Random) -> dict[int, int]:
        """Every further site dilutes the choices, and most of a library's are under its locks."""
        kind, sites = random.random(), self._sites
        if kind < 0.15 or not sites:
            return dict(sites)
        if kind < 0.7:
            return {site: sites[site] for site in (*self._own, *self._atomic)}
        likely = random.choice([group for group in (self._users, self._own, list(sites)) if group])
        variables = {sites[site] for site in random.choices(likely, k=random.randint(1, 2))}
        return {site: variable for site, variable in sites.items() if variable in variables}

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
