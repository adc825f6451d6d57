// A ring buffer whose consumer frees a slot before reading it, so the producer can overwrite it.
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>

enum {
    CAPACITY = 2,
    ITEMS = 4
};

static sem_t empty, filled;
static int slots[CAPACITY];

static void *produce(void *unused)
{
    for (int item = 0; item < ITEMS; item++) {
        sem_wait(&empty);
        slots[item % CAPACITY] = item;
        sem_post(&filled);
    }
    return unused;
}

static void *consume(void *unused)
{
    for (int expected = 0; expected < ITEMS; expected++) {
        sem_wait(&filled);
#ifdef FIXED
        int item = slots[expected % CAPACITY];
        sem_post(&empty);
#else
        sem_post(&empty);
        int item = slots[expected % CAPACITY]; // deliberate race
#endif
        assert(item == expected);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    sem_init(&empty, 0, CAPACITY);
    sem_init(&filled, 0, 0);
    pthread_create(&threads[0], NULL, produce, NULL);
    pthread_create(&threads[1], NULL, consume, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
