// Builds up state of every kind on one thread, checks it once there are threads, and then spoils
// it. So a run that starts at the end of the set-up fails unless all of it has been put back.
// Arguments: the rounds of the set-up's loop, and "racy" to lose an update or "alone" for no
// threads.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static long total, hits, handled;
static char *block, *private, *shared, *guarded, *unmapped, *moved;
static int file, ends[2], is_racy;
static sem_t tickets;
static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, counting = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int own;

static void handle(int number)
{
    handled += number;
}

static char *map(size_t size, char first)
{
    char *start = mmap(NULL, size, READ_WRITE, ANONYMOUS, -1, 0);
    *start = first;
    return start;
}

static void set_up(long rounds)
{
    for (long round = 0; round < rounds; round++)
        total++;
    block = strcpy(calloc(64, PAGE), "heap");
    private = map(64 * PAGE, 'p');
    guarded = map(PAGE, 'g');
    unmapped = map(PAGE, 'u');
    moved = map(PAGE, 'm');
    mprotect(guarded, PAGE, PROT_READ);
    file = open("notes", O_RDWR | O_CREAT, 0600);
    write(file, "file", 4);
    pwrite(file, "far", 3, 40 * PAGE);
    shared = mmap(NULL, 41 * PAGE, READ_WRITE, MAP_SHARED, file, 0);
    shared[0] = 'F';
    pipe(ends);
    write(ends[1], "pipe", 4);
    sem_init(&tickets, 0, 2);
    pthread_mutex_lock(&held);
    signal(SIGUSR1, handle);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGUSR1);
    fesetround(FE_UPWARD);
    own = 7;
    puts("set up");
    fflush(stdout);
}

static void spoil_memory(void)
{
    assert(!strcmp(block, "heap") && !block[50 * PAGE]);
    block[0] = block[50 * PAGE] = '!';
    free(block);
    assert(*private == 'p' && !private[50 * PAGE]);
    *private = private[50 * PAGE] = '!';
    assert(*guarded == 'g' && read(ends[0], guarded, 1) == -1 && errno == EFAULT);
    mprotect(guarded, PAGE, READ_WRITE);
    *guarded = '!';
    assert(*unmapped == 'u');
    munmap(unmapped, PAGE);
    assert(!map(PAGE, '!')[1]++);
    char *larger = mremap(moved, PAGE, 1024 * PAGE, MREMAP_MAYMOVE);
    assert(*larger == 'm');
    *larger = '!';
}

static void spoil_files(void)
{
    char text[8] = "";
    assert(lseek(file, 0, SEEK_CUR) == 4 && !strcmp(shared, "File"));
    assert(shared[40 * PAGE]++ == 'f');
    write(file, "!", 1);
    assert(dup(file) == ends[1] + 1 && !close(file) && !unlink("notes"));
    assert(open("new", O_RDWR | O_CREAT | O_EXCL, 0600) == file);
    assert(read(ends[0], text, sizeof text) == 4 && !strcmp(text, "pipe"));
    write(ends[1], "!", 1);
}

static void spoil_the_rest(void)
{
    int left;
    assert(!sem_getvalue(&tickets, &left) && left == 2 && !sem_wait(&tickets));
    assert(pthread_mutex_trylock(&held) == EBUSY && !pthread_mutex_unlock(&held));
    assert(fegetround() == FE_UPWARD && !fesetround(FE_DOWNWARD));
    assert(own++ == 7 && !handled);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    assert(handled == SIGUSR1);
    signal(SIGUSR1, SIG_IGN);
}

static void *count(void *unused)
{
    if (!is_racy)
        pthread_mutex_lock(&counting);
    hits++; // a deliberate race, if asked for
    if (!is_racy)
        pthread_mutex_unlock(&counting);
    return unused;
}

int main(int argc, char **argv)
{
    long rounds = atol(argv[1]);
    volatile long on_stack = rounds;
    is_racy = argc > 2 && !strcmp(argv[2], "racy");
    set_up(rounds);
    if (argc > 2 && !strcmp(argv[2], "alone"))
        return 0;
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, count, NULL);
    assert(total++ == rounds && on_stack++ == rounds);
    spoil_memory();
    spoil_files();
    spoil_the_rest();
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert(hits == 2);
    puts("done");
}
