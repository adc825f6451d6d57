// Three threads race through one group of calls, which the argument names, while main watches.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include "../replay/witness.h"

#define PAGE 4096
#define BOTH (PROT_READ | PROT_WRITE)

static volatile unsigned long shared, *mapped;
static int file, ends[2], word;
static pthread_t watcher;

static unsigned long files(long turn)
{
    struct stat status = {0};
    unsigned long value = 0;
    int own = open(turn & 1 ? "a" : "b", O_RDWR | O_CREAT | (turn & 2 ? O_APPEND : 0), 0600);
    write(own, (void *)&shared, sizeof shared);
    turn % 5 ? turn % 7 ? pread(own, &value, 8, 3) : rename("a", "b") : unlink("b");
    stat("a", &status);
    close(own);
    return value + status.st_size + own;
}

// One who reads has written before, so no read waits for ever.
static unsigned long pipes(long turn)
{
    write(ends[1], (void *)&shared, sizeof shared);
    int ready = poll(&(struct pollfd){ends[0], POLLIN}, 1, turn & 1);
    read(ends[0], (void *)&shared, sizeof shared);
    return ready;
}

// A stale entry in a TLB would show a page that has gone, or is another's by now.
static unsigned long mappings(long turn)
{
    unsigned long *own = mmap(NULL, PAGE, BOTH, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (*own)
        __builtin_trap();
    *own = ++mapped[turn % 2 * 512];
    if (turn % 5 == 0)
        mmap((void *)mapped, PAGE, BOTH, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (turn % 7 == 0)
        madvise((void *)mapped, 2 * PAGE, MADV_DONTNEED);
    own = mremap(own, PAGE, 3 * PAGE, MREMAP_MAYMOVE);
    unsigned long value = *own + (long)own;
    munmap(own, 3 * PAGE);
    return value;
}

static unsigned long shared_file(long turn)
{
    unsigned long value = 0;
    for (int i = 0; i < 20; i++)
        mapped[0] += turn;
    turn % 3 ? pread(file, &value, 8, 0) : pwrite(file, &turn, 8, 0);
    return value;
}

static unsigned long futexes(long turn)
{
    int seen = __atomic_add_fetch(&word, 1, __ATOMIC_RELAXED);
    if (turn & 1)
        return syscall(SYS_futex, &word, FUTEX_WAKE, 1);
    return syscall(SYS_futex, &word, FUTEX_WAIT, seen, &(struct timespec){0, 300000});
}

static void on_signal(int number)
{
    shared = shared * 3 + number;
}

static unsigned long signals(long turn)
{
    turn % 4 ? pthread_kill(watcher, SIGUSR1) : kill(getpid(), SIGUSR2);
    return usleep(turn % 3 * 100);
}

static void *work(void *step)
{
    for (long turn = 0;; turn++)
        shared += ((unsigned long (*)(long))step)(turn) + 1;
}

int main(int argc, char **argv)
{
    const char *names[] = {"files", "pipes", "mappings", "shared", "futexes", "signals"};
    unsigned long (*steps[])(long) = {files, pipes, mappings, shared_file, futexes, signals};
    int group = 0;
    while (strcmp(names[group], argv[1]))
        group++;
    watcher = pthread_self();
    pipe(ends);
    ftruncate(file = open("c", O_RDWR | O_CREAT, 0600), 2 * PAGE);
    int flags = steps[group] == shared_file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
    mapped = mmap(NULL, 2 * PAGE, BOTH, flags, file, 0);
    signal(SIGUSR1, on_signal);
    signal(SIGUSR2, on_signal);
    signal(SIGALRM, on_signal);
    if (steps[group] == signals)
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 3000}, {0, 3000}}, NULL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    for (int i = 0; i < 3; i++)
        pthread_create(&(pthread_t){0}, NULL, work, steps[group]);
    pthread_sigmask(SIG_BLOCK, &set, NULL); // so that the others take that one
    struct witness witness = {0};
    while (witness.changes < 5 * CHANGES)
        see(&witness, shared + mapped[0]);
    testify(&witness);
}
