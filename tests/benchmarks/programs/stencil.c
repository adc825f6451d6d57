// An array stencil: heat spreads over a plate, a band of rows per thread and a barrier per sweep.
// Usage: stencil THREADS SWEEPS
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 64,
    SIDE = 256
};

static double plates[2][SIDE + 2][SIDE + 2];
static pthread_barrier_t sweep_done;
static long sweeps;
static int thread_count;

static void *work(void *argument)
{
    int id = (intptr_t)argument;
    int first = 1 + SIDE * id / thread_count, end = 1 + SIDE * (id + 1) / thread_count;
    for (long sweep = 0; sweep < sweeps; sweep++) {
        double (*old)[SIDE + 2] = plates[sweep % 2];
        double (*new)[SIDE + 2] = plates[1 - sweep % 2];
        for (int y = first; y < end; y++)
            for (int x = 1; x <= SIDE; x++)
                new[y][x] = (old[y - 1][x] + old[y + 1][x] + old[y][x - 1] + old[y][x + 1]) * 0.25;
        pthread_barrier_wait(&sweep_done);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    assert(argc == 3);
    thread_count = atoi(argv[1]);
    sweeps = atol(argv[2]);
    assert(thread_count >= 1 && thread_count <= MAX_THREADS);
    pthread_barrier_init(&sweep_done, NULL, thread_count);
    for (int y = 0; y < SIDE + 2; y++)
        for (int x = 0; x < SIDE + 2; x++)
            plates[0][y][x] = plates[1][y][x] = 20 + x * y % 61;

    pthread_t threads[MAX_THREADS];
    for (intptr_t i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    double heat = 0;
    for (int y = 1; y <= SIDE; y++)
        for (int x = 1; x <= SIDE; x++)
            heat += plates[sweeps % 2][y][x];
    printf("%.6f\n", heat);
    return 0;
}
