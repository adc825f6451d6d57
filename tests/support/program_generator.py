"""Random threaded C programs that race on purpose and always end by themselves.

Each thread folds whatever it reads into a value `v`, which then picks its addresses and branches,
so one access out of order shows in the output. Three rules keep a program finite: every loop is
bounded, locks nest in one order, and an untimed wait for other threads occurs only between
phases, where no lock is held. To read one:
`python tests/support/program_generator.py SEED`.
"""

import random
import sys
from dataclasses import dataclass, replace
from pathlib import Path

HEADERS = Path(__file__).resolve().parents[1] / "programs" / "generated"
PRELUDE = "\n".join((HEADERS / name).read_text() for name in ("prelude.h", "machine.h"))

# In the order in which they may nest: (the object, ways to wait for it, ways to try, release).
MUTEX = (["pthread_mutex_lock"], ["pthread_mutex_trylock", "pthread_mutex_timedlock"])
LOCKS = [
    ("&permits", ["sem_wait"], ["sem_trywait", "sem_timedwait"], "sem_post"),
    ("&mutexes[0]", *MUTEX, "pthread_mutex_unlock"),
    (
        "&rwlock",
        ["pthread_rwlock_rdlock", "pthread_rwlock_wrlock"],
        [f"pthread_rwlock_{how}{what}lock" for how in ("try", "timed") for what in ("rd", "wr")],
        "pthread_rwlock_unlock",
    ),
    ("&mutexes[1]", *MUTEX, "pthread_mutex_unlock"),
    ("&recursive", *MUTEX, "pthread_mutex_unlock"),
    ("&mutexes[2]", *MUTEX, "pthread_mutex_unlock"),
]

ENDINGS = [
    "exit(v % 4);",
    "_exit(3);",
    "assert(v == 0);",
    "abort();",
    "*(volatile u64 *)(v % 512 * 8) = v;",
    "MIX(*(volatile u8 *)(v % 4096));",
    "{ volatile u64 zero = 0; MIX(v / zero); }",
    "MIX(descend(left, -1));",
    "sem_wait(&never);",
    "pthread_mutex_lock(&mutexes[0]); sem_wait(&never);",
]

MAX_DEPTH = 3
MAX_REPEATS = 48
MAX_SLOW_REPEATS = 4  # waits, output and new threads stay out of the hotter loops
MAX_CHILDREN = 4


