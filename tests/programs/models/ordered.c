// Ways to order relaxed atomics that no model may see through, and loops that have to end.
//
// With no argument, it runs all of `correct_cases`. Arguments name cases, of those or the others.
// clang-format off
#define _GNU_SOURCE
#include <assert.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GET(variable) __atomic_load_n(&(variable), __ATOMIC_RELAXED)
#define SET(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELAXED)
#define ACQUIRE(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define RELEASE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)

// In a case, `send` runs beside `receive`. All of `shared` is zero before that.
#define CASE(name, send, receive)              \
    static void *name##_send(void *unused)     \
    {                                          \
        send;                                  \
        return unused;                         \
    }                                          \
    static void name(void)                     \
    {                                          \
        pthread_t sender = start(name##_send); \
        receive;                               \
        pthread_join(sender, NULL);            \
    }
// The receiver has to see what was stored before the sending, if it is told of that.
#define MESSAGE(name, send, is_told) \
    CASE(name, SET(shared.data, 1); send, if (is_told) assert(GET(shared.data) == 1))

static struct {
    int data, flag, plain, saw;
    union {
        unsigned __int128 whole;
        uint64_t halves[2];
        uint32_t quarters[4];
    };
    void *pointer;
} shared;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_barrier_t barrier;
static pthread_t main_thread;
static sem_t semaphore;
static int ends[2];

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    return thread;
}

static int swap_under_mutex(int value, bool waits)
{
    pthread_mutex_lock(&mutex);
    while (waits && !shared.plain)
        pthread_cond_wait(&condition, &mutex);
    int old = shared.plain;
    shared.plain = value;
    pthread_mutex_unlock(&mutex);
    return old;
}

static int read_under_rwlock(void)
{
    pthread_rwlock_rdlock(&rwlock);
    int value = shared.plain;
    pthread_rwlock_unlock(&rwlock);
    return value;
}

static void set_data(void)
{
    SET(shared.data, 1);
}

static bool await_futex(void)
{
    while (!ACQUIRE(shared.flag))
        syscall(SYS_futex, &shared.flag, FUTEX_WAIT, 0, NULL);
    return true;
}

static bool await_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    return sigwaitinfo(&set, NULL) == SIGUSR1;
}

MESSAGE(by_mutex, swap_under_mutex(1, false), swap_under_mutex(0, false))
MESSAGE(by_condition,
        swap_under_mutex(1, false); pthread_cond_signal(&condition),
        swap_under_mutex(0, true))
MESSAGE(by_rwlock,
        pthread_rwlock_wrlock(&rwlock); shared.plain = 1; pthread_rwlock_unlock(&rwlock),
        read_under_rwlock())
MESSAGE(by_semaphore, sem_post(&semaphore), !sem_wait(&semaphore))
MESSAGE(by_barrier, pthread_barrier_wait(&barrier), (pthread_barrier_wait(&barrier), true))
MESSAGE(by_pipe, write(ends[1], "", 1), read(ends[0], &shared.plain, 1) == 1)
MESSAGE(by_signal, pthread_kill(main_thread, SIGUSR1), await_signal())
MESSAGE(by_futex,
        RELEASE(shared.flag, 1); syscall(SYS_futex, &shared.flag, FUTEX_WAKE, 1),
        await_futex())
MESSAGE(by_release_sequence,
        RELEASE(shared.flag, 1); SET(shared.flag, 2),
        ACQUIRE(shared.flag) == 2)
MESSAGE(by_part_of_a_store, RELEASE(shared.halves[0], 1ul << 32), ACQUIRE(shared.quarters[1]))
MESSAGE(by_part_of_a_load, RELEASE(shared.quarters[1], 1), ACQUIRE(shared.halves[0]))
MESSAGE(by_wide_atomic, RELEASE(shared.whole, 1), ACQUIRE(shared.whole))
CASE(by_once,
     pthread_once(&once, set_data),
     pthread_once(&once, set_data); assert(GET(shared.data)))

static void *check_and_set(void *unused)
{
    assert(GET(shared.data) == 1);
    SET(shared.data, 2);
    return unused;
}

static void by_start_and_join(void)
{
    SET(shared.data, 1);
    pthread_join(start(check_and_set), NULL);
    assert(GET(shared.data) == 2);
}

