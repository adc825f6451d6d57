// Dining philosophers who cannot deadlock, because each picks up the lower-numbered fork first.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

enum {
    SEATS = 5,
    MEALS = 60
};

static pthread_mutex_t forks[SEATS];
static int uses[SEATS]; // each guarded by its fork

static void *dine(void *seat)
{
    int left = (intptr_t)seat, right = (left + 1) % SEATS;
    int first = left < right ? left : right;
    int second = left < right ? right : left;
    for (int meal = 0; meal < MEALS; meal++) {
        pthread_mutex_lock(&forks[first]);
        pthread_mutex_lock(&forks[second]);
        uses[left]++;
        uses[right]++;
        pthread_mutex_unlock(&forks[second]);
        pthread_mutex_unlock(&forks[first]);
    }
    return NULL;
}

int main(void)
{
    pthread_t philosophers[SEATS];
    for (int i = 0; i < SEATS; i++)
        pthread_mutex_init(&forks[i], NULL);
    for (intptr_t i = 0; i < SEATS; i++)
        pthread_create(&philosophers[i], NULL, dine, (void *)i);
    for (int i = 0; i < SEATS; i++)
        pthread_join(philosophers[i], NULL);

    printf("uses of each fork:");
    for (int i = 0; i < SEATS; i++)
        printf(" %d", uses[i]);
    printf("\n");
    return 0;
}
