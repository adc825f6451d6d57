// Main sleeps, and takes the other thread to have got where it should be by then.
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static int *page;
static volatile sig_atomic_t is_signalled;

static void on_signal(int number)
{
    is_signalled = 1;
}

static void *use_the_page(void *unused)
{
    ++*page;
    return NULL;
}

static void *await_the_signal(void *unused)
{
    while (!is_signalled)
        pause();
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    int unmaps = *argv[1] == 'u';
    signal(SIGUSR1, on_signal);
    page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_create(&thread, NULL, unmaps ? use_the_page : await_the_signal, NULL);
    usleep(100);
    if (unmaps)
        munmap(page, 4096);
    else
        pthread_kill(thread, SIGUSR1);
    pthread_join(thread, NULL);
}
