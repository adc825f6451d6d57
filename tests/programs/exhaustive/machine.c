// Runs a few threads, each on a list of operations, and tells by its status what they all saw.
// tests/support/interleavings.py has the same machine, and runs it in every order.
//
// Arguments: the number of threads, each one's operations as the bytes of a number, and the
// outcomes that are expected. The status is the outcome's place among those.
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define UNEXPECTED 255
#define EARLY_EXIT 240
#define MOST_THREADS 4
#define SC __ATOMIC_SEQ_CST
#define FUTEX_WAIT 0
#define FUTEX_WAKE 1

// clang-format off
enum operation {
    END, LOAD, STORE, CLEAR, ADD, SWAP, COMPARE, LOAD_BOTH, SKIP, AWAIT, GRAB,
    LOCK, TRY, UNLOCK, READ_LOCK, WRITE_LOCK, RW_UNLOCK, POLL, POST, TAKE, TRY_TAKE, TIMED_TAKE,
    WAIT, SIGNAL, BROADCAST, BARRIER, SLEEP_ON, WAKE, ALLOCATE, SEND, RECEIVE, SPAWN,
    YIELD, SLEEP, DOZE, EXIT, ABORT,
};
// clang-format on

static union {
    uint32_t each[2];
    uint64_t both;
} words;
static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t semaphore;
static int ends[2];
static char *first_block, *second_block;

static void *do_nothing(void *unused)
{
    return unused;
}

static uint32_t mixed(uint32_t digest, uint32_t value)
{
    return digest * 1000003 + value + 1;
}

// The low byte is the thread's own number, and each further one an operation with its operand.
static void *run(void *argument)
{
    uint64_t code = (uintptr_t)argument;
    uint32_t own = code & 0xff, digest = 0, seen = 0, held = 0, has_rwlock = 0;
    while (code >>= 8) {
        unsigned which = code & 1, bit = 1 << which;
        uint32_t *word = &words.each[which], expected = 0;
        pthread_mutex_t *mutex = &mutexes[which];
        // clang-format off
        switch ((code & 0xff) >> 1) {
        case LOAD: seen = __atomic_load_n(word, SC); break;
        case STORE: *(volatile uint32_t *)word = own; break;
        case CLEAR: __atomic_store_n(word, 0, SC); break;
        case ADD: seen = __atomic_fetch_add(word, 1, SC); break;
        case SWAP: seen = __atomic_exchange_n(word, 1, SC); break;
        case COMPARE: seen = __atomic_compare_exchange_n(word, &expected, own, 0, SC, SC); break;
        case LOAD_BOTH: seen = __atomic_load_n(&words.both, SC) % 251; break;
        case SKIP: code >>= seen ? 0 : 8; break;
        case AWAIT: while (!(seen = __atomic_load_n(word, SC))) {} break;
        case GRAB: while (__atomic_exchange_n(word, 1, SC) == 1) sched_yield(); break;
        case LOCK: if (!(held & bit)) pthread_mutex_lock(mutex); held |= bit; break;
        case TRY: seen = !(held & bit) && !pthread_mutex_trylock(mutex); held |= seen * bit; break;
        case UNLOCK: if (held & bit) pthread_mutex_unlock(mutex); held &= ~bit; break;
        case READ_LOCK: if (!has_rwlock) pthread_rwlock_rdlock(&rwlock); has_rwlock = 1; break;
        case WRITE_LOCK: if (!has_rwlock) pthread_rwlock_wrlock(&rwlock); has_rwlock = 1; break;
        case RW_UNLOCK: if (has_rwlock) pthread_rwlock_unlock(&rwlock); has_rwlock = 0; break;
        case POLL: while (sem_trywait(&semaphore)) sched_yield(); break;
        case POST: sem_post(&semaphore); break;
        case TAKE: sem_wait(&semaphore); break;
        case TRY_TAKE: seen = !sem_trywait(&semaphore); break;
        case WAIT: if (held & 1) pthread_cond_wait(&condition, &mutexes[0]); break;
        case SIGNAL: pthread_cond_signal(&condition); break;
        case BROADCAST: pthread_cond_broadcast(&condition); break;
        case BARRIER: seen = !!pthread_barrier_wait(&barrier); break;
        case SLEEP_ON: seen = !syscall(SYS_futex, word, FUTEX_WAIT, 0, NULL); break;
        case WAKE: seen = syscall(SYS_futex, word, FUTEX_WAKE, 1); break;
        case ALLOCATE: seen = ((char *)malloc(8) - second_block) / (second_block - first_block); break;
        case SEND: seen = write(ends[1], &own, 1); break;
        case YIELD: sched_yield(); break;
        case SLEEP: usleep(1000); break;
        case DOZE: sleep(60); break;
        case EXIT: _exit(EARLY_EXIT + own + 5 * !!seen);
        case ABORT: abort();
        // clang-format on
        case RECEIVE: {
            unsigned char byte;
            seen = read(ends[0], &byte, 1) * byte;
            break;
        }
        case TIMED_TAKE: {
            struct timespec deadline;
            clock_gettime(CLOCK_REALTIME, &deadline);
            deadline.tv_nsec += 50000000;
            seen = !sem_timedwait(&semaphore, &deadline);
            break;
        }
        case SPAWN: {
            pthread_t child;
            pthread_create(&child, NULL, do_nothing, NULL);
            pthread_join(child, NULL);
            seen = child;
        }
        }
        digest = mixed(digest, seen);
    }
    return (void *)(uintptr_t)digest;
}

int main(int argc, char **argv)
{
    unsigned count = atoi(argv[1]), digest = 0;
    uint64_t codes[MOST_THREADS], expected[EARLY_EXIT];
    for (unsigned index = 0; index < count; index++)
        codes[index] = strtoull(argv[2 + index], NULL, 16);
    unsigned expected_count = argc - 2 - count;
    for (unsigned index = 0; index < expected_count; index++)
        expected[index] = strtoull(argv[2 + count + index], NULL, 16);
    pthread_barrier_init(&barrier, NULL, 2);
    first_block = malloc(8);
    second_block = malloc(8);
    if (pipe(ends))
        return UNEXPECTED;

    pthread_t threads[MOST_THREADS];
    for (unsigned index = 0; index < count; index++)
        pthread_create(&threads[index], NULL, run, (void *)codes[index]);
    for (unsigned index = 0; index < count; index++) {
        void *result;
        pthread_join(threads[index], &result);
        digest = mixed(digest, (uintptr_t)result);
    }
    digest = mixed(mixed(digest, words.each[0]), words.each[1]);
    for (unsigned index = 0; index < expected_count; index++)
        if (expected[index] == digest)
            return index;
    return UNEXPECTED;
}
