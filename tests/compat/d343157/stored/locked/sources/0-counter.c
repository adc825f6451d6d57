// Three threads count under a lock, and with an argument also without one.
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int locked;
static int unlocked;

static void *count(void *is_racy)
{
    for (int round = 0; round < 5; round++) {
        pthread_mutex_lock(&lock);
        locked++;
        pthread_mutex_unlock(&lock);
        if (is_racy)
            unlocked++; // deliberate race
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, count, argv[1]);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    char noise[4];
    int first = getentropy(noise, sizeof noise), second = getentropy(noise, sizeof noise);
    printf("%d %d, entropy %d %d\n", locked, unlocked, first, second);
    return 0;
}
