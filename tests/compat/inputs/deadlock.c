// Dining philosophers who always deadlock: all hold their left fork before any tries the right.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

enum {
    SEATS = 5
};

static pthread_mutex_t forks[SEATS];
static pthread_barrier_t all_hold_one;

static void *dine(void *seat)
{
    int left = (intptr_t)seat, right = (left + 1) % SEATS;
    pthread_mutex_lock(&forks[left]);
    pthread_barrier_wait(&all_hold_one); // turns an unlucky schedule into the only one
    pthread_mutex_lock(&forks[right]);
    printf("philosopher %d eats\n", left);
    pthread_mutex_unlock(&forks[right]);
    pthread_mutex_unlock(&forks[left]);
    return NULL;
}

int main(void)
{
    pthread_t philosophers[SEATS];
    pthread_barrier_init(&all_hold_one, NULL, SEATS);
    for (int i = 0; i < SEATS; i++)
        pthread_mutex_init(&forks[i], NULL);
    for (intptr_t i = 0; i < SEATS; i++)
        pthread_create(&philosophers[i], NULL, dine, (void *)i);
    for (int i = 0; i < SEATS; i++)
        pthread_join(philosophers[i], NULL);
    return 0;
}
