// Uses the scenario's environment and files. A run that is not the first would find them changed.
#include <assert.h>
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void *append(void *text)
{
    int file = open("data/a", O_WRONLY | O_APPEND);
    assert(write(file, text, 1) == 1);
    return NULL;
}

int main(void)
{
    struct dirent **entries;
    printf("%s:", getenv("GREETING"));
    for (int i = 2, count = scandir("data", &entries, NULL, alphasort); i < count; i++)
        printf(" %s", entries[i]->d_name);
    assert(open("new", O_CREAT | O_EXCL | O_WRONLY, 0600) == 3 && unlink("data/deep/b") == 0);
    assert(signal(SIGUSR1, SIG_IGN) == SIG_DFL && chdir("data/empty") == 0 && chdir("../..") == 0);

    char *fresh = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *text = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, open("data/a", O_RDWR), 0);
    assert(fresh[0]++ == 0);
    text[0]++;
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, append, "!");
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf(" %s\n", text);
}
