// Races on `before`, and then faults in an atomic operation.
#include <pthread.h>
#include <unistd.h>

int before, *volatile nowhere;

void *work(void *unused)
{
    before = 1;
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, 0, work, 0);
    usleep(1000);
    before = 2; // deliberate race
    return __sync_val_compare_and_swap(nowhere, 0, 1);
}