// Freeing a block comes before the next time that it is handed out.
static bool gets_block_again(void)
{
    void *block = malloc(200);
    bool is_same = GET(shared.pointer) == block;
    free(block);
    return is_same;
}

MESSAGE(by_malloc,
        void *block = malloc(200); SET(shared.pointer, block); free(block),
        gets_block_again())

// Old stores must not come back once memory has been set afresh, by whatever means.
static void reuse(int *(*renew)(int *), int *variable)
{
    SET(*variable, 1);
    SET(*variable, 2);
    int *fresh = renew(variable);
    RELEASE(shared.pointer, fresh);
}

static int *by_store(int *variable)
{
    *(volatile int *)variable = 0;
    return variable;
}

static int *by_memset(int *variable)
{
    void *(*volatile fill)(void *, int, size_t) = memset;
    return fill(variable, 0, sizeof *variable);
}

static int *by_calloc(int *variable)
{
    free(variable);
    return calloc(1, sizeof *variable);
}

static int *by_mmap(int *variable)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (variable ? MAP_FIXED : 0);
    return mmap(variable, 4096, PROT_READ | PROT_WRITE, flags, -1, 0);
}

static int *by_read(int *variable)
{
    write(ends[1], &(int){0}, sizeof *variable);
    read(ends[0], variable, sizeof *variable);
    return variable;
}

static void expect_zero(void)
{
    int *variable;
    while (!(variable = ACQUIRE(shared.pointer)))
        ;
    assert(!GET(*variable));
}

CASE(after_store, reuse(by_store, &shared.data), expect_zero())
CASE(after_memset, reuse(by_memset, &shared.data), expect_zero())
CASE(after_calloc, reuse(by_calloc, malloc(sizeof(int))), expect_zero())
CASE(after_mmap, reuse(by_mmap, by_mmap(NULL)), expect_zero())
CASE(after_read, reuse(by_read, &shared.data), expect_zero())

// A stale load of the thread's own stack must leave nothing behind in the next frame.
static __attribute__((noinline)) void wait_on_stack(void)
{
    int flag = 0;
    RELEASE(shared.pointer, &flag);
    while (!ACQUIRE(flag))
        ;
}

CASE(on_stack,
     int *flag; while (!(flag = ACQUIRE(shared.pointer))); RELEASE(*flag, 7),
     wait_on_stack())

// x86 code has fences of its own, and locked instructions are fences whatever they are aimed at.
static void lock_something(void)
{
    __asm__ volatile("lock addl $0, (%%rsp)" : : : "memory", "cc");
}

static void spell_mfence(void)
{
    __asm__ volatile(".byte 0x0f, 0xae, 0xf0" : : : "memory");
}

static void buffered(void *(*other)(void *), void (*fence)(void))
{
    pthread_t thread = start(other);
    SET(shared.data, 1);
    fence();
    int saw = GET(shared.flag);
    pthread_join(thread, NULL);
    assert(saw || shared.saw);
}

static void *buffer_too(void *unused)
{
    SET(shared.flag, 1);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    shared.saw = GET(shared.data);
    return unused;
}

static void by_locked_instruction(void)
{
    buffered(buffer_too, lock_something);
}

static void by_unseen_fence(void)
{
    buffered(buffer_too, spell_mfence);
}

static void fence_all_threads(void)
{
    syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0);
}

static void *buffer_without_fence(void *unused)
{
    SET(shared.flag, 1);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    shared.saw = GET(shared.data);
    return unused;
}

static void by_membarrier(void)
{
    buffered(buffer_without_fence, fence_all_threads);
}

CASE(spinning, SET(shared.flag, 1), while (!GET(shared.flag)))
CASE(counting,
     SET(shared.flag, 1),
     while (!GET(shared.flag)) SET(shared.data, GET(shared.data) + 1))
CASE(yielding, SET(shared.flag, 1), while (!GET(shared.flag)) sched_yield())
CASE(behind_sleeper,
     sleep(60); SET(shared.flag, 1),
     while (!GET(shared.flag)))

