// Atomic operations on objects of more than 256 bytes. The build makes a smaller one's from a hook
// and plain accesses, unless it places no hooks at all.
#include <stdbool.h>
#include <string.h>

#include "runtime.h"

// The compiler reserves the real names.
void load(size_t, void *, void *, int) __asm__("__atomic_load");
void store(size_t, void *, void *, int) __asm__("__atomic_store");
void exchange(size_t, void *, void *, void *, int) __asm__("__atomic_exchange");
bool compare_exchange(size_t, void *, void *, void *, int,
                      int) __asm__("__atomic_compare_exchange");
bool is_lock_free(size_t, void *) __asm__("__atomic_is_lock_free");

static char lock;

static void take_lock(void)
{
    sync_call(RP_SYNC_LOCK, &lock, 0, RP_INTERNAL | RP_ORDERING | RP_FORCE);
}

void load(size_t size, void *object, void *result, UNUSED int order)
{
    take_lock();
    memcpy(result, object, size);
    unlock_internal(&lock);
}

void store(size_t size, void *object, void *value, int order)
{
    load(size, value, object, order);
}

void exchange(size_t size, void *object, void *value, void *result, UNUSED int order)
{
    char previous[size]; // `value` and `result` may be one object
    take_lock();
    memcpy(previous, object, size);
    memcpy(object, value, size);
    unlock_internal(&lock);
    memcpy(result, previous, size);
}

bool compare_exchange(size_t size, void *object, void *expected, void *desired,
                      UNUSED int on_success, UNUSED int on_failure)
{
    take_lock();
    bool is_equal = memcmp(object, expected, size) == 0;
    memcpy(is_equal ? object : expected, is_equal ? desired : object, size);
    unlock_internal(&lock);
    return is_equal;
}

bool is_lock_free(size_t size, void *object)
{
    return size <= 16 && (size & (size - 1)) == 0 && ((uintptr_t)object & (size - 1)) == 0;
}
