// Order: main joins only one of two workers before it reads both results, and exits with 1.
#include <pthread.h>

static int halves[2];

static void *add_up(void *half)
{
    *(int *)half = 21;
    return NULL;
}

int main(void)
{
    pthread_t first, second;
    pthread_create(&first, NULL, add_up, &halves[0]);
    pthread_create(&second, NULL, add_up, &halves[1]);
    pthread_join(second, NULL);
#ifdef FIXED
    pthread_join(first, NULL);
#else
    pthread_detach(first);
#endif
    return halves[0] + halves[1] == 42 ? 0 : 1; // deliberate race, unless FIXED
}
