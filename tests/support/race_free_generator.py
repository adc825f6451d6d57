"""Random threaded C programs that have no data race, in any schedule and at any -O level.

They do what the racing programs do, but under one lock, whose make differs from program to
program. Outside it they use atomics, their own elements of shared arrays, and messages that are
published by a release. To read one: `python -m support.race_free_generator SEED`, in tests/.
"""

import sys

from support.program_generator import HEADERS, PRELUDE, Generator, Place, indent

FENCED = "atomic_thread_fence(memory_order_{});"
# How to take each make of lock, and how to release it.
MAKES = [
    ("pthread_mutex_lock(&mutexes[0]);", "pthread_mutex_unlock(&mutexes[0]);"),
    ("pthread_rwlock_wrlock(&rwlock);", "pthread_rwlock_unlock(&rwlock);"),
    (
        "UNTIL(!__atomic_exchange_n(&lock_word, 1, ACQUIRE));",
        "__atomic_store_n(&lock_word, 0, RELEASE);",
    ),
    (
        "UNTIL(!__atomic_exchange_n(&lock_word, 1, RELAXED)); " + FENCED.format("acquire"),
        FENCED.format("release") + " __atomic_store_n(&lock_word, 0, RELAXED);",
    ),
    (
        "UNTIL(!__atomic_exchange_n(&lock_word, 1, RELAXED)); _mm_lfence();",
        '__asm__ volatile("mfence" ::: "memory"); __atomic_store_n(&lock_word, 0, RELAXED);',
    ),
    (
        "UNTIL(__atomic_compare_exchange_n(&loose_lock.word, &(u32){0}, 1, 0, ACQUIRE, RELAXED));",
        "__atomic_fetch_sub(&loose_lock.word, 1, RELEASE);",
    ),
    *(
        (f"UNTIL(!EXCHANGE(locks.{name}, 1, ACQUIRE));", f"EXCHANGE(locks.{name}, 0, RELEASE);")
        for name in ("tagged", "wide", "huge")
    ),
    ("spin_in_assembly();", "release_in_assembly();"),
    ("UNTIL(swap_in_assembly());", "release_in_assembly();"),
    ("UNTIL(!set_bit(&lock_word, 5));", "release_in_assembly();"),
    ("take_ticket();", '__asm__ volatile("lock incl %0" : "+m"(now_serving) :: "memory", "cc");'),
]


class RaceFreeGenerator(Generator):
    def __init__(self, seed: int, *, locks: bool) -> None:
        super().__init__(seed)
        self.take, self.release = MAKES[seed % len(MAKES)] if locks else ("", "")
        self.quick = [kind for kind in self.quick if kind != self.stack]
        self.slow = self.weigh({self.outside: 1, self.output: 1})
        self.nested = [self.branch, self.loop]

    def critical(self) -> str:
        return f"{self.take}\nMIX(left[0]++);\n{self.block(Place(depth=1))}\n{self.release}"

    def counter(self) -> str:
        member = self.pick("word", "half", "quarter", "wide")
        return self.pick(
            f"MIX(__atomic_fetch_add(&counters.{member}, v, RELAXED));",
            f"MIX(__atomic_load_n(&counters.{member}, RELAXED));",
            f"MIX(ADD_TO(counted_{self.pick('pair', 'wide')}, v));",
        )

    def own_lane(self) -> str:
        width, suffix = self.pick((8, "b"), (16, "w"), (32, "l"))
        cell = f"lane{width}[lane]"
        return self.pick(
            f'__asm__ volatile("inc{suffix} %0" : "+m"({cell}) :: "cc");',
            f'__asm__ volatile("xor %1, %0" : "+m"({cell}) : "r"((u{width})v) : "cc");',
            "MIX(set_bit(lane_bits, lane * 64 + v % 64)); MIX(lane_bits[lane]);",
            "{ u8 mask[16] = {0}; mask[lane] = 0x80; "
            "_mm_maskmoveu_si128(_mm_set1_epi8(v), LOAD_128(mask), (char *)masked_lanes); "
            "MIX(masked_lanes[lane]); }",
        )

    def message(self) -> str:
        """Each way to read one invites the optimiser to load it before it is ready."""
        n = self.random.randrange(4)
        is_ready = f"atomic_load_explicit(&ready{n}, memory_order_acquire)"
        return self.pick(
            f"if (!atomic_exchange_explicit(&claimed{n}, 1, memory_order_relaxed)) {{ "
            f"message{n} = v; other{n} = ~v; "
            f"atomic_store_explicit(&ready{n}, 1, memory_order_release); }}",
            f"MIX({is_ready} ? message{n} : 0);",
            f"MIX({is_ready} ? message{n} : fallback);",
            f"MIX(*({is_ready} ? v % 2 ? &message{n} : &other{n} : &fallback));",
            f"{{ int is = {is_ready}; for (u64 i = v % 9; i; i--) v += is ? message{n} : i; }}",
        )

    def program(self) -> str:
        threads, workers = self.pick(2, 3, 4, 6), self.pick(1, 2, 3)
        kinds = (self.critical, self.counter, self.own_lane, self.message, self.message)
        for worker in range(workers):
            steps = [self.pick(*kinds)() for _ in range(self.random.randint(8, 16))]
            start = "int lane = atomic_fetch_add_explicit(&lanes_taken, 1, memory_order_relaxed);"
            self.define(f"worker{worker}", "\n".join([start, self.critical(), *steps]))
        main = [
            "int main(void) {",
            f"pthread_t threads[{threads}];",
            f"set_up({threads});",
            *(
                f"pthread_create(&threads[{i}], NULL, worker{i % workers}, &fallback);"
                for i in range(threads)
            ),
            f"for (int i = 0; i < {threads}; i++) pthread_join(threads[i], NULL);",
            "report();",
            "}",
        ]
        code = indent("\n\n".join([*self.functions, "\n".join(main)]))
        return "\n".join([PRELUDE, (HEADERS / "race_free.h").read_text(), code])


def generate_race_free(seed: int, *, locks: bool = True) -> str:
    """The source of one program. Without `locks` it races, which shows that a check can fail."""
    title = f"// A random race-free program, from seed {seed}.\n"
    return title + RaceFreeGenerator(seed, locks=locks).program()


if __name__ == "__main__":
    sys.stdout.write(generate_race_free(int(sys.argv[1])))
