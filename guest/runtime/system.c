// What a program may ask about its process and machine, and requests that have no effect here.
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "runtime.h"

pid_t getpid(void)
{
    return kernel_call(RP_SYS_GETPID, 0, 0, 0);
}

pid_t gettid(void)
{
    return THREAD_BLOCK->id + 1;
}

char *getenv(UNUSED const char *name)
{
    return NULL;
}

ssize_t getrandom(void *buffer, size_t size, UNUSED unsigned flags)
{
    for (size_t done = 0; done < size;) {
        long filled = kernel_call(RP_SYS_ENTROPY, (long)buffer + done, size - done, 0);
        if (filled < 0)
            return done ? (ssize_t)done : with_errno(filled);
        done += filled;
    }
    return size;
}

int getentropy(void *buffer, size_t size)
{
    if (size > 256)
        return with_errno(-EIO);
    return getrandom(buffer, size, 0) < 0 ? -1 : 0;
}

int get_nprocs(void)
{
    return kernel_call(RP_SYS_CPUS, 0, 0, 0);
}

int getpagesize(void)
{
    return 4096;
}

long sysconf(int name)
{
    switch (name) {
    case _SC_NPROCESSORS_CONF:
    case _SC_NPROCESSORS_ONLN:
        return get_nprocs();
    case _SC_PAGESIZE:
        return getpagesize();
    case _SC_CLK_TCK:
        return 100;
    case _SC_LEVEL1_DCACHE_LINESIZE:
        return 64;
    case _SC_THREAD_STACK_MIN:
        return PTHREAD_STACK_MIN;
    case _SC_THREAD_KEYS_MAX:
        return PTHREAD_KEYS_MAX;
    case _SC_THREAD_THREADS_MAX:
        return RP_MAX_THREADS;
    default:
        return with_errno(-EINVAL);
    }
}

int sched_getaffinity(UNUSED pid_t process, size_t size, cpu_set_t *set)
{
    memset(set, 0, size);
    for (unsigned cpu = 0, count = get_nprocs(); cpu < count; cpu++)
        CPU_SET_S(cpu, size, set);
    return 0;
}

int __sched_cpucount(size_t size, const cpu_set_t *set)
{
    int count = 0;
    for (size_t i = 0; i < size; i++)
        count += __builtin_popcount(((const unsigned char *)set)[i]);
    return count;
}

int pthread_getschedparam(UNUSED pthread_t thread, int *policy, struct sched_param *parameters)
{
    *policy = SCHED_OTHER;
    parameters->sched_priority = 0;
    return 0;
}

int sched_get_priority_min(int policy)
{
    return policy == SCHED_FIFO || policy == SCHED_RR;
}

int sched_get_priority_max(int policy)
{
    return 99 * sched_get_priority_min(policy);
}

// Nothing cancels a thread, so the previous state or type can always be the default.
int pthread_setcancelstate(UNUSED int state, int *previous)
{
    if (previous)
        *previous = 0;
    return 0;
}

// images/libc.toml gives this many names.
long __succeed_without_effect(void)
{
    return 0;
}
