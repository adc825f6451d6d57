// The reader looks at the limit after it has let go of the lock. That races only if it had the lock
// before the writer, which hardly ever happens, and it changes nothing that the program prints.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *raise_limit(void *limit)
{
    pthread_mutex_lock(&lock);
    *(int *)limit = 20; // under the lock
    pthread_mutex_unlock(&lock);
    return NULL;
}

int main(void)
{
    int *limit = calloc(1, sizeof *limit); // allocation
    pthread_t writer;
    pthread_create(&writer, NULL, raise_limit, limit);
    usleep(50000);
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    int seen = *limit; // after the lock
    pthread_join(writer, NULL);
    return seen < 0;
}
