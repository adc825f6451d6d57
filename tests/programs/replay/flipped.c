// Each variable meets another fate after a quiet flip at the first yield.
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

int overwritten, dropped, printed, copied, copy;
atomic_int polled;

int main(void)
{
    sched_yield();
    int local = dropped + polled;
    copy = copied;
    printf("%d\n", printed);
    overwritten = dropped = printed = copied = polled = 0;
    sched_yield();
    return local * 0;
}
