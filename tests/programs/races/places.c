// Races on each kind of memory. The tests find the lines by their comments.
#include <stdlib.h>
#include <string.h>

#include "pairs.h"

static struct {
    int first, second;
} record;
static int *block, *doomed, *on_stack;

static int *make(void)
{
    return malloc(4 * sizeof(int)); // allocation
}

static void bump(void)
{
    static int calls;
    calls++; // static
}

static void first(void)
{
    record.second = 1; // field
    block[2] = 1;      // heap
    on_stack[1] = 1;   // local
    bump();
    free(doomed); // free
}

static void second(void)
{
    for (int i = 0; i < 100; i++)
        bump();
    memset(&record, 0, sizeof record); // fill
    record.second++;                   // field again
    block[2] = on_stack[1] + *doomed;  // reads
}

int main(void)
{
    int before = 0, slots[3], after = 0;
    block = make();
    doomed = malloc(100); // doomed
    on_stack = slots;
    in_turn(first, second);
    return before + after;
}
