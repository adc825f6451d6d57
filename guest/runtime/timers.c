// alarm, setitimer and timer_create. While a timer is set, a thread of libc's waits for it, so the
// schedulers and the search treat it as they do any timed wait.
#include <stdlib.h>
#include <sys/time.h>

#include "pthread_impl.h"
#include "runtime.h"

struct timer {
    struct sigevent event;
    long deadline, interval; // on the monotonic clock. A deadline of 0 is none
    int is_real, has_thread, is_deleted, overruns;
    char changed; // a condition
};

static char lock;
static struct timer interval_timers[3];

// It orders threads: what came before a timer was set comes before its signal or its function.
static void lock_timers(void)
{
    sync_call(RP_SYNC_LOCK, &lock, 0, RP_INTERNAL | RP_FORCE | RP_ORDERING);
}

static long now(void)
{
    return kernel_call(RP_SYS_CLOCK, 1, 0, 0);
}

static void notify(struct sigevent event)
{
    siginfo_t info = {.si_code = SI_TIMER};
    info.si_value = event.sigev_value;
    if (event.sigev_notify == SIGEV_THREAD)
        event.sigev_notify_function(event.sigev_value);
    else if (event.sigev_notify == SIGEV_THREAD_ID)
        __syscall(SYS_rt_tgsigqueueinfo, RP_PROCESS_ID, event.sigev_notify_thread_id,
                  event.sigev_signo, &info);
    else if (event.sigev_notify == SIGEV_SIGNAL)
        __syscall(SYS_rt_sigqueueinfo, RP_PROCESS_ID, event.sigev_signo, &info);
}

static void *keep_time(void *argument)
{
    struct timer *timer = argument;
    lock_timers();
    for (long deadline; (deadline = timer->deadline);) {
        int flags = RP_INTERNAL | RP_TIMED | RP_MONOTONIC;
        if (!sync_until(RP_SYNC_WAIT, &timer->changed, (long)&lock, flags, deadline) ||
            deadline != timer->deadline)
            continue;
        long late = timer->interval ? now() - deadline : 0;
        long overruns = late > 0 ? late / timer->interval : 0;
        __atomic_store_n(&timer->overruns, overruns < INT_MAX ? overruns : INT_MAX,
                         __ATOMIC_RELAXED);
        timer->deadline = timer->interval ? deadline + (overruns + 1) * timer->interval : 0;
        struct sigevent event = timer->event;
        unlock_internal(&lock);
        notify(event);
        lock_timers();
    }
    int is_deleted = timer->is_deleted;
    timer->has_thread = 0;
    unlock_internal(&lock);
    if (is_deleted)
        free(timer);
    return NULL;
}

static struct timespec timespec_of(long ns)
{
    return (struct timespec){ns / NS_PER_S, ns % NS_PER_S};
}

static long change(struct timer *timer, int flags, const struct itimerspec *value,
                   struct itimerspec *old)
{
    long first = value ? nanoseconds_of(&value->it_value) : 0, start = now();
    long interval = value ? nanoseconds_of(&value->it_interval) : 0;
    if (first < 0 || interval < 0 || start < 0)
        return start < 0 ? start : -EINVAL;
    long left = timer->deadline > start ? timer->deadline - start : !!timer->deadline;
    if (old)
        *old = (struct itimerspec){timespec_of(timer->interval), timespec_of(left)};
    if (!value)
        return 0;
    long origin = !(flags & TIMER_ABSTIME) ? 0
                  : timer->is_real         ? kernel_call(RP_SYS_CLOCK, 0, 0, 0)
                                           : start;
    long wait = first > origin ? first - origin : 1;
    timer->deadline = !first ? 0 : wait < INT64_MAX / 2 ? start + wait : INT64_MAX / 2;
    timer->interval = interval < INT64_MAX / 2 ? interval : INT64_MAX / 2;
    sync_call(RP_SYNC_SIGNAL, &timer->changed, 0, RP_INTERNAL);
    if (!first || timer->has_thread)
        return 0;
    pthread_t thread;
    int error = pthread_create(&thread, NULL, keep_time, timer);
    timer->has_thread = !error;
    return error ? -error : -pthread_detach(thread);
}

// Signals are blocked so that a handler may set a timer, and so that the new thread takes none.
static int set_timer(struct timer *timer, int flags, const struct itimerspec *value,
                     struct itimerspec *old)
{
    sigset_t mask;
    __block_all_sigs(&mask);
    lock_timers();
    if (timer >= interval_timers && timer < interval_timers + 3)
        timer->event.sigev_signo =
            (const int[]){SIGALRM, SIGVTALRM, SIGPROF}[timer - interval_timers];
    long result = change(timer, flags, value, old);
    unlock_internal(&lock);
    __restore_sigs(&mask);
    return with_errno(result);
}

int timer_create(clockid_t clock, struct sigevent *event, timer_t *result)
{
    int signals = event && event->sigev_notify != SIGEV_NONE && event->sigev_notify != SIGEV_THREAD;
    if (signals && (event->sigev_signo < 1 || event->sigev_signo >= _NSIG))
        return with_errno(-EINVAL);
    struct timer *timer = clock_getres(clock, NULL) ? NULL : malloc(sizeof *timer);
    if (!timer)
        return -1;
    lock_timers();
    *timer = (struct timer){.is_real = clock == CLOCK_REALTIME};
    timer->event = event ? *event : (struct sigevent){{.sival_ptr = timer}, .sigev_signo = SIGALRM};
    unlock_internal(&lock);
    *result = timer;
    return 0;
}

int timer_settime(timer_t timer, int flags, const struct itimerspec *value, struct itimerspec *old)
{
    return set_timer(timer, flags, value, old);
}

int timer_gettime(timer_t timer, struct itimerspec *value)
{
    return set_timer(timer, 0, NULL, value);
}

int timer_getoverrun(timer_t timer)
{
    return __atomic_load_n(&((struct timer *)timer)->overruns, __ATOMIC_RELAXED);
}

int timer_delete(timer_t argument)
{
    struct timer *timer = argument;
    lock_timers();
    int has_thread = timer->is_deleted = timer->has_thread;
    timer->deadline = 0;
    sync_call(RP_SYNC_SIGNAL, &timer->changed, 0, RP_INTERNAL);
    unlock_internal(&lock);
    if (!has_thread)
        free(timer);
    return 0;
}

static struct timespec finer(struct timeval time)
{
    return (struct timespec){time.tv_sec, time.tv_usec * 1000};
}

static struct timeval coarser(struct timespec time)
{
    return (struct timeval){time.tv_sec, time.tv_nsec / 1000};
}

int setitimer(int which, const struct itimerval *value, struct itimerval *old)
{
    struct itimerspec fine = {0}, before;
    if (which < ITIMER_REAL || which > ITIMER_PROF)
        return with_errno(-EINVAL);
    if (value)
        fine = (struct itimerspec){finer(value->it_interval), finer(value->it_value)};
    if (set_timer(&interval_timers[which], 0, value ? &fine : NULL, &before))
        return -1;
    if (old)
        *old = (struct itimerval){coarser(before.it_interval), coarser(before.it_value)};
    return 0;
}

int getitimer(int which, struct itimerval *value)
{
    return setitimer(which, NULL, value);
}