@dataclass(frozen=True)
class Place:
    """Where a statement stands."""

    depth: int = 0
    repeats: int = 1  # how often it can run, at most
    first_lock: int = 0  # it may take LOCKS[first_lock:]


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.functions: list[str] = []
        self.children = 0
        self.quick = self.weigh(
            {self.access: 8, self.copy: 3, self.structure: 2, self.real: 2, self.atomic: 4}
            | {self.heap: 1, self.stack: 1}
            | {self.intrinsic: 2, self.odd_atomic: 2, self.assembly: 3, self.tail_call: 1}
        )
        self.slow = self.weigh({self.wait: 2, self.outside: 2, self.output: 1, self.spawn: 1})
        self.nested = self.weigh({self.branch: 2, self.loop: 4, self.locked: 4})

    def weigh(self, kinds):
        """Each program leaves some kinds out and favours others, which makes programs differ."""
        return [kind for kind, weight in kinds.items() for _ in range(weight * self.pick(0, 1, 3))]

    def pick(self, *choices):
        return self.random.choice(choices)

    def index(self, size: int) -> str:
        return self.pick(str(self.random.randrange(size)), f"v % {size}")

    def address(self, size: int, area: str = "") -> str:
        """Room for `size` bytes in a 256-byte area, often across the end of a cache line."""
        straddling = max(0, min(self.pick(64, 128) - self.random.randint(1, size), 256 - size))
        offset = self.pick(straddling, self.index(257 - size))
        return f"{area or self.pick('left', 'right')} + {offset}"

    def microseconds(self) -> int:
        return self.pick(0, 20, 100, 400)

    def block(self, place: Place, most: int = 4) -> str:
        kinds = [self.access, *self.quick]
        if place.repeats <= MAX_SLOW_REPEATS:
            kinds += self.slow
        if place.depth < MAX_DEPTH:
            kinds += self.nested
        count = self.random.randint((most + 2) // 3, most)
        inner = replace(place, depth=place.depth + 1)
        return "\n".join(self.pick(*kinds)(inner) for _ in range(count))

    def access(self, _: Place) -> str:
        width = self.pick(8, 16, 32, 64, 64, 128)
        cell = f"AT(u{width}, {self.address(width // 8)})"
        if width <= 64 and self.random.random() < 0.25:
            cell = f"cell{width}[{self.index(4)}]"
        return self.pick(f"MIX({cell});", f"{cell} = v;", f"{cell} += v; MIX(1);")

    def copy(self, _: Place) -> str:
        most = self.pick(3, 8, 16, 33, 64, 100, 190)
        size = self.pick(most, f"v % {most + 1}")
        one, other = self.pick(("left", "right"), ("right", "left"), ("left", "own_bytes"))
        to, source = self.address(most, one), self.address(most, other)
        return self.pick(
            f"memcpy({to}, {source}, {size});",
            f"memcpy({source}, {to}, {size});",
            f"memmove({to}, {self.address(most, one)}, {size});",
            f"memset({to}, (u8)v, {size});",
            f"MIX(memcmp({to}, {source}, {size}) > 0);",
            f"MIX(memcmp({to}, {source}, {self.pick(2, 4, 8)}) == 0);",
            f"MIX(strnlen((char *)({to}), {size}));",
        )

    def structure(self, _: Place) -> str:
        name, count = self.pick(("small", 4), ("large", 3))
        to, source = (f"{name}s[{self.index(count)}]" for _ in range(2))
        return self.pick(
            f"{to} = {source};",
            f"{to} = turn_{name}({source}, v);",
            f"{to} = AT(struct {name}, {self.address(88)});",
            f"MIX(turn_large(larges[{self.index(3)}], v).words[v % 9]);",
            f"MIX(smalls[{self.index(4)}].b++);",
            f"bits.{self.pick('low', 'middle', 'high')} += v; MIX(bits.middle);",
        )

    def real(self, _: Place) -> str:
        a, b = (f"{self.pick('floats', 'doubles', 'longs')}[{self.index(4)}]" for _ in range(2))
        return self.pick(
            f"{a} = tame({b} * -1.25 + v % 100 / 7.0);",
            f"{a} = -{b};",
            f"MIX((int64_t)(tame({a}) * 4096));",
            f"AT(double, {self.address(8)}) = {a};",
            f"AT(long double, {self.address(16)}) = {a};",
            f"{a} = tame(AT(double, {self.address(8)}));",
        )

    def atomic(self, _: Place) -> str:
        width = self.pick(8, 16, 32, 64)
        atom, cell = (f"&{name}{width}[{self.index(4)}]" for name in ("atom", "cell"))
        change = self.pick("add", "sub", "and", "or", "xor")
        order = self.pick("relaxed", "acquire", "release", "acq_rel", "seq_cst")
        strength = self.pick("weak", "strong")
        return self.pick(
            f"MIX(atomic_load_explicit({atom}, memory_order_{self.pick('relaxed', 'acquire')}));",
            f"atomic_store_explicit({atom}, v, memory_order_{self.pick('release', 'seq_cst')});",
            f"MIX(atomic_fetch_{change}_explicit({atom}, v, memory_order_{order}));",
            f"MIX(atomic_exchange({atom}, v));",
            f"{{ u{width} seen = atomic_load({atom}); "
            f"MIX(atomic_compare_exchange_{strength}({atom}, &seen, v)); MIX(seen); }}",
            f"MIX(__sync_fetch_and_{change}({cell}, v));",
            f"MIX(__sync_val_compare_and_swap({cell}, *{cell}, v));",
            f"MIX(__sync_lock_test_and_set({cell}, 1)); __sync_lock_release({cell});",
            f"MIX(__atomic_{self.pick(change, 'nand')}_fetch({cell}, v, __ATOMIC_SEQ_CST));",
            "if (!atomic_flag_test_and_set(&flag)) { MIX(left[0]++); atomic_flag_clear(&flag); }",
            self.pick(f"atomic_thread_fence(memory_order_{order});", "__sync_synchronize();"),
        )

    def odd_atomic(self, _: Place) -> str:
        member = self.pick("word", "half", "quarter", "wide")
        change = self.pick("add", "sub", "and", "or", "xor", "nand")
        whole = self.pick("odd.tagged", "odd.wide", "odd.huge", "aligned_pair")
        return self.pick(
            f"MIX(__atomic_fetch_{change}(&loose.{member}, v, __ATOMIC_ACQ_REL));",
            f"MIX(__atomic_load_n(&loose.{member}, __ATOMIC_ACQUIRE));",
            f"__atomic_store_n(&loose.{member}, v, __ATOMIC_RELEASE);",
            f"MIX(loose.{member}++);",
            f"MIX(ADD_TO({whole}, v));",
            f"MIX(EXCHANGE({whole}, v, __ATOMIC_SEQ_CST));",
        )

    def intrinsic(self, _: Place) -> str:
        to, source = self.address(16), self.address(16)
        return self.pick(
            f"_mm_maskmoveu_si128(_mm_set1_epi8(v), LOAD_128({source}), (char *)({to}));",
            f"store_by_mmx({to}, {source}, v);",
            f"MIX(load_loosely({source}));",
            f"_mm_stream_si32((int *)&cell32[{self.index(4)}], v); _mm_sfence();",
            f"MIX(share_arguments({self.pick('0', '1, v', '2, v, 1.5')}));",
            "_mm_setcsr(control); control = 0x1f80 | v % 4 << 13; MIX(_mm_getcsr() >> 13);",
            "__builtin_ia32_fxsave(saved_state); MIX(AT(u32, saved_state + 24) >> 13);",
            f"MIX(*(u8 __attribute__((address_space(1))) *)({source}) += v);",
            "MIX(*(u64 __seg_fs *)((uintptr_t)&own - *(uintptr_t __seg_fs *)0) += v);",
            "{ unsigned core; MIX(__builtin_ia32_rdtscp(&core)); MIX(core); _mm_pause(); }",
        )

    def assembly(self, _: Place) -> str:
        width, suffix = self.pick((8, "b"), (16, "w"), (32, "l"), (64, "q"))
        one, other = (f"*(u{width} *)({self.address(8)})" for _ in range(2))
        cell = self.pick(one, f"cell{width}[{self.index(4)}]", f"*(u{width} *)own_bytes")
        change = self.pick("add", "sub", "xor", "or") + self.pick(suffix, "")
        lock, clobbers = self.pick("", "lock ", "lock; "), self.pick('"cc"', '"cc", "memory"')

        def statement(text: str, outputs: str = "", inputs: str = "") -> str:
            operands = f'"+&r"(x){outputs and ", "}{outputs} : {inputs} : {clobbers}'
            return f'{{ u{width} x = v; __asm__ volatile("{text}" : {operands}); MIX(x); }}'

        return self.pick(
            statement(f"{lock}{change} %0, %1", f'"+m"({cell})'),
            statement(f"{lock}xadd %0, %1; adc $0, %0", f'"+m"({cell})'),
            statement("xchg %0, %1", f'"+m"({cell})'),
            statement(
                f"{change} %2, %0; mov %0, %1; mfence; sbb %2, %0", f'"=m"({one})', f'"m"({other})'
            ),
            statement(f"{change} (%1), %0; mov %0, 1(%1)", "", f'"r"({self.address(9)})'),
            statement("mov %0, %1", f'"=rm"({cell})'),
            f'__asm__ volatile("fldl %1; faddl %0; fstpl %0" : "+m"(doubles[{self.index(4)}]) '
            f': "m"(doubles[{self.index(4)}]) : "st");',
            '{ u64 low = v, high = 0; __asm__ volatile("lock cmpxchg16b %2" : "+a"(low), '
            '"+d"(high), "+m"(aligned_pair) : "b"(v), "c"(0ul) : "cc"); MIX(low); }',
            f"MIX(set_bit({self.pick('left', 'right')}, v % 2048));",
            f"MIX(swap_naked({self.address(8)}, v));",
            f"MIX(sum_outside({self.address(70)}, 1 + v % 70));",
        )

    def tail_call(self, _: Place) -> str:
        return f"MIX({self.pick('ping', 'pong')}(v, v % {self.pick(4, 40)}));"

    def heap(self, _: Place) -> str:
        size = f"16 + v % {self.pick(16, 200, 5000)}"
        allocate = self.pick(
            f"malloc({size})",
            f"calloc(1, {size})",
            f"realloc(malloc(16), {size})",
            "aligned_alloc(64, 128)",
        )
        return (
            f"{{ u8 *block = {allocate}; memcpy(block, {self.address(16)}, 16); "
            f"MIX((uintptr_t)block); block = atomic_exchange(&mailbox[{self.index(3)}], block); "
            "if (block) MIX(digest(block, 16)); free(block); }"
        )

    def stack(self, _: Place) -> str:
        return self.pick(
            f"MIX(on_main_stack[{self.index(4)}] += v);",
            "MIX(*parent += v);",
            "MIX(leak_local(v));",
            "if (dangling) MIX(*dangling);",
            "MIX(own += v);",
            f"MIX(own_bytes[{self.index(256)}]++);",
            "MIX(descend(left, v % 4));",
        )

    def wait(self, _: Place) -> str:
        return self.pick(
            "pthread_mutex_lock(&signal_lock); "
            f"MIX(pthread_cond_timedwait(&signalled, &signal_lock, SOON({self.microseconds()}))); "
            "pthread_mutex_unlock(&signal_lock);",
            f"pthread_cond_{self.pick('signal', 'broadcast')}(&signalled);",
            "sem_post(&tokens);",
            f"MIX(sem_timedwait(&tokens, SOON({self.microseconds()})));",
            "{ int count; sem_getvalue(&tokens, &count); MIX(count); }",
            "pthread_spin_lock(&spinlock); MIX(right[0]++); pthread_spin_unlock(&spinlock);",
            "pthread_once(&once, run_once);",
            f"usleep({self.microseconds()});",
            f"for (int n = 0; n < 5 && left[{self.index(256)}] % 2; n++) sched_yield();",
        )

    def outside(self, _: Place) -> str:
        clock = self.pick("REALTIME", "MONOTONIC")
        return self.pick(
            f"{{ struct timespec t; clock_gettime(CLOCK_{clock}, &t); MIX(t.tv_nsec); }}",
            "{ struct timeval t; gettimeofday(&t, NULL); MIX(t.tv_usec + time(NULL)); }",
            f"MIX(getrandom({self.address(24)}, {self.pick(1, 8, 24)}, 0));",
            "MIX(rand());",
        )

    def output(self, _: Place) -> str:
        return self.pick(
            'printf("%016llx\\n", (unsigned long long)v);',
            f'printf("%.3f %Lg\\n", doubles[{self.index(4)}], longs[{self.index(4)}]);',
            'fprintf(stderr, "note %u\\n", (unsigned)v);',
            "putchar('a' + v % 26); fflush(stdout);",
            'MIX(write(1, "written\\n", 8));',
            f'MIX(snprintf((char *)({self.address(24)}), 24, "%u", (unsigned)v));',
        )

    def spawn(self, place: Place) -> str:
        """The child shares a local of its parent, and keeps to the locks that the parent may."""
        if self.children == MAX_CHILDREN:
            return self.access(place)
        self.children += 1
        name = f"child{self.children}"
        leave = self.pick("return (void *)v;", "pthread_exit((void *)v);")
        self.define(name, self.block(replace(place, depth=1), 8), leave)
        start = f"pthread_t child; pthread_create(&child, NULL, {name}, "
        if self.random.random() < 0.25:
            return f"{{ {start}&cell64[0]); pthread_detach(child); }}"
        return (
            f"{{\nu64 shared = v; void *result; {start}&shared);\n{self.block(place)}\n"
            "MIX(shared++); pthread_join(child, &result); MIX(result); MIX(shared);\n}"
        )

    def branch(self, place: Place) -> str:
        test = self.pick("v % 2", "v % 5 == 0", f"left[{self.index(256)}] > right[v % 256]")
        return f"if ({test}) {{\n{self.block(place)}\n}} else {{\n{self.block(place, 2)}\n}}"

    def loop(self, place: Place) -> str:
        most = min(self.pick(2, 4, 12, 40), MAX_REPEATS // place.repeats)
        count = self.pick(most, f"1 + v % {most}")
        body = self.block(replace(place, repeats=place.repeats * most))
        return f"for (int i = {count}; i > 0; i--) {{\n{body}\n}}"

    def locked(self, place: Place) -> str:
        if place.first_lock == len(LOCKS):
            return self.access(place)
        rank = self.random.randrange(place.first_lock, len(LOCKS))
        lock, waits, tries, release = LOCKS[rank]
        take = self.pick(*self.pick(waits, tries))
        deadline = f", SOON({self.microseconds() // place.repeats})" if "timed" in take else ""
        body = self.block(replace(place, first_lock=rank + 1))
        if lock == "&recursive":
            body = f"pthread_mutex_lock({lock});\n{body}\n{release}({lock});"
        taken = f"{take}({lock}{deadline}) == 0"
        return f"if ({taken}) {{\n{body}\n{release}({lock});\n}} else {{\nMIX(2);\n}}"

    def define(self, name: str, body: str, leave: str = "return (void *)v;") -> None:
        self.functions.append(
            f"void *{name}(void *argument) {{\n"
            f"u64 *parent = argument, v = mix({self.random.getrandbits(32)}, *parent);\n"
            f"{body}\n{leave}\n}}"
        )

    def workers(self, count: int, threads: int) -> None:
        """Defines worker0 and so on. All meet between phases, and one may end the program."""
        meetings, gates = [], 0
        for _ in range(self.random.randint(1, 3)):
            if self.pick(True, False):
                meetings.append("MIX(pthread_barrier_wait(&barrier) != 0);")
            else:
                gates += 1
                meetings.append(f"pass_gate({gates * threads});")
        culprit = self.random.randrange(count) if self.random.random() < 0.3 else None
        for worker in range(count):
            parts = [part for met in meetings for part in (met, self.block(Place(), 9))]
            if worker == culprit:
                ending = f"if ({self.pick('1', 'v % 2')}) {{ {self.pick(*ENDINGS)} }}"
                parts.insert(self.random.randint(1, len(parts)), ending)
            self.define(f"worker{worker}", "\n".join(parts))

    def program(self) -> str:
        threads = self.pick(2, 2, 3, 4, 4, 6, 9)
        workers = self.random.randint(1, min(threads, 3))
        self.workers(workers, threads)
        main = [
            "int main(void) {",
            "u64 v = 1, locals[4] = {1, 2, 3, 4}, *parent = on_main_stack = locals;",
            f"pthread_t threads[{threads}];",
            f"set_up({threads});",
            "atexit(report);",
            *(
                f"pthread_create(&threads[{i}], NULL, worker{i % workers}, parent + {i % 4});"
                for i in range(threads)
            ),
            self.block(Place(), 6),
            f"for (int i = 0; i < {self.pick(*[threads] * 7, 1)}; i++) {{",
            "void *result; pthread_join(threads[i], &result); MIX(result);",
            "}",
            'printf("main %016llx\\n", (unsigned long long)v);',
            "exit(0); // unlike a return, keeps `locals` alive for threads that still run",
            "}",
        ]
        return PRELUDE + "\n" + indent("\n\n".join([*self.functions, "\n".join(main)]))


def indent(code: str) -> str:
    lines, depth = [], 0
    for line in code.splitlines():
        depth -= line.startswith("}")
        lines.append("    " * depth + line)
        depth += line.endswith("{")
    return "\n".join(lines) + "\n"


def generate(seed: int) -> str:
    """The source of one program. The same seed gives the same text."""
    return f"// A random threaded program, from seed {seed}." + Generator(seed).program()


if __name__ == "__main__":
    sys.stdout.write(generate(int(sys.argv[1])))
