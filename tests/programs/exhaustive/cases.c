// Programs for an exhaustive search, one for each name. Each has two or three threads.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define THREAD(name) static void *name(__attribute__((unused)) void *argument)
#define MS 1000000

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;
static atomic_int flag, other, next_ticket, served;
static int *_Atomic shared;
static volatile int total;
static pthread_t threads[70];
static int count = 2;

static struct timespec after(long nanoseconds)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    nanoseconds += time.tv_nsec;
    return (struct timespec){time.tv_sec + nanoseconds / (1000 * MS), nanoseconds % (1000 * MS)};
}

static void await(atomic_int *word)
{
    while (!*word)
        ;
}

// clang-format off
THREAD(rest) { return NULL; }
THREAD(set_flag) { flag = 1; return NULL; }
THREAD(add) { total++; return NULL; }
THREAD(add_locked) { pthread_mutex_lock(&mutex); total++; pthread_mutex_unlock(&mutex); return NULL; }
THREAD(publish) { total = 1; flag = 1; return NULL; }
THREAD(publish_early) { flag = 1; total = 1; return NULL; }
THREAD(spin_then_read) { await(&flag); assert(total); return NULL; }
THREAD(nap_then_read) { while (!flag) usleep(1000); assert(total); return NULL; }
THREAD(count_tries) { while (!flag) other++; return NULL; }
THREAD(spin_for_ever) { for (;;) await(&other); }
THREAD(work_for_ever) { for (;;) other++; }
THREAD(await_other) { await(&other); flag = 1; return NULL; }
THREAD(await_flag) { await(&flag); other = 1; return NULL; }
THREAD(sleep_long) { sleep(60); return publish(NULL); }
THREAD(watchdog) { sleep(60); abort(); }
THREAD(short_nap) { usleep(1000); assert(!flag); return NULL; }
THREAD(long_nap) { usleep(5000); flag = 1; return NULL; }
THREAD(post) { sem_post(&semaphore); return NULL; }
THREAD(take) { sem_wait(&semaphore); return NULL; }
THREAD(speak) { puts("spoken"); return NULL; }
THREAD(flicker) { flag = 1; flag = 0; return NULL; }
THREAD(look_twice) { int first = flag; assert(!first || flag); return NULL; }
THREAD(use_block) { int *block = shared; if (block) total = *block; return NULL; }
THREAD(free_block) { free(atomic_exchange(&shared, NULL)); return NULL; }
THREAD(unmap_block) { munmap(atomic_exchange(&shared, NULL), 4096); return NULL; }
THREAD(lend_stack) { int own = 1; shared = &own; shared = NULL; return NULL; }
THREAD(destroy_mutex) { pthread_mutex_destroy(&mutex); return NULL; }
THREAD(make_file) { close(open("made", O_CREAT | O_WRONLY, 0600)); return NULL; }
THREAD(miss_file) { assert(access("made", F_OK) == 0); return NULL; }
THREAD(join_first) { total += pthread_join(threads[0], NULL) == EINVAL; return NULL; }
THREAD(be_first) { assert(!flag); return NULL; }
static void note_signal(int number) { assert(number && total != 1); }
static void initialise(void) { total++; }
// clang-format on

THREAD(call_once)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise);
    assert(total == 1);
    return NULL;
}

THREAD(take_ticket)
{
    int ticket = next_ticket++;
    while (served != ticket)
        __builtin_ia32_pause();
    total++;
    served++;
    return NULL;
}

THREAD(keep_trying)
{
    while (pthread_mutex_trylock(&mutex))
        sched_yield();
    total++;
    pthread_mutex_unlock(&mutex);
    return NULL;
}

THREAD(poll_under_lock)
{
    pthread_mutex_lock(&mutex);
    while (!flag) {
        pthread_mutex_unlock(&mutex);
        pthread_mutex_lock(&mutex);
    }
    pthread_mutex_unlock(&mutex);
    return NULL;
}

THREAD(count_in_register)
{
    long tries = 0;
    while (!flag) // the loop that counts
        tries++;
    return (void *)tries;
}

// It fails only if the flag comes in just the twentieth round.
THREAD(give_up_late)
{
    int tries = 0;
    while (!flag && tries < 30)
        tries++;
    assert(tries != 20);
    return NULL;
}

THREAD(yield_in_vain)
{
    await(&other);
    sched_yield();
    assert(flag || !total);
    return NULL;
}

THREAD(announce_then_set)
{
    total = 1;
    other = 1;
    flag = 1;
    return NULL;
}

THREAD(wait_generously)
{
    struct timespec deadline = after(5000l * MS);
    assert(!sem_timedwait(&semaphore, &deadline));
    return NULL;
}

THREAD(wait_briefly)
{
    struct timespec deadline = after(10 * MS);
    assert(!sem_timedwait(&semaphore, &deadline));
    return NULL;
}

