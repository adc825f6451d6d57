// Waits for ever in the way that its argument names. With none, it waits in turn for each of several
// things that only time brings.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sem.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#define LONG_S 20 // several times what the launcher takes to call a deadlock

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;
static const struct itimerspec later = {.it_value = {LONG_S, 0}};
static char byte;

static void *lock_backwards(void *unused)
{
    pthread_mutex_lock(&second);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&first); // backwards
    return unused;
}

static void locks(void)
{
    pthread_t thread;
    pthread_barrier_init(&both_hold_one, NULL, 2);
    pthread_create(&thread, NULL, lock_backwards, NULL);
    pthread_mutex_lock(&first);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&second); // forwards
}

static void connect_over_tcp(int ends[2])
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    bind(listener, (void *)&address, size);
    listen(listener, 1);
    getsockname(listener, (void *)&address, &size);
    ends[0] = socket(AF_INET, SOCK_STREAM, 0);
    connect(ends[0], (void *)&address, size);
    ends[1] = accept(listener, NULL, NULL);
}

static void processes(void)
{
    int ends[2];
    connect_over_tcp(ends);
    read(ends[!fork()], &byte, 1); // processes
}

static void orphaned_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, (void *)pause, NULL);
    pthread_exit(NULL);
}

static void ignore(int number)
{
    (void)number;
}

static void by_sleep(void)
{
    sleep(LONG_S);
}

static void by_alarm(void)
{
    alarm(LONG_S);
    pause();
}

static void by_posix_timer(void)
{
    timer_t timer;
    timer_create(CLOCK_REALTIME, NULL, &timer);
    timer_settime(timer, 0, &later, NULL);
    pause();
}

static void by_timerfd(void)
{
    struct pollfd timer = {timerfd_create(CLOCK_BOOTTIME, 0), POLLIN, 0};
    timerfd_settime(timer.fd, 0, &later, NULL);
    poll(&timer, 1, -1);
}

static void by_futex_timeout(void)
{
    sem_t never;
    sem_init(&never, 0, 0);
    sem_timedwait(&never, &(struct timespec){time(NULL) + LONG_S, 0});
}

static void by_semaphore_timeout(void)
{
    semtimedop(semget(IPC_PRIVATE, 1, 0600), &(struct sembuf){0, -1, 0}, 1, &later.it_value);
}

static void by_socket_timeout(void)
{
    int ends[2];
    connect_over_tcp(ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){LONG_S, 0}, 16);
    read(ends[0], &byte, 1);
    close(ends[0]);
    // A reset, so that no closed connection is left with a timer, which would hide the next waits.
    setsockopt(ends[1], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
    close(ends[1]);
}

// A filter drops the data for a while, and TCP's timer sends it again, after longer and longer.
static void by_retransmission(void)
{
    int ends[2];
    connect_over_tcp(ends);
    struct sock_filter drop = BPF_STMT(BPF_RET, 0);
    setsockopt(ends[0], SOL_SOCKET, SO_ATTACH_FILTER, &(struct sock_fprog){1, &drop}, 16);
    write(ends[1], &byte, 1);
    sleep(LONG_S * 3 / 4);
    setsockopt(ends[0], SOL_SOCKET, SO_DETACH_FILTER, &ends[0], sizeof(int));
    read(ends[0], &byte, 1);
}

static void by_terminal_timeout(void)
{
    int master = posix_openpt(O_RDWR);
    unlockpt(master);
    int terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
    struct termios settings = {.c_cflag = CREAD, .c_cc[VTIME] = 10 * LONG_S};
    tcsetattr(terminal, TCSANOW, &settings);
    read(terminal, &byte, 1);
    close(terminal);
    close(master);
}

static void by_grandchild(void)
{
    int ends[2];
    pipe(ends);
    if (!fork()) {
        if (!fork())
            sleep(LONG_S);
        _exit(0);
    }
    close(ends[1]);
    read(ends[0], &byte, 1);
}

static const struct {
    const char *name;
    void (*wait)(void);
} endless[] = {{"locks", locks}, {"processes", processes}, {"orphan", orphaned_thread}},
  timed[] = {{"sleep", by_sleep},
             {"alarm", by_alarm},
             {"POSIX timer", by_posix_timer},
             {"timerfd", by_timerfd},
             {"futex", by_futex_timeout},
             {"semaphore", by_semaphore_timeout},
             {"socket", by_socket_timeout},
             {"retransmission", by_retransmission},
             {"terminal", by_terminal_timeout},
             {"grandchild", by_grandchild}};

int main(int argc, char **argv)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    for (size_t i = 0; i < sizeof endless / sizeof *endless; i++)
        if (!strcmp(argv[argc - 1], endless[i].name))
            endless[i].wait();
    for (size_t i = 0; i < sizeof timed / sizeof *timed; i++) {
        time_t start = time(NULL);
        timed[i].wait();
        dprintf(1, "%s %s\n", time(NULL) - start >= LONG_S - 1 ? "waited" : "hurried", timed[i].name);
    }
}
