// Clocks and sleeping.
#include <sys/time.h>
#include <threads.h>
#include <unistd.h>

#include "runtime.h"

// The clocks that count CPU time are the monotonic clock too.
static long now(clockid_t clock)
{
    if (clock < 0 || clock > CLOCK_TAI)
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

int clock_getres(UNUSED clockid_t clock, struct timespec *resolution)
{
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

static long sleep_ns(long ns)
{
    return kernel_call(RP_SYS_SLEEP, ns, 0, 0);
}

// No signal ever cuts a sleep short, so none has time left over.
int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                    UNUSED struct timespec *left)
{
    long ns = nanoseconds_of(time);
    if (ns < 0 || time->tv_sec < 0)
        return EINVAL;
    long start = flags & TIMER_ABSTIME ? now(clock) : 0;
    return start < 0 ? -start : -sleep_ns(ns > start ? ns - start : 0);
}

int nanosleep(const struct timespec *duration, struct timespec *left)
{
    return with_errno(-clock_nanosleep(CLOCK_MONOTONIC, 0, duration, left));
}

int thrd_sleep(const struct timespec *duration, struct timespec *left)
{
    return clock_nanosleep(CLOCK_MONOTONIC, 0, duration, left) ? -2 : 0;
}

int usleep(unsigned microseconds)
{
    return with_errno(sleep_ns(microseconds * 1000l));
}

unsigned sleep(unsigned seconds)
{
    return sleep_ns(seconds * NS_PER_S) ? seconds : 0;
}
