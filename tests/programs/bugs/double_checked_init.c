// Double-checked initialisation: the unlocked check can find an object that is not yet filled in.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct settings {
    int retries;
};

static _Atomic(struct settings *) instance;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct settings *get_settings(void)
{
    if (!atomic_load(&instance)) {
        pthread_mutex_lock(&lock);
        if (!atomic_load(&instance)) {
            struct settings *fresh = calloc(1, sizeof *fresh);
#ifdef FIXED
            fresh->retries = 3;
            atomic_store(&instance, fresh);
#else
            atomic_store(&instance, fresh);
            fresh->retries = 3; // deliberate race
#endif
        }
        pthread_mutex_unlock(&lock);
    }
    return atomic_load(&instance);
}

static void *use_settings(void *unused)
{
    assert(get_settings()->retries == 3);
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    pthread_create(&threads[0], NULL, use_settings, NULL);
    pthread_create(&threads[1], NULL, use_settings, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
