"""Draws each variation of a round from the conflicts that the earlier ones showed."""

from itertools import accumulate
from random import Random

from ringprint.engines.interleaved.holds import Conflict
from ringprint.engines.interleaved.rounds import any_size
from ringprint.recording.context import MAX_HOLDS, Hold, Variation

_PAUSE_SHARE = 0.9  # of the mix
_SLICES = (30, 100, 300, 1000, 3000, 10_000)
_SHORTEST_HOLD, _LONGEST_HOLD = 10**5, 4 * 10**6  # the bounds of a full hold, in instructions
_LINUX_MODULES = 0xFFFF_FFFF_C000_0000  # with KASLR built in, as distributions have it


class Knowledge:
    """`length` is that of the usual run, and `limit` that of any."""

    def __init__(self, usual: Variation, length: int, limit: int) -> None:
        self._usual = usual
        full = min(max(length, _SHORTEST_HOLD), _LONGEST_HOLD)
        self._full_hold = min(full, limit // (2 * MAX_HOLDS))
        self._conflicts: dict[int, Conflict] = {}
        self._groups: list[tuple[list[Conflict], list[float]]] = []

    def learn(self, conflicts: list[Conflict]) -> None:
        """A site that seldom runs has had the least testing, and is the soonest covered."""
        if not conflicts:
            return
        for new in conflicts:
            known = self._conflicts.get(new.site, new)
            partners = tuple(dict.fromkeys((*known.partners, *new.partners)))
            self._conflicts[new.site] = known._replace(partners=partners)
        everywhere = list(self._conflicts.values())
        in_modules = [each for each in everywhere if each.pc >= _LINUX_MODULES]
        self._groups = [
            (group, list(accumulate(each.executions**-0.25 for each in group)))
            for group in (everywhere, in_modules)
            if group
        ]

    def draw(self, strategy: str, random: Random) -> Variation:
        seed = random.getrandbits(64)
        pauses = random.random() < _PAUSE_SHARE if strategy == "mix" else strategy == "pause"
        if not (pauses and self._groups):
            return self._usual.model_copy(update={"seed": seed, "slice": random.choice(_SLICES)})
        seed = random.choice((seed, self._usual.seed))
        return self._usual.model_copy(update={"seed": seed, "holds": self._holds(random)})

    def _holds(self, random: Random) -> tuple[Hold, ...]:
        """A later one stops the vCPU that overtakes, amid what it does to that memory."""
        group, weights = random.choice(self._groups)
        (at,) = random.choices(group, cum_weights=weights)
        skips = random.choice((at.first, at.last, random.randint(at.first, at.last)))
        holds = [Hold(site=at.site, skips=skips, length=self._length(random))]
        for _ in range(random.choice((0, 0, 1, 1, 1, MAX_HOLDS - 1))):
            at = self._conflicts[random.choice(at.partners)]
            skips = 0 if random.random() < 0.7 else any_size(at.executions, random)
            holds.append(Hold(site=at.site, skips=skips, length=self._length(random)))
        return tuple(holds)

    def _length(self, random: Random) -> int:
        return self._full_hold if random.random() < 0.8 else 1 + any_size(self._full_hold, random)
