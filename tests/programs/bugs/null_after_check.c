// Check, then use: a pointer is cleared between its test and its use, which faults.
#include <pthread.h>

static struct log {
    int lines;
} the_log;
static struct log *open_log = &the_log;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *append(void *unused)
{
    pthread_mutex_lock(&lock);
    if (open_log)
        open_log->lines++;
    pthread_mutex_unlock(&lock);
    return unused;
}

static void *close_log(void *unused)
{
#ifdef FIXED
    pthread_mutex_lock(&lock);
    open_log = NULL;
    pthread_mutex_unlock(&lock);
#else
    open_log = NULL; // deliberate race
#endif
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, append, NULL);
    pthread_create(&threads[1], NULL, close_log, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
