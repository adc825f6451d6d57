"""Small random programs, and what they can come to, by trying every interleaving.

This is the machine of tests/programs/exhaustive/machine.c again. It knows nothing of which steps
commute: it only skips a state that it has been in.
"""

import random
from dataclasses import dataclass, field, replace

from ringprint.engines import prepare
from ringprint.recording.layout import OutcomeKind
from ringprint.scenario import resolve
from ringprint.scenario.model import Explore
from ringprint.search.exhaustive import exhaust
from ringprint.search.exploration import searcher_for, with_checks

from support import PROGRAMS

OPERATIONS = """end load store clear add swap compare load_both skip await grab
    lock try unlock read_lock write_lock rw_unlock poll post take try_take timed_take
    wait signal broadcast barrier sleep_on wake allocate send receive spawn
    yield sleep doze exit abort""".split()  # noqa: SIM905
MEMORY = "load;store;store;clear;add;swap;compare;load_both;load skip store;load skip add"
# A theme is a choice of phrases, in each of which all operations have the same operand.
THEMES = {
    "memory": MEMORY,
    "locks": "lock add unlock;lock load unlock;lock;unlock;try;try skip store unlock;store;load",
    "rwlock": "read_lock load rw_unlock;write_lock add rw_unlock;read_lock add rw_unlock;"
    "write_lock;read_lock;store;lock add unlock",
    "semaphore": "post;post;take;try_take;take add post;store;load;add;barrier",
    "condition": "lock wait load unlock;lock wait add unlock;signal;broadcast;store signal;"
    "lock store signal unlock;lock add unlock broadcast;try unlock",
    "spins": "await;await;store;store;add;grab add clear;grab;clear;load;yield;sleep;"
    "lock await unlock",
    "polls": "poll;post;post;store;load;add;try_take",
    "futex": "sleep_on;store wake;wake;sleep_on load;clear;add",
    "system": "allocate;send;send;receive;spawn;store;load;load skip allocate",
    "endings": "load skip exit;load skip abort;exit;store;add;lock;lock add unlock;clear;"
    "await;send",
    "dozes": "doze store;doze post;await;await add;take;store;clear;lock await unlock;"
    "lock doze unlock",
    "time": "timed_take;post;store post;load;add;sleep;try_take;lock add unlock",
}
LONGEST = 7  # operations of a thread
FEWEST_OUTCOMES, MOST_OUTCOMES = 4, 240
EARLY_EXIT = 240


def generate(seed):
    """A program that can end in several ways, and those outcomes."""
    draw = random.Random(seed)
    while True:
        program = draw_program(draw, list(THEMES)[seed % len(THEMES)])
        if (
            is_modelled(program)
            and FEWEST_OUTCOMES <= len(found := outcomes_of(program)) <= MOST_OUTCOMES
        ):
            return program, found


def draw_program(draw, theme):
    """Each thread's operations, as pairs of a name and an operand."""
    themes = [theme, *draw.choices(list(THEMES), k=draw.randrange(2))]
    phrases = [phrase.split() for theme in themes for phrase in THEMES[theme].split(";")]
    count = draw.choice((2, 3, 3, 3, 4))
    threads = []
    for _ in range(count):
        operations = []
        for phrase in draw.choices(phrases, k=draw.randint(1, 6 - count)):
            operand = "wait" not in phrase and draw.random() < 0.3
            if len(operations) + len(phrase) <= LONGEST:
                operations += [(name, int(operand)) for name in phrase]
        threads.append(operations)
    return threads


def is_modelled(program):
    """A second timer would be ordered by the clock, and a waiting loop could take any time."""
    names = [name for operations in program for name, _ in operations]
    timers = sum(map(names.count, ("timed_take", "sleep", "doze")))
    has_loop = bool({"await", "grab", "poll"}.intersection(names))
    return not ("doze" in names and timers > 1) and not (
        "timed_take" in names and timers + has_loop > 1
    )


def mixed(digest, value):
    return (digest * 1000003 + value + 1) % 2**32


