// Keeps the host's clock and threads out of the run, by standing in for three functions of libc.
// They act as usual until QEMU installs the plugin, and so always in a script that starts QEMU.
#include "plugin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/time.h>
#include <time.h>

// The clock ticks only at counts where a turn ends anyway, and about as fast as QEMU runs.
enum {
    MICROSECONDS_PER_TICK = 200,
    FIRST_SECOND = 1 << 30
};

static bool is_installed;

// QEMU resizes a vCPU's TLB by this clock. That decides which stale entries survive, and a guest
// can see those.
EXPORTED int gettimeofday(struct timeval *restrict time, void *restrict)
{
    struct timespec real;
    uint64_t microseconds = schedule.now / POLL_PERIOD * MICROSECONDS_PER_TICK;
    if (is_installed)
        *time = (struct timeval){FIRST_SECOND + microseconds / 1000000, microseconds % 1000000};
    else if (!clock_gettime(CLOCK_REALTIME, &real))
        *time = (struct timeval){real.tv_sec, real.tv_nsec / 1000};
    return 0;
}

// The disk is read and written by a pool of one thread, the only one in QEMU that waits with a
// timeout. It runs only while the thread that gave it a request waits for it. So the data moves at
// the instruction that asked for it, and the next poll of the devices finds the request complete.
static pthread_cond_t *_Atomic requests;
static sem_t worker_may_run, worker_is_idle;

static void take(sem_t *semaphore)
{
    while (sem_wait(semaphore))
        ;
}

// Where there are two versions, an unversioned look-up may find the one from 2002.
static void *from_libc(const char *name)
{
    void *found = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
    return found ? found : dlsym(RTLD_NEXT, name);
}

EXPORTED int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    const struct timespec *deadline)
{
    if (!options.has_disk) {
        typeof(pthread_cond_timedwait) *real = from_libc("pthread_cond_timedwait");
        return real(condition, mutex, deadline);
    }
    requests = condition;
    pthread_mutex_unlock(mutex);
    sem_post(&worker_is_idle);
    take(&worker_may_run);
    return pthread_mutex_lock(mutex);
}

void preload_await_worker(void)
{
    take(&worker_is_idle);
    sem_post(&worker_is_idle);
}

EXPORTED int pthread_cond_signal(pthread_cond_t *condition)
{
    if (condition != requests) {
        static typeof(pthread_cond_signal) *_Atomic real;
        if (!real)
            real = from_libc("pthread_cond_signal");
        return real(condition);
    }
    take(&worker_is_idle);
    sem_post(&worker_may_run);
    preload_await_worker();
    turn.used_disk = true;
    if (cpu_count) // QEMU also reads the disk while it builds the machine
        qemu.cpu_exit(cpus[schedule.cpu]);
    return 0;
}

bool preload_start(void)
{
    sem_init(&worker_may_run, 0, 0);
    sem_init(&worker_is_idle, 0, 0);
    is_installed = true;
    struct timeval time;
    typeof(gettimeofday) *first_found = dlsym(RTLD_DEFAULT, "gettimeofday");
    return !first_found(&time, NULL) && time.tv_sec == FIRST_SECOND;
}
