// Correct uses of calls, in which no schedule fails and nothing races. An argument picks one.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static int ends[2], *data;
static sem_t done;
static sigset_t wanted;

static pthread_t start(void *(*function)(void *))
{
    pthread_t thread;
    assert(!pthread_create(&thread, NULL, function, NULL));
    return thread;
}

static void beside(void *(*other)(void *), void *(*own)(void *))
{
    pthread_t thread = start(other);
    own(NULL);
    pthread_join(thread, NULL);
}

static void *use_a_stream(void *unused)
{
    FILE *stream = fopen("/dev/null", "w");
    fputs("text", stream);
    usleep(1000);
    fflush(NULL);
    fclose(stream);
    return NULL;
}

static void streams(void)
{
    beside(use_a_stream, use_a_stream);
}

static void *hang_up(void *unused)
{
    ++*data;
    close(ends[1]);
    return NULL;
}

static void *await_hang_up(void *unused)
{
    assert(read(ends[0], (char[1]){0}, 1) == 0 && ++*data == 2);
    return NULL;
}

static void closing(void)
{
    pipe(ends);
    beside(hang_up, await_hang_up);
}

static void *add_under_flock(void *unused)
{
    int file = open("/tmp/flocked", O_CREAT | O_RDWR, 0600);
    flock(file, LOCK_EX);
    ++*data;
    close(file);
    return NULL;
}

static void flocks(void)
{
    close(creat("/tmp/flocked", 0600));
    beside(add_under_flock, add_under_flock);
}

static void *add_under_folder(void *unused)
{
    while (mkdir("/tmp/lock", 0700))
        usleep(100);
    ++*data;
    rmdir("/tmp/lock");
    return NULL;
}

static void *publish(void *unused)
{
    close(creat("/tmp/draft", 0600));
    ++*data;
    rename("/tmp/draft", "/tmp/final");
    return NULL;
}

static void *await_name(void *unused)
{
    while (access("/tmp/final", F_OK))
        usleep(100);
    assert(++*data == 4);
    return unlink("/tmp/final"), NULL;
}

static void names(void)
{
    beside(add_under_folder, add_under_folder);
    beside(publish, await_name);
}

static void use_a_mapping(size_t size)
{
    char *at = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                    -1, 0);
    assert(++at[100] == 1);
    munmap(at, size);
}

static void *use_mappings(void *unused)
{
    use_a_mapping(1);
    use_a_mapping(5ul << 30);
    return NULL;
}

static void mappings(void)
{
    beside(use_mappings, use_mappings);
}

static void add_one(void *unused)
{
    ++*data;
}

static void *wait_for_ever(void *unused)
{
    pthread_cleanup_push(add_one, NULL);
    for (;;)
        pause();
    pthread_cleanup_pop(0);
}

static void sleep_and_add(void *unused)
{
    usleep(1);
    ++*data;
}

static void *exit_though_cancelled(void *unused)
{
    pthread_cleanup_push(sleep_and_add, NULL);
    pthread_exit(NULL);
    pthread_cleanup_pop(0);
}

static int point;

static void *never_wait(void *unused)
{
    for (;;) {
        if (point == 0)
            sem_post(&done), sem_wait(&done);
        else if (point == 1)
            open("/missing", O_RDONLY);
        else if (point == 2)
            pread(0, NULL, 0, 0);
        else
            fcntl(0, F_SETLKW, &(struct flock){F_RDLCK});
    }
}

static void cancelling(void)
{
    pthread_t thread = start(wait_for_ever);
    ++*data;
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    pthread_cancel(thread = start(exit_though_cancelled));
    pthread_join(thread, NULL);
    assert(*data == 3);
    for (point = 0; point < 4; point++) {
        pthread_cancel(thread = start(never_wait));
        pthread_join(thread, NULL);
    }
}

static void on_tick(union sigval timer)
{
    if (*data && timer_getoverrun(*(timer_t *)timer.sival_ptr) >= 0)
        sem_post(&done);
}

static void timers(void)
{
    static timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value.sival_ptr = &timer};
    event.sigev_notify_function = on_tick;
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {1000}}, NULL);
    usleep(1000);
    ++*data;
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000}}, NULL);
    sem_wait(&done);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {1000}}, NULL);
    usleep(1000);
    timer_delete(timer);
    usleep(1000);
}

static void on_signal(int number)
{
    sem_post(&done);
}

static void await_handler(void)
{
    while (sem_wait(&done))
        assert(errno == EINTR);
}

static void *signal_and_wait(void *unused)
{
    kill(getpid(), SIGUSR1);
    await_handler();
    return NULL;
}

static void *block_signal(void *unused)
{
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    return NULL;
}

static void *end_at_once(void *unused)
{
    return NULL;
}

static pthread_barrier_t barrier;

static void *signal_and_arrive(void *unused)
{
    signal_and_wait(NULL);
    pthread_barrier_wait(&barrier);
    return NULL;
}

// A signal for the process is handled, whatever becomes of the thread that was first asked.
static void signals(void)
{
    signal(SIGUSR1, on_signal);
    sigaddset(&wanted, SIGUSR1);
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t thread = start(signal_and_arrive);
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);

    beside(signal_and_wait, block_signal);

    pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
    thread = start(end_at_once);
    block_signal(NULL);
    kill(getpid(), SIGUSR1);
    pthread_join(thread, NULL);
    pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
    await_handler();

    block_signal(NULL);
    raise(SIGUSR1);
    signal(SIGUSR1, SIG_IGN); // which discards it
    signal(SIGUSR1, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
}

static void run(void (*part)(void))
{
    data = calloc(1, sizeof *data);
    sem_init(&done, 0, 0);
    part();
}
#define PART(name) (argc == 1 || !strcmp(argv[1], #name) ? run(name) : (void)0)

int main(int argc, char **argv)
{
    PART(streams);
    PART(closing);
    PART(flocks);
    PART(names);
    PART(mappings);
    PART(cancelling);
    PART(timers);
    PART(signals);
}
