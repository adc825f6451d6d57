// What the parts of libc share: kernel calls, internal locks and the way to give up.
#pragma once

#include <errno.h>
#include <stddef.h>
#include <time.h>

#include "../kernel/uapi.h"

#define NS_PER_S 1000000000l
#define ALIAS(name, target) extern __typeof__(name) name __attribute__((alias(#target)))
// A function that is linked only if something else needs its file. Otherwise it is null.
#define OPTIONAL __attribute__((__weak__))
#define UNUSED __attribute__((unused))

#define THREAD_BLOCK ((__seg_fs struct rp_thread_block *)0)

struct reply {
    long result, extra;
};

static inline struct reply kernel_reply(long number, long a, long b, long c, long d)
{
    register long r10 __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number), "+d"(c)
                     : "D"(a), "S"(b), "r"(r10)
                     : "rcx", "r11", "memory", "st", "st(1)", "st(2)", "st(3)", "st(4)", "st(5)",
                       "st(6)", "st(7)");
    return (struct reply){number, c};
}

static inline long linux_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    number += RP_LINUX_CALLS;
    __asm__ volatile("syscall"
                     : "+a"(number), "+d"(c)
                     : "D"(a), "S"(b), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

OPTIONAL _Noreturn void __end_cancelled(void); // there whenever the kernel can ask for it
OPTIONAL void __test_cancel(void);             // likewise

// For a cancellation point that the kernel does not know to be one.
static inline void end_if_cancelled(void)
{
    if (__test_cancel)
        __test_cancel();
}

static inline long unless_cancelled(long result)
{
    if (result == -ECANCELED && __end_cancelled)
        __end_cancelled();
    return result;
}

static inline long kernel_call(enum rp_syscall number, long a, long b, long c)
{
    return kernel_reply(number, a, b, c, 0).result;
}

static inline long sync_until(enum rp_sync operation, const volatile void *object, long value,
                              int flags, long deadline)
{
    int may_restart =
        !(flags & RP_INTERNAL) && (operation == RP_SYNC_LOCK || operation == RP_SYNC_READ_LOCK ||
                                   operation == RP_SYNC_SEM_WAIT);
    long result;
    do
        result = kernel_reply(operation, (long)object, value, flags, deadline).result;
    while (may_restart && result == -RP_RESTART);
    // A hook refills the budget, so a loop that only tries comes back to the very same state.
    if (flags & RP_TRY && result == -EBUSY)
        (void)*(const volatile int *)&errno;
    return result;
}

static inline long sync_call(enum rp_sync operation, const volatile void *object, long value,
                             int flags)
{
    return sync_until(operation, object, value, flags, 0);
}

// The kernel keeps the lock under this address, and never reads what is there.
static inline void lock_internal(const volatile void *address)
{
    sync_call(RP_SYNC_LOCK, address, 0, RP_INTERNAL | RP_FORCE);
}

static inline void unlock_internal(const volatile void *address)
{
    sync_call(RP_SYNC_UNLOCK, address, 0, RP_INTERNAL);
}

// Tells the kernel that a block of one of these sizes was allocated or freed. It resets the locks
// in a new block, may check those in a freed one, and tells the race detector of both.
static inline void unlock_heap(const volatile void *address, void *block, size_t allocated,
                               size_t freed)
{
    kernel_reply(RP_SYNC_UNLOCK, (long)address, (long)block, RP_INTERNAL | freed << RP_FREED_SHIFT,
                 allocated);
}

// Turns minus an error number into -1 and errno.
static inline long with_errno(long result)
{
    if (result >= 0)
        return result;
    errno = -result;
    return -1;
}

// Saturates at both ends. Negative if the fraction is out of range.
static inline long nanoseconds_of(const struct timespec *time)
{
    long seconds = time->tv_sec, fraction = time->tv_nsec;
    if (fraction < 0 || fraction >= NS_PER_S)
        return -EINVAL;
    if (seconds < 0)
        return 0;
    return seconds < INT64_MAX / NS_PER_S ? seconds * NS_PER_S + fraction : INT64_MAX;
}

// Like sync_call, but gives up at `deadline` unless that is null.
static inline long sync_timed(enum rp_sync operation, const volatile void *object, long value,
                              int flags, clockid_t clock, const struct timespec *deadline)
{
    if (!deadline)
        return sync_call(operation, object, value, flags);
    long until = nanoseconds_of(deadline);
    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC)
        return -EINVAL;
    if (until < 0) { // a mutex that is free is taken without a look at the deadline
        long result =
            operation == RP_SYNC_LOCK ? sync_call(operation, object, value, flags | RP_TRY) : until;
        return result == -EBUSY ? until : result;
    }
    flags |= RP_TIMED | (clock == CLOCK_MONOTONIC ? RP_MONOTONIC : 0);
    return sync_until(operation, object, value, flags, until);
}

// What a thread must do if it exits early, innermost first.
extern _Thread_local struct __ptcb *__cleanup_handlers;

// In a function that nothing has called: an exception or a backtrace ends there.
#define IS_OUTERMOST_FRAME() __asm__(".cfi_undefined rip")

void __initialise_thread_locals(void);
OPTIONAL void __destroy_thread_locals(void);
_Noreturn void __abort_saying(const char *message);
