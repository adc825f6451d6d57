// Given to -include, this puts a million harmless steps before main: in one thread, or with
// -DIN_THREADS in two that share a counter under a lock.
#include <pthread.h>

static pthread_mutex_t harmless_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile long harmless_count;

static void *count_harmlessly(void *unused)
{
    for (int round = 0; round < 125000; round++) {
        pthread_mutex_lock(&harmless_lock);
        harmless_count = harmless_count + 1;
        pthread_mutex_unlock(&harmless_lock);
    }
    return unused;
}

__attribute__((constructor)) static void run_harmless_phase(void)
{
#ifdef IN_THREADS
    pthread_t other;
    pthread_create(&other, 0, count_harmlessly, 0);
    count_harmlessly(0);
    pthread_join(other, 0);
#else
    count_harmlessly(0);
    count_harmlessly(0);
#endif
}