THREAD(wait_once)
{
    pthread_mutex_lock(&mutex);
    if (!flag)
        pthread_cond_wait(&condition, &mutex);
    assert(flag);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

THREAD(signal_flag)
{
    pthread_mutex_lock(&mutex);
    flag = 1;
    pthread_cond_signal(&condition);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

// The threads share nothing but the clock.
THREAD(tell_time)
{
    struct timespec time = after(0);
    return (void *)time.tv_nsec;
}

THREAD(spin_then_tell_time)
{
    await(&flag);
    return tell_time(NULL);
}

THREAD(pass_through_one)
{
    total = 1;
    sched_yield();
    total = 2;
    return NULL;
}

THREAD(send_signal)
{
    pthread_kill(threads[0], SIGUSR1);
    return NULL;
}

THREAD(cancel_first)
{
    pthread_cancel(threads[0]);
    return NULL;
}

THREAD(lend_thread_local)
{
    static _Thread_local int own[4];
    shared = own;
    memset(own, 1, total + sizeof own);
    sem_wait(&semaphore);
    return NULL;
}

THREAD(write_then_post)
{
    if (shared)
        *shared = 2;
    return post(NULL);
}

// clang-format off
static void count_all(void **results) { (void)results; assert(total == count); }
static void first_is_earlier(void **results) { assert(results[0] < results[1]); }
static void join_was_not_refused(void **results) { (void)results; assert(!total); }
static void last_is_second(void) { assert(pthread_self() != threads[0]); }
// clang-format on

static const struct example {
    const char *name;
    void *(*threads[3])(void *); // with only one, `count` of those
    void (*check)(void **results);
    int unjoined; // how many of the first threads
} examples[] = {
    {"lockers", {add_locked}, count_all},
    {"strangers", {rest}},
    {"once", {call_once}},
    {"tickets", {take_ticket}, count_all},
    {"trylock", {keep_trying}, count_all},
    {"spin", {spin_then_read, publish}},
    {"naps", {nap_then_read, publish}},
    {"pollers", {poll_under_lock, poll_under_lock, signal_flag}},
    {"spinner-left", {spin_for_ever, rest}, NULL, 1},
    {"spin-for-sleeper", {spin_then_read, sleep_long}},
    {"watchdog", {watchdog, spin_then_read, publish}, NULL, 1},
    {"generous", {wait_generously, post}},
    {"cancel", {take, cancel_first}},
    {"no-while", {wait_once, signal_flag}},

    {"lost-update", {add}, count_all},
    {"flicker", {flicker, look_twice}},
    {"early-flag", {spin_then_read, publish_early}},
    {"twentieth", {give_up_late, set_flag}},
    {"yield", {yield_in_vain, announce_then_set}},
    {"nap-order", {short_nap, long_nap}},
    {"brief", {wait_briefly, post}},
    {"clock", {tell_time, tell_time}, first_is_earlier},
    {"signal", {pass_through_one, send_signal}},
    {"file", {make_file, miss_file}},
    {"freed", {use_block, free_block}},
    {"unmapped", {use_block, unmap_block}},
    {"dead-stack", {use_block, lend_stack}},
    {"destroyed", {add_locked, destroy_mutex}},
    {"two-joiners", {rest, join_first, join_first}, join_was_not_refused, 1},
    {"left-behind", {be_first, set_flag}, NULL, 1},
    {"last", {rest, rest}, NULL, 2},
    {"speaker", {speak, rest}, NULL, 1},
    {"livelock", {await_other, await_flag}},

    {"counts", {count_in_register, set_flag}},
    {"counts-in-memory", {count_tries, set_flag}},
    {"worker-left", {work_for_ever, rest}, NULL, 1},
    {"timed-spin", {spin_then_tell_time, set_flag}},
    {"thread-local", {lend_thread_local, write_then_post}},
};

int main(int argc, char **argv)
{
    const struct example *example = examples;
    while (strcmp(example->name, argv[1]))
        example++;
    if (example->threads[1])
        count = example->threads[2] ? 3 : 2;
    else if (argc > 2)
        count = atoi(argv[2]);
    if (example->threads[1] == free_block)
        shared = calloc(1, sizeof(int));
    if (example->threads[1] == unmap_block)
        shared = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGUSR1, note_signal);

    for (int index = 0; index < count; index++)
        pthread_create(&threads[index], NULL, example->threads[example->threads[1] ? index : 0],
                       NULL);
    if (example->unjoined == count) {
        atexit(last_is_second);
        pthread_exit(NULL);
    }
    void *results[70];
    for (int index = count; index-- > example->unjoined;)
        pthread_join(threads[index], &results[index]);
    if (example->check)
        example->check(results);
}
