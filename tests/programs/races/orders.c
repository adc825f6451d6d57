// Every way to order two accesses, and the near misses. Just the variables named racy_* race.
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pairs.h"

static pthread_mutex_t mutex, other_mutex, kept_mutex;
static pthread_rwlock_t rwlock;
static sem_t semaphore;
static pthread_once_t once;

// clang-format off
#define LOCKED(lock, body) pthread_mutex_lock(&lock); body; pthread_mutex_unlock(&lock)
#define READING(body) pthread_rwlock_rdlock(&rwlock); body; pthread_rwlock_unlock(&rwlock)
#define WRITING(body) pthread_rwlock_wrlock(&rwlock); body; pthread_rwlock_unlock(&rwlock)

CASE(racy_writes, *data = 1, *data = 2)
CASE(racy_read_then_write, *data, *data = 2)
CASE(reads, *data, *data)
CASE(neighbours, ((char *)data)[0] = 1, ((char *)data)[1] = 2)
CASE(racy_overlap, *data = 1, ((char *)data)[3] = 2)

CASE(locked, LOCKED(mutex, *data = 1), LOCKED(mutex, *data = 2))
CASE(racy_two_locks, LOCKED(mutex, *data = 1), LOCKED(other_mutex, *data = 2))
CASE(racy_after_unlock, LOCKED(mutex, *data = 1); *data = 1, LOCKED(mutex, *data = 2))
CASE(racy_failed_trylock, *data = 1; LOCKED(kept_mutex, ); pthread_mutex_lock(&kept_mutex),
     pthread_mutex_trylock(&kept_mutex); *data = 2)
CASE(reader_then_writer, READING(*data), WRITING(*data = 2))
CASE(writer_then_reader, WRITING(*data = 1), READING(*data))
CASE(racy_two_readers, READING(*data = 1), READING(*data))
CASE(posted, *data = 1; sem_post(&semaphore), sem_wait(&semaphore); *data = 2)

CASE(released, *data = 1; STORE(release), LOAD(acquire); *data = 2)
CASE(racy_relaxed_store, *data = 1; STORE(relaxed), LOAD(acquire); *data = 2)
CASE(racy_relaxed_load, *data = 1; STORE(release), LOAD(relaxed); *data = 2)
CASE(fenced, *data = 1; FENCE(release); STORE(relaxed), LOAD(relaxed); FENCE(acquire); *data = 2)
CASE(racy_late_fence, *data = 1; STORE(relaxed); FENCE(release), LOAD(acquire); *data = 2)
CASE(racy_early_fence, *data = 1; STORE(release), FENCE(acquire); LOAD(relaxed); *data = 2)
CASE(sequence_goes_on, *data = 1; STORE(release),
     atomic_fetch_add_explicit(flag, 1, memory_order_relaxed); LOAD(acquire); *data = 2)
CASE(racy_sequence_broken, *data = 1; STORE(release), STORE(relaxed); LOAD(acquire); *data = 2)
CASE(swapped, *data = 1; SWAP(0, 1), LOAD(acquire); *data = 2)
CASE(swapped_for_the_same, *data = 1; SWAP(0, 0), LOAD(acquire); *data = 2)
CASE(racy_failed_swap, *data = 1; SWAP(7, 1), LOAD(acquire); *data = 2)
CASE(failed_swap_only_reads, *data, __sync_val_compare_and_swap(data, 7, 1))
CASE(racy_atomic_and_plain, *data, __sync_fetch_and_add(data, 1))

static _Atomic struct wide { long words[4]; } wide;
CASE(behind_wide_atomic, *data = 1; wide = (struct wide){{1}}, struct wide got = wide; *data = 2)

typedef char sheet __attribute__((vector_size(4096 + 4096)));
volatile sheet racy_last_byte_of_wide;
static const sheet blank;
PAIR(racy_last_byte_of_wide, racy_last_byte_of_wide = blank,
     ((volatile char *)&racy_last_byte_of_wide)[8191])

volatile int initialised;
static void initialise(void) { initialised = 1; }
PAIR(called_once, pthread_once(&once, initialise), pthread_once(&once, initialise); initialised)

// libc's locks order nothing of the program's, unless the program takes them itself.
CASE(racy_around_printf, *data = 1; printf("%d\n", rand()), printf("%d\n", rand()); *data = 2)
CASE(racy_around_malloc, *data = 1; free(malloc(8)), free(malloc(8)); *data = 2)
CASE(in_flockfile, flockfile(stdout); *data = 1; funlockfile(stdout),
     flockfile(stdout); *data = 2; funlockfile(stdout))
CASE(racy_strcpy, strcpy((char *)data, getenv("") ?: "abc"), *data)
CASE(racy_printed, *data = 'a', printf("<%s>\n", (char *)data))
CASE(racy_written_out, *data = 'a', write(1, (char *)data, 1))
static FILE *stream;
PAIR(same_stream, fputs("one", stream), fputs("two", stream))
__attribute__((constructor(101))) static void open_stream(void) { stream = fdopen(1, "w"); }

// The second thread gets the block that the first has freed.
static void use_a_block(void) { volatile int *block = malloc(40); *block = 1; free((int *)block); }
PAIR(reused_block, use_a_block(), use_a_block())
// clang-format on

static pthread_barrier_t barrier;
static pthread_cond_t condition;
static bool is_ready;
volatile int in_phases[2], racy_in_one_phase, awaited, before_start, before_join;

static void *take_part(void *argument)
{
    long self = (long)argument;
    for (int phase = 0; phase < 6; phase++) {
        in_phases[(self + phase) % 2] = before_start;
        if (phase == 3 && is_chosen("racy_in_one_phase"))
            racy_in_one_phase = 1;
        pthread_barrier_wait(&barrier);
    }
    pthread_mutex_lock(&mutex);
    if (self) {
        awaited = is_ready = true;
        pthread_cond_signal(&condition);
    }
    while (!is_ready)
        pthread_cond_wait(&condition, &mutex);
    awaited++;
    pthread_mutex_unlock(&mutex);
    if (self)
        before_join = 1;
    return NULL;
}

static void *use_the_stack(void *unused)
{
    char text[20];
    snprintf(text, sizeof text, "%p", unused);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    before_start = 1;
    pthread_create(&thread, NULL, take_part, (void *)1);
    take_part(NULL);
    pthread_join(thread, NULL);
    before_join = 2;

    // Each of these gets the stack of an earlier one, with nothing to order the two.
    for (int i = 0; i < 4; i++) {
        pthread_create(&thread, NULL, use_the_stack, NULL);
        pthread_detach(thread);
        usleep(2000);
    }
    return 0;
}
