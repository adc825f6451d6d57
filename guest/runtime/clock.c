// Clocks and sleeping.
#include <sys/time.h>
#include <threads.h>
#include <unistd.h>

#include "runtime.h"

static int is_clock(clockid_t clock)
{
    return clock >= 0 && clock <= CLOCK_TAI && clock != CLOCK_SGI_CYCLE;
}

// The clocks that count CPU time are the monotonic clock too.
static long now(clockid_t clock)
{
    if (!is_clock(clock))
        return -EINVAL;
    int is_real = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
    return kernel_call(RP_SYS_CLOCK, !is_real, 0, 0);
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    long ns = with_errno(now(clock));
    if (ns < 0)
        return -1;
    *time = (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
    return 0;
}

ALIAS(__clock_gettime, clock_gettime);

int clock_getres(clockid_t clock, struct timespec *resolution)
{
    if (!is_clock(clock))
        return with_errno(-EINVAL);
    if (resolution)
        *resolution = (struct timespec){0, 1};
    return 0;
}

int timespec_get(struct timespec *time, int base)
{
    return base == TIME_UTC && clock_gettime(CLOCK_REALTIME, time) == 0 ? base : 0;
}

int gettimeofday(struct timeval *time, void *zone)
{
    long ns = with_errno(now(CLOCK_REALTIME));
    if (ns < 0)
        return -1;
    if (time)
        *time = (struct timeval){ns / NS_PER_S, ns % NS_PER_S / 1000};
    if (zone)
        *(struct timezone *)zone = (struct timezone){0};
    return 0;
}

time_t time(time_t *result)
{
    long ns = with_errno(now(CLOCK_REALTIME));
    time_t seconds = ns < 0 ? -1 : ns / NS_PER_S;
    if (result)
        *result = seconds;
    return seconds;
}

clock_t clock(void)
{
    long ns = now(CLOCK_MONOTONIC);
    return ns < 0 ? -1 : ns / (NS_PER_S / CLOCKS_PER_SEC);
}

// If a signal cuts it short, `extra` is the time that is left.
static struct reply sleep_ns(long ns)
{
    struct reply slept = kernel_reply(RP_SYS_SLEEP, ns, 0, 0, 0);
    unless_cancelled(slept.result);
    return slept;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
    long ns = nanoseconds_of(time);
    if (ns < 0 || time->tv_sec < 0 || !is_clock(clock) || clock == CLOCK_THREAD_CPUTIME_ID)
        return EINVAL;
    long start = flags & TIMER_ABSTIME ? now(clock) : 0;
    if (start < 0)
        return -start;
    struct reply slept = sleep_ns(ns > start ? ns - start : 0);
    if (slept.result == -EINTR && left && !(flags & TIMER_ABSTIME))
        *left = (struct timespec){slept.extra / NS_PER_S, slept.extra % NS_PER_S};
    return -slept.result;
}

int nanosleep(const struct timespec *duration, struct timespec *left)
{
    return with_errno(-clock_nanosleep(CLOCK_MONOTONIC, 0, duration, left));
}

int thrd_sleep(const struct timespec *duration, struct timespec *left)
{
    int error = clock_nanosleep(CLOCK_MONOTONIC, 0, duration, left);
    return error == EINTR ? -1 : error ? -2 : 0;
}

int usleep(unsigned microseconds)
{
    return with_errno(sleep_ns(microseconds * 1000l).result);
}

unsigned sleep(unsigned seconds)
{
    struct reply slept = sleep_ns(seconds * NS_PER_S);
    return slept.result == -EINTR ? slept.extra / NS_PER_S : slept.result ? seconds : 0;
}
