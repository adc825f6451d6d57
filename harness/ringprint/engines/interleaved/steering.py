"""What the plugin is told of one steered run, and what it answers. plugin/guide.c matches this."""

import struct
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self

from ringprint.recording.context import Context

NEVER = (1 << 32) - 1
CLOCK = 4096  # in place of a thread: all wait while time passes
PLACE_CALL = 1 << 62  # with a call's number. Any other place is a site: an offset in RAM
IS_ATOMIC, IN_LIBRARY, WAS_PREEMPTED = 1 << 60, 1 << 59, 1 << 58  # mark a place in an account
SITE_BITS, PAGE_NUMBER_BITS = 32, 26  # a conflict has its instruction's virtual page above its site
WITHIN_THREAD = 1 << 63  # marks a conflict between two goroutines of one thread
EVERYONE = NEVER >> 1  # as a count of those who are held

_STEERED_SHARE = 4  # after this fraction of its limit, a run goes on unsteered
_GUIDE = struct.Struct("=3Q14I")
_ACCOUNT = struct.Struct("=Q6I")
_PAIR = struct.Struct("=2Q")

Plan = tuple[tuple[int, int], ...]


class Manner(IntEnum):
    PLAN = 0  # the usual choice, except where the plan has another
    RANDOM = 1
    POS = 2
    PRIORITIES = 3
    USUAL = 4  # but for those who are held


@dataclass(frozen=True)
class Guide:
    sites: Mapping[int, int] = field(default_factory=dict)  # each with its variable
    plan: Plan = ()
    manner: Manner = Manner.PLAN
    seed: int = 0
    held_place: int = 0  # of those who come to it, `held_count` are held after `held_skips`
    held_skips: int = 0
    held_count: int = 0
    victim: int = NEVER  # a thread that is held at this step of its own
    victim_step: int = 0
    changes: tuple[int, ...] = ()  # whoever comes to one of these steps is held. Up to three
    naps: int = 0  # how often time may pass while a thread could run
    has_goroutines: bool = False  # so that conflicts within a thread are reported too
    tells: bool = False
    surveys: bool = False  # which alters the run

    @classmethod
    def of(cls, context: Context) -> Self:
        return cls(dict.fromkeys(context.sites, 0), context.plan or ())

    def packed(self, origin: int, limit: int) -> bytes:
        """`limit` is how many instructions the run may take from the count `origin`."""
        head = _GUIDE.pack(
            *(self.seed, origin + limit // _STEERED_SHARE),
            *(self.held_place, self.held_skips, self.held_count, self.victim, self.victim_step),
            *(*self.changes, NEVER, NEVER, NEVER)[:3],
            *(self.manner, self.naps, self.tells, self.surveys),
            *(len(self.sites), len(self.plan), self.has_goroutines),
        )
        return head + _sorted_pairs(self.sites.items()) + _sorted_pairs(self.plan)


@dataclass(frozen=True)
class Account:
    steps: int
    threads: int  # that ever were
    most_live: int
    preemptions: int
    is_free: bool  # some of it was not steered
    plan: Plan  # that repeats it
    places: Plan  # of calls, of preemptions, and of conflicts, those with their addresses

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        steps, threads, most_live, preemptions, is_free, switches, _ = _ACCOUNT.unpack_from(data)
        pairs = tuple(_PAIR.iter_unpack(data[_ACCOUNT.size :]))
        plan, places = pairs[:switches], pairs[switches:]
        return cls(steps, threads, most_live, preemptions, bool(is_free), plan, places)


def _sorted_pairs(pairs: Iterable[tuple[int, int]]) -> bytes:
    return b"".join(_PAIR.pack(*pair) for pair in sorted(pairs))
