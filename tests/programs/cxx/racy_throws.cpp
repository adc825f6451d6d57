// Three threads stir one value without a lock, in functions that throw, in the destructors that run
// meanwhile, and in the handlers. The main thread watches it change.
#include "../replay/witness.h"
#include <thread>
#include <vector>

static volatile unsigned long value;
static volatile bool done;

struct Thrown {
    unsigned long seen;
};

struct Stirrer {
    unsigned long id;
    ~Stirrer() { value = value * 33 + id; } // deliberate race, like all below
};

[[gnu::noinline]] static void stir(unsigned long id, int depth)
{
    Stirrer stirrer{id};
    unsigned long seen = value;
    if (depth)
        stir(id, depth - 1);
    if (seen % 3)
        throw Thrown{seen};
    value = seen * 31 + id;
}

static void work(unsigned long id)
{
    while (!done)
        try {
            stir(id, 2);
        } catch (const Thrown &thrown) {
            value = value ^ thrown.seen >> 7;
        }
}

int main()
{
    witness witness = {};
    {
        std::vector<std::jthread> threads;
        for (unsigned long id = 1; id <= 3; id++)
            threads.emplace_back(work, id);
        while (!has_seen_enough(&witness, 1000))
            see(&witness, value);
        done = true;
    }
    testify(&witness);
}
