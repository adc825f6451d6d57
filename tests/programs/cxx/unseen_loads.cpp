// Loads whose values go nowhere, so that only the checksum can show that one has changed.
#include <sched.h>

volatile int before_throw, in_destructor, in_handler;

struct Reader {
    ~Reader()
    {
        [[maybe_unused]] int seen = in_destructor;
    }
};

[[gnu::noinline]] static void fail()
{
    Reader reader;
    [[maybe_unused]] int seen = before_throw;
    throw 1;
}

int main()
{
    operator delete(operator new(1)); // or the heap would grow in the throw, and that is an event
    sched_yield();
    try {
        fail();
    } catch (int) {
        [[maybe_unused]] int seen = in_handler;
    }
    sched_yield(); // after
}
