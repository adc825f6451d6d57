// Pipes, socket pairs, eventfd, poll and futexes.
#include "show.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static int ends[2], word;
static char large[200000];

static void *send_all(void *unused)
{
    long sent = write(ends[1], large, sizeof large);
    close(ends[1]);
    return (void *)sent;
}

static int events_of(int descriptor, int milliseconds)
{
    struct pollfd one = {descriptor, POLLIN | POLLOUT};
    return poll(&one, 1, milliseconds) * 100 + one.revents;
}

static void pipes(void)
{
    char piece[5000];
    long total = 0, sum = 0, count;
    pthread_t thread;
    void *sent;
    for (size_t i = 0; i < sizeof large; i += 1000)
        large[i] = i / 1000 % 100;
    pipe(ends);
    SHOW(events_of(ends[0], 2) * 1000 + events_of(ends[1], -1));
    SHOW(lseek(ends[0], 0, SEEK_SET));
    pthread_create(&thread, NULL, send_all, NULL);
    for (; (count = read(ends[0], piece, sizeof piece)) > 0; total += count)
        for (long at = (1000 - total % 1000) % 1000; at < count; at += 1000)
            sum = sum * 3 % 1000003 + piece[at];
    pthread_join(thread, &sent);
    printf("%ld %ld %ld\n", (long)sent, total, sum);
    SHOW(events_of(ends[0], -1));

    int waiting;
    pipe2(ends, O_NONBLOCK);
    SHOW(read(ends[0], piece, 1));
    SHOW(write(ends[1], large, 4096) + read(ends[0], piece, sizeof piece));
    SHOW(write(ends[1], "abc", 3) + ioctl(ends[0], FIONREAD, &waiting) ? waiting : 0);
    fd_set set;
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    FD_SET(ends[1], &set);
    SHOW(select(ends[1] + 1, &set, NULL, NULL, NULL) * 10 + FD_ISSET(ends[1], &set));
    signal(SIGPIPE, SIG_IGN);
    close(ends[0]);
    SHOW(write(ends[1], "x", 1));
    SHOW(write(ends[1], "", 0));
    SHOW(fcntl(ends[1], F_SETPIPE_SZ, 65536) + fcntl(ends[1], F_GETPIPE_SZ));
    SHOW(syscall(SYS_pipe, NULL));
}

static void sockets_and_counters(void)
{
    char text[8] = "";
    SHOW(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    SHOW(send(ends[0], "ping", 4, 0) + write(ends[1], "pong", 4));
    SHOW(recv(ends[1], text, 2, MSG_PEEK) + recv(ends[1], text + 2, 5, 0));
    puts(text);
    SHOW(recv(ends[1], text, 1, MSG_DONTWAIT));
    SHOW(shutdown(ends[1], SHUT_WR) + read(ends[0], text, 7) * 10 + read(ends[0], text, 7));
    SHOW(send(ends[1], "x", 1, MSG_NOSIGNAL));

    eventfd_t value;
    int counter = eventfd(2, EFD_NONBLOCK), semaphore = eventfd(2, EFD_SEMAPHORE);
    SHOW(eventfd_write(counter, 5) | eventfd_read(counter, &value) ?: value);
    SHOW(eventfd_read(counter, &value));
    SHOW(eventfd_read(semaphore, &value) ?: value * 1000 + events_of(semaphore, 0));
}

static void *wait_for_word(void *unused)
{
    while (!__atomic_load_n(&word, __ATOMIC_ACQUIRE))
        syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, NULL);
    return (void *)(long)(syscall(SYS_gettid) != getpid());
}

static void futexes(void)
{
    pthread_t thread;
    void *result;
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT, 1, NULL));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT, 0, &(struct timespec){0, 1000000}));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT_BITSET, 0, &(struct timespec){0, 1}, NULL, ~0));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAKE, 1));
    pthread_create(&thread, NULL, wait_for_word, NULL);
    usleep(2000);
    __atomic_store_n(&word, 1, __ATOMIC_RELEASE);
    syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
    SHOW(pthread_join(thread, &result) ?: (long)result);
    SHOW(syscall(SYS_getrandom, large, 10, 0));
    syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0);
}

int main(void)
{
    pipes();
    sockets_and_counters();
    futexes();
}
