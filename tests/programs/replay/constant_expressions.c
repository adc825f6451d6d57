// Checks copies whose addresses and sizes are constant expressions, and an aligned thread-local.
#include <assert.h>
#include <string.h>

struct inner {
    long values[5];
};
static struct {
    int a, b, c, d;
    struct inner in;
} array[2] = {[1] = {1, 2, 3, 4, {{7}}}};
static _Thread_local _Alignas(128) int aligned;

static long first(struct inner in)
{
    return in.values[0];
}

int main(void)
{
    memset(&array[1].b, 0, (char *)&array[1].d - (char *)&array[1].b);
    assert(first(array[1].in) == 7 && array[1].c == 0 && array[1].d == 4);
    volatile unsigned long address = (unsigned long)&aligned;
    assert(address % 128 == 0);
}
