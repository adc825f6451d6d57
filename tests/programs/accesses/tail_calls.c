// Each kind of call here would overflow the stack unless it became a jump.
#include <stdlib.h>

#define APART __attribute__((noinline))
#define DEPTH 1000000

struct large {
    long words[4];
};
long rest, done;
long (*volatile indirect)(long);

APART long before_a_shared_return(long n);
APART long directly(long n)
{
    return before_a_shared_return(n - 1);
}
APART long through_a_pointer(long n)
{
    return indirect(n);
}
APART long before_a_shared_return(long n)
{
    if (n <= 0)
        return done;
    done++;
    return n % 2 ? directly(n) : through_a_pointer(n);
}

APART void by_value(struct large large);
APART void changing(struct large large)
{
    large.words[0]++;
    __attribute__((musttail)) return by_value(large);
}
APART void passing_on(struct large large)
{
    changing(large);
}
APART void by_value(struct large large)
{
    if (rest--)
        passing_on(large);
    else
        done += large.words[0] + large.words[3];
}

int main(int argc, char **argv)
{
    indirect = directly;
    rest = argc > 1 ? -1 : DEPTH; // with an argument, it never ends
    by_value((struct large){{[3] = 7}});
    return before_a_shared_return(DEPTH) != 2 * DEPTH + 7;
}
