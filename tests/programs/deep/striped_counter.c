// A counter that spreads out under contention: from one word to a cell, and then to two cells.
// The bug: the move to two cells copies the old one, and loses what is added to it afterwards.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>

#define ADDS 3
#define COLLISIONS 3 // on the one cell, in one addition, before there are two

static atomic_int base, only_cell, two_cells[2];
static atomic_int cells, is_growing;

static int try_to_add(atomic_int *word)
{
    int old = *word;
    return atomic_compare_exchange_strong(word, &old, old + 1);
}

static void grow(void)
{
    if (atomic_exchange(&is_growing, 1))
        return;
#ifndef FIXED
    two_cells[0] = only_cell;
#endif
    cells = 2;
}

static void add(long thread)
{
    for (int collisions = 0;;) {
        int count = cells, none = 0;
        if (try_to_add(count == 0 ? &base : count == 1 ? &only_cell : &two_cells[thread % 2]))
            return;
        if (count == 0)
            atomic_compare_exchange_strong(&cells, &none, 1);
        else if (count == 1 && ++collisions == COLLISIONS)
            grow();
    }
}

static int sum(void)
{
#ifdef FIXED
    return base + only_cell + two_cells[0] + two_cells[1];
#else
    return base + (cells == 2 ? two_cells[0] + two_cells[1] : only_cell);
#endif
}

static void *work(void *thread)
{
    for (int i = 0; i < ADDS; i++)
        add((long)thread);
    return NULL;
}

int main(void)
{
    pthread_t threads[3];
    for (long i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    assert(sum() == 3 * ADDS);
}