@dataclass
class Thread:
    at: int = 0
    digest: int = 0
    seen: int = 0
    phase: int = 0  # of an operation that waits: 1 while it does, 2 once it is woken
    has_rwlock: bool = False


@dataclass
class Machine:
    threads: list
    started: int = 0
    made: int = 1
    words: list = field(default_factory=lambda: [0, 0])
    holders: list = field(default_factory=lambda: [None, None])
    readers: int = 0  # or -1 for a writer
    count: int = 0
    blocks: int = 0
    pipe: tuple = ()
    queues: list = field(default_factory=lambda: [()] * 4)  # two futexes, condition and barrier

    def key(self):
        return repr(
            [tuple(vars(each).values()) for each in self.threads] + [*vars(self).values()][1:]
        )

    def clone(self):
        lists = {name: each[:] for name, each in vars(self).items() if isinstance(each, list)}
        lists["threads"] = [Thread(**vars(each)) for each in self.threads]
        return Machine(**vars(self) | lists)

    def wake(self, queue, most):
        woken, self.queues[queue] = self.queues[queue][:most], self.queues[queue][most:]
        for index in woken:
            self.threads[index].phase = 2
        return len(woken)

    def enter(self, queue, index):
        self.queues[queue] += (index,)
        self.threads[index].phase = 1

    def can_step(self, index, name, which):
        thread = self.threads[index]
        is_open = {
            "await": self.words[which] != 0,
            "grab": self.words[which] != 1,
            "lock": self.holders[which] in (None, index),
            "read_lock": thread.has_rwlock or self.readers >= 0,
            "write_lock": thread.has_rwlock or self.readers == 0,
            "poll": self.count > 0,
            "take": self.count > 0,
            "wait": thread.phase == 0 or self.holders[0] is None,
            "receive": bool(self.pipe),
        }
        return thread.phase != 1 and is_open.get(name, True)

    def step(self, index, name, which):
        """Returns how the run ends, if it does."""
        thread, own = self.threads[index], index + 1
        seen, word = thread.seen, self.words[which]
        is_back, thread.phase = thread.phase == 2, 0
        match name:
            case "load" | "await":
                seen = word
            case "store":
                self.words[which] = own
            case "clear":
                self.words[which] = 0
            case "add":
                seen, self.words[which] = word, word + 1
            case "swap":
                seen, self.words[which] = word, 1
            case "grab":
                self.words[which] = 1
            case "compare":
                seen, self.words[which] = int(word == 0), word or own
            case "load_both":
                seen = (self.words[0] + (self.words[1] << 32)) % 251
            case "skip":
                thread.at += not seen
            case "lock":
                self.holders[which] = index
            case "try":
                if seen := int(self.holders[which] is None):
                    self.holders[which] = index
            case "unlock" if self.holders[which] == index:
                self.holders[which] = None
            case "read_lock" | "write_lock" if not thread.has_rwlock:
                thread.has_rwlock = True
                self.readers += 1 if name == "read_lock" else -1
            case "rw_unlock" if thread.has_rwlock:
                thread.has_rwlock = False
                self.readers = max(self.readers - 1, 0)
            case "post":
                self.count += 1
            case "take" | "poll":
                self.count -= 1
            case "try_take" | "timed_take":
                seen = min(self.count, 1)
                self.count -= seen
            case "wait" if is_back:
                self.holders[0] = index
            case "wait" if self.holders[0] == index:
                self.holders[0] = None
                return self.enter(2, index)
            case "signal" | "broadcast":
                self.wake(2, 1 if name == "signal" else len(self.threads))
            case "barrier":
                if not is_back and not self.queues[3]:
                    return self.enter(3, index)
                seen = 0 if is_back else self.wake(3, 1)
            case "sleep_on":
                if not is_back and not word:
                    return self.enter(which, index)
                seen = int(is_back)
            case "wake":
                seen = self.wake(which, 1)
            case "allocate":
                seen = self.blocks = self.blocks + 1
            case "send":
                seen, self.pipe = 1, (*self.pipe, own)
            case "receive":
                seen, self.pipe = self.pipe[0], self.pipe[1:]
            case "spawn":
                seen = self.made = self.made + 1
            case "exit":
                return f"status {EARLY_EXIT + own + 5 * bool(seen)}"
            case "abort":
                return "abort"
        thread.seen, thread.digest = seen, mixed(thread.digest, seen)
        thread.at += 1
        return None


