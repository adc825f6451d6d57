// A thread that looks at memory which only others write, and goes on until it has seen it change.
// So a run that ends has raced, however the host shared out its CPUs.
#include <stdbool.h>
#include <stdio.h>

enum {
    CHANGES = 20
};

struct witness {
    unsigned long looks, changes, last;
    unsigned long digest; // of every value, in the order seen
};

static void see(struct witness *witness, unsigned long value)
{
    witness->changes += witness->looks++ && value != witness->last;
    witness->last = value;
    witness->digest = witness->digest * 31 + value;
}

static bool has_seen_enough(const struct witness *witness, unsigned long looks)
{
    return witness->changes >= CHANGES && witness->looks >= looks;
}

static void testify(const struct witness *witness)
{
    printf("%lu changes in %lu looks: %lx\n", witness->changes, witness->looks, witness->digest);
}
