// qsort as a merge sort, because programs come to rely on glibc keeping equal elements in order.
#include <stdlib.h>
#include <string.h>

#include "runtime.h"

typedef int (*comparison)(const void *, const void *, void *);

static void merge_sort(char *base, size_t count, char *spare, size_t size, comparison compare,
                       void *argument)
{
    if (count < 2)
        return;
    char *left = base, *middle = base + count / 2 * size, *right = middle, *out = spare;
    merge_sort(left, count / 2, spare, size, compare, argument);
    merge_sort(right, count - count / 2, spare, size, compare, argument);
    for (char *end = base + count * size; left < middle && right < end; out += size) {
        int takes_left = compare(left, right, argument) <= 0;
        memcpy(out, takes_left ? left : right, size);
        left += takes_left ? size : 0;
        right += takes_left ? 0 : size;
    }
    // What is left of the right half is in place already.
    memcpy(out, left, middle - left);
    memcpy(base, spare, right - base);
}

void qsort_r(void *base, size_t count, size_t size, comparison compare, void *argument)
{
    char small[1024];
    char *spare = count * size <= sizeof small ? small : malloc(count * size);
    if (!spare)
        __abort_saying("qsort: out of memory");
    merge_sort(base, count, spare, size, compare, argument);
    if (spare != small)
        free(spare);
}

// On x86-64, a function may be passed an argument that it does not declare.
void qsort(void *base, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    qsort_r(base, count, size, (comparison)(void *)compare, NULL);
}