static const struct named_case {
    const char *name;
    void (*run)(void);
} correct_cases[] = {
#define NAMED(name) {#name, name}
    NAMED(by_mutex),
    NAMED(by_condition),
    NAMED(by_rwlock),
    NAMED(by_semaphore),
    NAMED(by_barrier),
    NAMED(by_pipe),
    NAMED(by_signal),
    NAMED(by_futex),
    NAMED(by_release_sequence),
    NAMED(by_part_of_a_store),
    NAMED(by_part_of_a_load),
    NAMED(by_wide_atomic),
    NAMED(by_once),
    NAMED(by_start_and_join),
    NAMED(by_malloc),
    NAMED(after_store),
    NAMED(after_memset),
    NAMED(after_calloc),
    NAMED(after_mmap),
    NAMED(after_read),
    NAMED(on_stack),
    NAMED(by_locked_instruction),
    NAMED(by_unseen_fence),
    NAMED(by_membarrier),
    NAMED(spinning),
    NAMED(counting),
    NAMED(yielding),
    NAMED(behind_sleeper),
};

// More threads than the model has lanes, and more stores and variables than its tables hold.
static void *count_in_turn(void *unused)
{
    static int many[300 * 20];
    int turn = __atomic_fetch_add(&shared.data, 1, __ATOMIC_RELAXED);
    while (ACQUIRE(shared.flag) != turn)
        sched_yield();
    for (int at = 300 * turn; at < 300 * (turn + 1); at++)
        SET(many[at], (at < 300 ? 0 : GET(many[at - 300])) + 1);
    assert(GET(many[300 * turn]) == turn + 1 && GET(many[300 * turn + 299]) == turn + 1);
    RELEASE(shared.flag, turn + 1);
    return unused;
}

static void crowded(void)
{
    pthread_t threads[20];
    for (int index = 0; index < 20; index++)
        threads[index] = start(count_in_turn);
    for (int index = 0; index < 20; index++)
        pthread_join(threads[index], NULL);
}

// Correct on x86 alone, where any locked update is a fence.
static void update_private(void)
{
    int private = 0;
    __atomic_fetch_add(&private, 1, __ATOMIC_RELAXED);
}

static void by_private_update(void)
{
    buffered(buffer_too, update_private);
}

MESSAGE(by_relaxed_flag, SET(shared.flag, 1), GET(shared.flag))

// With the race check, the load has to acquire what its own store released, and not the latest.
static void *overwrite(void *unused)
{
    while (GET(shared.flag) != 1)
        ;
    SET(shared.flag, 2);
    return unused;
}

CASE(older_store_released,
     shared.plain = 1; RELEASE(shared.flag, 1),
     pthread_t third = start(overwrite);
     if (ACQUIRE(shared.flag) == 1) assert(shared.plain); pthread_join(third, NULL))

// These fail. Here only a stale load gets to the race, which the latest store would have prevented.
CASE(newer_store_released,
     shared.plain = 1; RELEASE(shared.flag, 1); SET(shared.data, 1),
     if (GET(shared.data) && !ACQUIRE(shared.flag)) shared.saw = shared.plain)
CASE(stale_for_ever,
     SET(shared.data, 1); SET(shared.flag, 1),
     while (!GET(shared.flag)); if (!GET(shared.data)) while (GET(shared.data) != 2))
CASE(overtaken,
     SET(shared.data, 1); SET(shared.flag, 1),
     while (!GET(shared.flag)); SET(shared.data, 2); assert(GET(shared.data) == 2))

static const struct named_case other_cases[] = {
    NAMED(crowded),
    NAMED(by_private_update),
    NAMED(by_relaxed_flag),
    NAMED(older_store_released),
    NAMED(newer_store_released),
    NAMED(stale_for_ever),
    NAMED(overtaken),
};

static bool is_named(const char *name, char **names)
{
    while (*names && strcmp(*names, name))
        names++;
    return *names;
}

static void run(const struct named_case *each)
{
    memset(&shared, 0, sizeof shared);
    each->run();
}

int main(int count, char **arguments)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    main_thread = pthread_self();
    pthread_barrier_init(&barrier, NULL, 2);
    sem_init(&semaphore, 0, 0);
    pipe(ends);
    for (size_t index = 0; index < sizeof correct_cases / sizeof *correct_cases; index++)
        if (count == 1 || is_named(correct_cases[index].name, arguments))
            run(&correct_cases[index]);
    for (size_t index = 0; index < sizeof other_cases / sizeof *other_cases; index++)
        if (is_named(other_cases[index].name, arguments))
            run(&other_cases[index]);
}
