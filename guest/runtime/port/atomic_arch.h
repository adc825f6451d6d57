// musl's atomics, as builtins that get hooks. It derives the rest from these.
#define a_cas a_cas
static inline int a_cas(volatile int *word, int expected, int value)
{
    return __sync_val_compare_and_swap(word, expected, value);
}

#define a_cas_p a_cas_p
static inline void *a_cas_p(volatile void *word, void *expected, void *value)
{
    return __sync_val_compare_and_swap((void *volatile *)word, expected, value);
}

#define a_ctz_64 __builtin_ctzl
#define a_clz_64 __builtin_clzl
#define a_crash __builtin_trap
