// A duplicate ticket, behind sleeps: the race starts only once a polling thread has seen the other.
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

static atomic_bool service_up;
static atomic_int next_ticket;
static sem_t connected;
static int tickets[2];

static int draw_ticket(void)
{
#ifdef FIXED
    return atomic_fetch_add(&next_ticket, 1);
#else
    int ticket = atomic_load(&next_ticket);
    atomic_store(&next_ticket, ticket + 1);
    return ticket;
#endif
}

static void *service(void *unused)
{
    usleep(20000);
    atomic_store(&service_up, true);
    sem_wait(&connected);
    tickets[0] = draw_ticket();
    return unused;
}

static void *client(void *unused)
{
    while (!atomic_load(&service_up))
        usleep(3000);
    sem_post(&connected);
    tickets[1] = draw_ticket();
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    sem_init(&connected, 0, 0);
    pthread_create(&threads[0], NULL, service, NULL);
    pthread_create(&threads[1], NULL, client, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    assert(tickets[0] != tickets[1]);
    return 0;
}
