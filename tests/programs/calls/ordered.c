// A pipe, a signal and fresh mappings order what is not called racy.
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static int ends[2], through_pipe, through_signal, racy_after_write, racy_buffer;

static void use_a_mapping(void)
{
    int *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 1;
    munmap(page, 4096);
}

static void *send_all(void *unused)
{
    through_pipe = 1;
    write(ends[1], "abcd", 4);
    through_signal = 1;
    kill(getpid(), SIGUSR1);
    racy_after_write = racy_buffer;
    use_a_mapping();
    return NULL;
}

int main(void)
{
    sigset_t set;
    pthread_t thread;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    pipe(ends);
    pthread_create(&thread, NULL, send_all, NULL);
    read(ends[0], &racy_buffer, 4);
    through_pipe++;
    sigwaitinfo(&set, NULL);
    through_signal++;
    racy_after_write++;
    usleep(5000);
    use_a_mapping();
    pthread_join(thread, NULL);
}
