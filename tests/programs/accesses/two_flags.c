// Each thread raises its flag and looks at the other's, in one statement. In the right order, at
// most one of them finds the other's down.
#include <assert.h>
#include <pthread.h>

#define RAISE "movl $1, %1;"
#define LOOK "movl %2, %0;"

static int flags[2], seen[2];

static void *enter(void *argument)
{
    long self = (long)argument;
    __asm__ volatile(ORDER : "=&r"(seen[self]), "=m"(flags[self]) : "m"(flags[!self]));
    return NULL;
}

int main(void)
{
    pthread_t other;
    pthread_create(&other, NULL, enter, (void *)1);
    enter(0);
    pthread_join(other, NULL);
    assert(seen[0] || seen[1]); // both
}
