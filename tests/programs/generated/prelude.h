// The start of every program from support/program_generator.py: its shared data and its helpers.
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef unsigned __int128 u128;
#define AT(type, p) (((struct __attribute__((packed, may_alias)) { type x; } *)(p))->x)
#define MIX(x) (v = mix(v, (u64)(x)))

struct small {
    u32 a;
    u16 b;
    u8 c;
};
struct large {
    u64 words[9];
    double real;
    u8 tail[3];
};
struct bits {
    unsigned low : 3, middle : 13, high : 9;
};

// Deliberate races: all of these are shared without regard to the locks.
_Alignas(64) u8 left[256], right[256];
struct small smalls[4];
struct large larges[3];
struct bits bits;
float floats[4];
double doubles[4];
long double longs[4];
u8 cell8[4];
u16 cell16[4];
u32 cell32[4];
u64 cell64[4];
u64 *volatile on_main_stack, *volatile dangling;

_Atomic u8 atom8[4];
_Atomic u16 atom16[4];
_Atomic u32 atom32[4];
_Atomic u64 atom64[4];
_Atomic(u8 *) mailbox[3];
atomic_flag flag = ATOMIC_FLAG_INIT;
_Thread_local u64 own = 7;
_Thread_local u8 own_bytes[256];

pthread_mutex_t mutexes[3], recursive, signal_lock, gate_lock;
pthread_cond_t signalled, gate_moved;
pthread_rwlock_t rwlock;
pthread_spinlock_t spinlock;
pthread_barrier_t barrier;
pthread_once_t once = PTHREAD_ONCE_INIT;
sem_t permits, tokens, never;
int arrivals;

u64 mix(u64 v, u64 x)
{
    v = (v ^ x) * 0x9e3779b97f4a7c15u + 1;
    return v << 29 | v >> 35;
}
long double tame(long double x)
{
    return x > -1e6 && x < 1e6 ? x : 1.5;
}

void run_once(void)
{
    left[63]++;
    right[64]++;
}

u64 digest(const void *bytes, size_t size)
{
    u64 v = 0;
    for (size_t i = 0; i + 8 <= size; i += 8)
        MIX(AT(u64, (const u8 *)bytes + i));
    return v;
}
struct timespec *soon(struct timespec *t, long microseconds)
{
    clock_gettime(CLOCK_REALTIME, t);
    t->tv_nsec += microseconds * 1000;
    t->tv_sec += t->tv_nsec / 1000000000;
    t->tv_nsec %= 1000000000;
    return t;
}
#define SOON(microseconds) soon(&(struct timespec){0, 0}, microseconds)

__attribute__((noinline)) struct small turn_small(struct small s, u64 v)
{
    s.a += v;
    s.b ^= s.c++;
    return s;
}
__attribute__((noinline)) struct large turn_large(struct large s, u64 v)
{
    s.words[v % 9] = mix(v, s.words[8]);
    s.real += s.tail[v % 3]++;
    return s;
}
// Publishes a local that is gone on return. Others only read it: a write could go anywhere.
__attribute__((noinline)) u64 leak_local(u64 v)
{
    u64 local = v;
    dangling = &local;
    local += left[v % 256];
    return local;
}
__attribute__((noinline)) u64 descend(volatile u8 *above, u64 levels)
{
    volatile u8 frame[2048];
    frame[0] = above[0] + 1;
    return levels ? mix(descend(frame, levels - 1), frame[0]) : 0;
}

void pass_gate(int needed)
{
    pthread_mutex_lock(&gate_lock);
    arrivals++;
    pthread_cond_broadcast(&gate_moved);
    while (arrivals < needed)
        pthread_cond_wait(&gate_moved, &gate_lock);
    pthread_mutex_unlock(&gate_lock);
}

void set_up(unsigned threads)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&recursive, &attributes);
    for (int i = 0; i < 3; i++)
        pthread_mutex_init(&mutexes[i], NULL);
    pthread_mutex_init(&signal_lock, NULL);
    pthread_mutex_init(&gate_lock, NULL);
    pthread_cond_init(&signalled, NULL);
    pthread_cond_init(&gate_moved, NULL);
    pthread_rwlock_init(&rwlock, NULL);
    pthread_spin_init(&spinlock, PTHREAD_PROCESS_PRIVATE);
    pthread_barrier_init(&barrier, NULL, threads);
    sem_init(&permits, 0, 2);
    sem_init(&tokens, 0, 0);
    sem_init(&never, 0, 0);
}

void report(void)
{
    u64 v = mix(digest(left, 256), digest(right, 256));
    for (int i = 0; i < 4; i++) {
        MIX(cell8[i] + cell16[i] + cell32[i] + cell64[i] + smalls[i].a);
        MIX(atom8[i] + atom16[i] + atom32[i] + atom64[i]);
    }
    printf("end %016llx %g %Lg\n", (unsigned long long)v, doubles[0], longs[0]);
}
