"""Litmus tests: their notation, the classics, random ones, and the outcomes that a search reaches.

A test is threads between bars, as in "Wx1 Ry | Wy1:s Ry:a". R reads, W writes, X exchanges, F is a
fence, Cx20 swaps in 2 if it finds 0, and L and U lock and unlock one mutex. After the colon comes
the order: a(cquire), r(elease), b(oth) or s(eq_cst), or else p(lain) or m(achine code), and for C
that of a failure too. The default is relaxed, or "-". The variable w is x and y together.
"""

from typing import NamedTuple

from support.models import hits_of
from support.oracles import rc11_outcomes, tso_outcomes

CLASSICS = {
    "store buffering": "Wx1 Ry | Wy1 Rx",
    "message passing": "Wx1 Wy1 | Ry Rx",
    "load buffering": "Rx Wy1 | Ry Wx1",
    "IRIW": "Wx1 | Wy1 | Rx Ry | Ry Rx",
    "write-to-read causality": "Wx1 | Rx Wy1 | Ry Rx",
    "coherence": "Wx1 Rx | Wx2 | Rx Rx",
    "2+2W": "Wx1 Wy2 | Wy1 Wx2",
}
# The orders of reads and of writes, and the fence between any two accesses.
STYLES = {
    "relaxed": ("-", "-", ""),
    "acquire and release": ("a", "r", ""),
    "seq_cst": ("s", "s", ""),
    "acq_rel fences": ("-", "-", "F:b"),
    "seq_cst fences": ("-", "-", "F:s"),
}


class Operation(NamedTuple):
    kind: str
    variable: str = "x"
    value: int = 0
    expected: int = 0
    order: str = "-"
    failure: str = "-"


def parse(test):
    def operation(word):
        head, _, orders = word.partition(":")
        numbers = [*map(int, head[2:]), 0, 0][:2]
        return Operation(head[0], head[1:2] or "x", *numbers, *orders)

    return tuple(tuple(map(operation, thread.split())) for thread in test.split("|"))


def styled(test, style):
    read, write, fence = STYLES[style]
    threads = (
        [f"{word}:{read if word[0] == 'R' else write}" for word in thread.split()]
        for thread in test.split("|")
    )
    return " | ".join(f" {fence} ".join(words) for words in threads)


def generate(random, model):
    """Mostly two variables and alternating ones, since that is what makes for weak outcomes."""
    extra = "pm" if model == "tso" else ""
    sizes = random.choice([(2, 2), (3, 3), (3, 2), (4, 3), (2, 2, 2), (3, 2, 2), (2, 2, 2, 1)])
    names = "xyz" if random.random() < 0.3 else "xyxyw" if model == "tso" else "xy"
    locks, values, threads = random.random() < 0.15, iter(range(1, 10)), []
    for size in sizes:
        words, name = [], None
        for _ in range(size):
            name = random.choice([n for n in names if n != name or random.random() < 0.3])
            kind = random.choice("RW" if name == "w" else "RRRRWWWWXC")
            if words and random.random() < 0.25:
                words.append("F:" + random.choice("arbss" + extra[1:]))
            orders = {"R": "--as" + extra, "W": "--rs" + extra}.get(kind, "--arbs")
            order = "-" if name == "w" else random.choice(orders)
            word = kind + name + ("" if kind == "R" else str(next(values)))
            if kind == "C":
                word += str(random.choice([0, 0, 1, 2, 3]))
                order += random.choice({"s": "-as", "a": "-a", "b": "-a"}.get(order, "-"))
            words.append(f"{word}:{order}")
        if locks and random.random() < 0.7:
            first = random.randrange(len(words))
            words.insert(random.randint(first, len(words)), "U")
            words.insert(first, "L")
        threads.append(" ".join(words))
    return " | ".join(threads)


def arguments_of(test, listed):
    threads = ("".join("".join(map(str, each)) for each in thread) for thread in parse(test))
    return [" ".join(listed), *threads]


def reached(test, model, allowed, wanted, most_schedules, fewest_schedules=200):
    """The outcomes of ever longer searches, until they include those that are wanted.

    One that is not allowed is given as "forbidden".
    """
    listed, found, schedules = sorted(allowed), set(), fewest_schedules
    names = dict(enumerate(listed, 1))
    while not (found and wanted <= found) and schedules <= most_schedules:
        arguments = arguments_of(test, listed)
        hits = hits_of("litmus", arguments, model, schedules, check="none", keep_going=True)
        found = {names.get(hit.symptom.status, "forbidden") for hit in hits}
        schedules *= 5
    return found


def outcomes_of(test, model):
    """Those that the model allows, and those of them that are within a search's reach."""
    return rc11_outcomes(parse(test)) if model == "c11" else (tso_outcomes(parse(test)),) * 2