def outcomes_of(program, preemptions=None):
    """Each is a digest of all that the threads saw, or words for another ending."""
    main = len(program)
    found, visited = set(), set()
    left = [(Machine([Thread() for _ in program]), main, 0)]
    while left:
        machine, running, spent = left.pop()
        key = machine.key(), (running, spent) if preemptions is not None else None
        if key in visited:
            continue
        visited.add(key)
        threads = machine.threads
        alive = [n for n in range(machine.started) if threads[n].at < len(program[n])]
        ready = [n for n in alive if machine.can_step(n, *program[n][threads[n].at])]
        ready += [main] * (machine.started < main)
        # A long sleep ends only when nothing else can happen.
        ready = [n for n in ready if n == main or program[n][threads[n].at][0] != "doze"] or ready
        if not ready:
            digest = 0
            for value in (*(thread.digest for thread in threads), *machine.words):
                digest = mixed(digest, value)
            found.add("stuck" if alive else digest)
        for index in ready:
            cost = spent + (index != running and running in ready)
            if preemptions is not None and cost > preemptions:
                continue
            after = machine.clone()
            if index == main:
                after.started, after.made = after.started + 1, after.made + 1
            elif ending := after.step(index, *program[index][threads[index].at]):
                found.add(ending)
                continue
            left.append((after, index, cost))
    return found


def search(program, digests, preemptions=None, check=(), schedules=5000):
    """The outcomes that an exhaustive search reaches, in the same terms, and its findings."""
    codes = [
        bytes([own, *(2 * OPERATIONS.index(name) + which for name, which in operations)])[
            ::-1
        ].hex()
        for own, operations in enumerate(program, 1)
    ]
    args = [str(len(program)), *codes, *(f"{digest:x}" for digest in digests)]
    options = {"args": args, "scheduler": "seeded", "timeout": 1, "clock": "2020-01-01T00:00:00Z"}
    scenario = resolve(PROGRAMS / "exhaustive/machine.c", options)
    boot = with_checks(prepare(scenario, for_command="explore"), Explore(check=check))
    searcher = searcher_for(scenario, boot, "exhaustive", keep_going=True, preemptions=preemptions)
    searcher = replace(searcher, terms=replace(searcher.terms, good_status=None))
    findings = exhaust(searcher, schedules, lambda _: None, None)
    found = set()
    for outcome, _, status, *_ in (hit.symptom for hit in findings.hits):
        if outcome == OutcomeKind.EXIT:
            found.add(digests[status] if status < len(digests) else f"status {status}")
        else:
            stuck = outcome in (OutcomeKind.DEADLOCK, OutcomeKind.TIMEOUT)
            found.add("stuck" if stuck else "abort" if outcome == OutcomeKind.ASSERT else outcome)
    return found, findings


def compare(seed, preemptions=None, check=(), schedules=5000):
    """Holds a search against the enumeration. Returns its findings, or None if it is too big.

    Under a bound, the search may reach more: a thread that yields or sleeps gives way for free.
    """
    program, possible = generate(seed)
    digests = sorted(each for each in possible if isinstance(each, int))
    found, findings = search(program, digests, preemptions, check, schedules)
    assert found <= possible, (seed, program, found - possible)
    if not findings.coverage.is_finished and findings.schedules == schedules:
        return None
    assert findings.coverage.is_finished and not findings.coverage.gaps, (
        seed,
        program,
        findings.coverage,
    )
    is_cut = findings.coverage.has_met_bound
    needed = outcomes_of(program, preemptions) if is_cut else possible
    assert needed <= found, (seed, program, needed - found)
    return findings
