// Brings its own malloc, which libc uses too. Its main thread ends before another reads argv.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static char *arena;
static atomic_size_t used;

void *malloc(size_t size)
{
    size_t *block = (size_t *)(arena + atomic_fetch_add(&used, (size + 31) & -16ul));
    *block = size;
    return block + 2;
}

void free(void *block)
{
    if (block)
        ((volatile size_t *)block)[-2] = 0;
}

static pthread_t main_thread;

static void *outlive(void *argv)
{
    pthread_join(main_thread, NULL);
    char *name = strdup(*(char **)argv);
    assert(name > arena && name < arena + used && !strcmp(name, *(char **)argv));
    free(name);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    arena = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    main_thread = pthread_self();
    pthread_create(&thread, NULL, outlive, argv);
    pthread_exit(NULL);
}
