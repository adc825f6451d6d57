// The first use of a static local variable in C++.
//
// Each guard is a lock of its own, and one that the program sees. libc++abi's has one lock for all,
// which would order threads that have nothing to do with each other, and hide their races.
#include "runtime.h"

void __cxa_guard_abort(char *guard)
{
    sync_call(RP_SYNC_UNLOCK, guard, 0, 0);
}

// Returns whether the caller is to initialise the variable.
int __cxa_guard_acquire(char *guard)
{
    sync_call(RP_SYNC_LOCK, guard, 0, RP_FORCE);
    if (!__atomic_load_n(guard, __ATOMIC_ACQUIRE))
        return 1;
    __cxa_guard_abort(guard);
    return 0;
}

void __cxa_guard_release(char *guard)
{
    // Pairs with the compiler's own load, which spares later uses the lock.
    __atomic_store_n(guard, 1, __ATOMIC_RELEASE);
    __cxa_guard_abort(guard);
}
