// Check, then act: two buyers both see the last seat free. Each access is atomic; the pair is not.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_int seats = 2;

static void *buy(void *unused)
{
    int seen = atomic_load(&seats);
#ifdef FIXED
    while (seen > 0 && !atomic_compare_exchange_weak(&seats, &seen, seen - 1))
        continue;
#else
    if (seen > 0)
        atomic_fetch_sub(&seats, 1);
#endif
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    pthread_create(&threads[0], NULL, buy, NULL);
    pthread_create(&threads[1], NULL, buy, NULL);
    pthread_create(&threads[2], NULL, buy, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    assert(atomic_load(&seats) == 0);
    return 0;
}
