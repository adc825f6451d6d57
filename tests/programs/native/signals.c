// Signals between threads and from timers, and cancelling threads.
#include "show.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static _Atomic int handled, value, is_ready;
static int ends[2];
static sem_t semaphore;
static sigjmp_buf escape;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static void count(int number, siginfo_t *info, void *context)
{
    volatile double spoiled = number * 1.5;
    value = info->si_code == SI_QUEUE || info->si_code == SI_TIMER ? info->si_value.sival_int : 0;
    handled += spoiled > 0;
}

static void handle(int number, int flags)
{
    sigaction(number, &(struct sigaction){.sa_sigaction = count, .sa_flags = SA_SIGINFO | flags},
              NULL);
}

static void jump(int number)
{
    siglongjmp(escape, number);
}

static void unlock(void *mutex)
{
    value = pthread_mutex_unlock(mutex) + 100;
}

static void *wait_in(void *how)
{
    char byte;
    double sum = 0, steps = 0;
    is_ready = 1;
    switch (*(char *)how) {
    case 'r':
        return (void *)(read(ends[0], &byte, 1) < 0 ? -(long)errno : 1);
    case 's':
        return (void *)(long)(sleep(100) > 50);
    case 'e':
        return (void *)(sem_wait(&semaphore) ? -(long)errno : 1);
    case 'l':
        return (void *)(long)(pthread_mutex_lock(&mutex) | pthread_mutex_unlock(&mutex));
    case 'c':
        pthread_mutex_lock(&mutex);
        pthread_cleanup_push(unlock, &mutex);
        for (;;)
            pthread_cond_wait(&condition, &mutex);
        pthread_cleanup_pop(0);
    case 'a':
        for (pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);;)
            value++;
    case 'd':
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
        value = read(ends[0], &byte, 1);
        pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
        for (;;)
            pthread_testcancel();
    default:
        for (; handled < 3; steps++)
            sum += 0.5;
        return (void *)(long)(sum * 2 == steps);
    }
}

static pthread_t start(char *how)
{
    pthread_t thread;
    handled = is_ready = 0;
    pthread_create(&thread, NULL, wait_in, how);
    while (!is_ready)
        usleep(200);
    usleep(2000);
    return thread;
}

static long end(pthread_t thread)
{
    void *result;
    pthread_join(thread, &result);
    return result == PTHREAD_CANCELED ? 999 : (long)result;
}

static void prod(pthread_t thread)
{
    int before = handled;
    pthread_kill(thread, SIGUSR1);
    while (handled == before)
        usleep(200);
}

// A signal may come before the wait begins, so they keep coming until it has ended.
static void *keep_prodding(void *thread)
{
    for (;; usleep(1000))
        pthread_kill(*(pthread_t *)thread, SIGUSR1);
}

static long interrupted(char *how)
{
    pthread_t self = pthread_self(), prodder;
    pthread_create(&prodder, NULL, keep_prodding, &self);
    long result = (long)wait_in(how);
    pthread_cancel(prodder);
    return end(prodder) == 999 ? result : 0;
}

static void between_threads(void)
{
    handle(SIGUSR1, 0);
    SHOW(interrupted("read"));
    SHOW(interrupted("sleep"));
    SHOW(interrupted("e"));
    handle(SIGUSR1, SA_RESTART);
    pthread_t thread = start("read");
    prod(thread);
    SHOW(write(ends[1], "x", 1) + end(thread));
    pthread_mutex_lock(&mutex);
    prod(thread = start("lock"));
    SHOW(pthread_mutex_unlock(&mutex) + end(thread));
    thread = start("busy");
    prod(thread), prod(thread), prod(thread);
    SHOW(end(thread));
}

static void masks(void)
{
    sigset_t set, none, pending;
    siginfo_t info;
    sigemptyset(&none);
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    handled = 0;
    SHOW(raise(SIGUSR1) + handled);
    SHOW(sigprocmask(SIG_BLOCK, &set, NULL) + kill(getpid(), SIGUSR1) + handled);
    SHOW(sigpending(&pending) + sigismember(&pending, SIGUSR1));
    SHOW(sigsuspend(&none));
    SHOW(raise(SIGUSR1) ?: ppoll(NULL, 0, NULL, &none));
    SHOW(sigqueue(getpid(), SIGUSR1, (union sigval){42}) + handled);
    SHOW(sigwaitinfo(&set, &info) == SIGUSR1 ? info.si_value.sival_int : 0);
    SHOW(sigtimedwait(&set, NULL, &(struct timespec){0, 1000000}));
    signal(SIGUSR2, jump);
    for (volatile int round = 0; round < 2; round++)
        if (!sigsetjmp(escape, 1))
            SHOW(raise(SIGUSR2));
    SHOW(raise(SIGCHLD));
}

static void tell(union sigval told)
{
    value = told.sival_int;
    sem_post(&semaphore);
}

static void timers(void)
{
    timer_t timer;
    handle(SIGALRM, 0);
    SHOW(alarm(100) + (alarm(0) > 90));
    handled = 0;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    while (handled < 3)
        pause();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    signal(SIGALRM, SIG_IGN);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value.sival_int = 7};
    event.sigev_notify_function = tell;
    SHOW(timer_create(CLOCK_MONOTONIC, &event, &timer));
    SHOW(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000000}, NULL));
    while (sem_wait(&semaphore))
        ;
    SHOW(timer_delete(timer) + value);
}

static void cancelling(void)
{
    for (char *how = "rseac"; *how; how++) {
        pthread_t thread = start(how);
        SHOW(pthread_cancel(thread) + end(thread));
    }
    SHOW(value);
    pthread_t thread = start("disabled");
    SHOW(pthread_cancel(thread) + usleep(2000) + write(ends[1], "x", 1));
    SHOW(end(thread) == 999 ? value : 0);
}

int main(void)
{
    pipe(ends);
    sem_init(&semaphore, 0, 0);
    between_threads();
    masks();
    timers();
    cancelling();
}
