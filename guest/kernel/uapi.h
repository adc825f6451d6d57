// What a program and the kernel agree on: addresses, the thread block, and kernel calls.
//
// A call is `syscall` with its number in rax and its arguments in rdi, rsi, rdx, r10, r8 and r9.
// The result comes back in rax, a failure as minus a Linux errno. Only rax, rdx, rcx and r11
// change. The numbers are in three ranges: enum rp_syscall, enum rp_sync, and RP_LINUX_CALLS plus
// Linux's.
#pragma once

#include <stdint.h>

// Everything that a program may touch lies below RP_USER_END, and appears, zeroed, on first use.
#define RP_PROGRAM_BASE 0x400000ul
#define RP_HEAP_BASE 0x100000000ul
#define RP_STACKS_BASE 0x400000000ul
#define RP_STACK_SIZE (8ul << 20)
#define RP_MAPS_BASE 0x900000000ul // for mmap
#define RP_MAPS_END 0xff0000000ul
#define RP_USER_END (1ul << 36)

// A function that nothing defines is linked at an address in this range, where calling it faults.
#define RP_MISSING_BASE 0x80000ul
#define RP_MISSING_END 0x100000ul

#define RP_MAX_THREADS 1024 // alive, or ended and not yet joined
#define RP_MAX_PATH 255
#define RP_MAX_TRANSFER 4096 // read, write and entropy move at most this much in one call
#define RP_MAX_DESCRIPTORS 1024
#define RP_PROCESS_ID 1 // and a thread's, to Linux's calls, is its own id plus 1

#define RP_LINUX_CALLS 0x1000 // guest/calls/table.c lists those that the kernel has
#define RP_RESTART 512 // an error: a signal's handler has run, and the call is to be made again
#define RP_CANCEL_SIGNAL 33       // stays pending on a thread that has been cancelled
#define RP_CANCELLABLE 0x10000000 // among the flags of a read or a write

// What libc needs to call a signal's handler, and to go on afterwards.
struct rp_delivery {
    uint64_t pc, handler, old_mask, value;
    int32_t number, code;
};

// The fs register points here. Thread-local variables lie just below, and the stack below them.
// guest/runtime/hooks.inc repeats the offsets.
struct rp_thread_block {
    struct rp_thread_block *self;
    uint64_t checksum; // of every value that the thread has loaded
    int64_t budget;    // loop iterations and calls left until the next poll
    uint32_t site;     // the program's own latest call or return
    uint32_t hook;     // RP_HOOK_*, while a hook and not a call enters the kernel
    uint64_t address;  // what that hook is about to access. The kernel may put `stand_in` here
    uint64_t scratch[2];
    uint64_t id;                     // 0 for the main thread, then counting up; never reused
    uint64_t kept_flags, bit_number; // of a hook inside assembly
    struct rp_delivery delivery;
    uint64_t takes_signals; // libc sets it once the thread-local variables are ready
    uint64_t stand_in[2];   // takes an access in place of memory, under a weak memory model
    uint64_t expected[2];   // by a compare-and-swap. A weak one loads it again after its hook
    uint64_t manner;        // RP_MANNER_*, of the access that `hook` describes
    uint64_t checks_heap;   // whether the kernel is the allocator
    uint64_t arguments;     // libc sets it in the main thread: where argv starts, on the stack
};

// The bits of `hook`.
#define RP_HOOK_POLL 0x01
#define RP_HOOK_READ 0x02
#define RP_HOOK_WRITE 0x04
#define RP_HOOK_ATOMIC 0x08
#define RP_HOOK_ACQUIRE 0x10
#define RP_HOOK_RELEASE 0x20
#define RP_HOOK_FENCE 0x40
#define RP_HOOK_COMPARE 0x80 // a compare-and-swap, which writes only if it succeeds
#define RP_HOOK_SIZE_SHIFT 8

// The bits of `manner`.
#define RP_MANNER_SEQ_CST 0x01
#define RP_MANNER_WEAK 0x02          // a compare-and-swap that may fail for no reason
#define RP_MANNER_FAILS_ACQUIRE 0x04 // its order if it fails
#define RP_MANNER_FAILS_SEQ_CST 0x08
#define RP_MANNER_ASSEMBLY 0x10 // so it cannot be redirected
#define RP_MANNER_UNSEEN 0x20   // what follows may touch memory with no hook

// The main thread starts at the ELF entry as `_start(argc, strings, size)`, where `strings` holds
// argc NUL-terminated arguments end to end, and then the environment. Every thread starts with its
// thread block filled in and room for the PT_TLS segment below it. That room may hold an earlier
// thread's data.
//
// Events, policies and perturbations know these calls by name, so libc makes them in place of
// Linux's for the same thing.
enum rp_syscall {
    RP_SYS_EXIT = 1, // (status) ends the run
    RP_SYS_ABORT,    // (1 for a failed assertion, 0 for abort) ends the run
    RP_SYS_WRITE,    // (fd, buffer, size, flags as for send) -> bytes written
    RP_SYS_READ,     // (fd, buffer, size, flags as for recv) -> bytes read
    RP_SYS_OPEN,     // (path, length, Linux flags, mode) -> fd
    RP_SYS_CLOSE,    // (fd)
    RP_SYS_SEEK,     // (fd, offset, whence) -> new offset
    RP_SYS_CLOCK,    // (0 for real time, 1 for monotonic) -> nanoseconds
    RP_SYS_ENTROPY,  // (buffer, size) -> bytes filled
    RP_SYS_SPAWN,    // (entry, a, b) -> id of a thread that calls entry(a, b) after RP_SYNC_START
    RP_SYS_SLEEP,    // (nanoseconds); if it is cut short, rdx has the time that is left
    RP_SYS_YIELD,    // ()
    RP_SYS_GETPID,   // () -> 1
    RP_SYS_CPUS,     // () -> how many CPUs there are
    RP_SYS_GROW,     // (bytes) -> the old end of the heap, or -ENOMEM
    RP_SYS_START,    // no call: the first event of a run, with a digest of its context
    RP_SYS_OUTCOME,  // no call: the last event of a run
    RP_SYS_TEXT,     // no call: continues the entry before it with a resource's name, or a detail
    RP_SYS_SIGNAL = 0x80, // no call: a signal reaches its thread
    RP_SYS_CANCELLING,    // (is disabled, is asynchronous) -> whether the thread has to end
    // In place of libc's allocator, where the thread block has `checks_heap`. They are no events.
    RP_SYS_ALLOCATE,   // (size, alignment) -> a block or 0, and in rdx whether it is all zero
    RP_SYS_RESIZE,     // (block, size) -> its old size, and in rdx whether it now has the new one
    RP_SYS_FREE,       // (block)
    RP_SYS_BLOCK_SIZE, // (block) -> its size
};

// An RP_SYS_TEXT entry with no text is a detail. Its `result` says which.
enum rp_detail {
    RP_DETAIL_ARGUMENTS = 1, // arguments: the last three; clock: how many the call has
    // One of the call's requests to the policy, whose resource the text after it names. Arguments:
    // what it asks for, whether of a file, and its size; clock: its decision, and above it its
    // grant.
    RP_DETAIL_REQUEST,
    // Of an outcome, one struct act (findings.h). Arguments: its pc, address and size; clock: its
    // deed, and above it its thread.
    RP_DETAIL_ACT,
};

// Synchronisation takes (object, value, flags, deadline). The kernel keeps each object's state
// under its address and never reads the object, so one that was never initialised is an unlocked
// lock, an idle condition or an empty semaphore. A deadline is absolute, in nanoseconds.
enum rp_sync {
    RP_SYNC_INIT = 0x40, // value: a semaphore's count or a barrier's size, else 0
    RP_SYNC_DESTROY,     // -EBUSY while held
    RP_SYNC_LOCK,        // mutex, spinlock or write lock; -EDEADLK if the caller holds it
    RP_SYNC_READ_LOCK,   // -EDEADLK if the caller holds it for writing
    RP_SYNC_UNLOCK,      // either kind; -EPERM if the caller does not hold it
    RP_SYNC_WAIT,        // value: the mutex, held again on return; -EPERM if it is not held
    RP_SYNC_SIGNAL,
    RP_SYNC_BROADCAST,
    RP_SYNC_SEM_WAIT,
    RP_SYNC_SEM_POST,    // -EOVERFLOW past INT_MAX
    RP_SYNC_SEM_VALUE,   // -> the count
    RP_SYNC_BARRIER,     // -> 1 for the last to arrive, else 0
    RP_SYNC_START,       // object: a thread id from RP_SYS_SPAWN
    RP_SYNC_JOIN,        // object: a thread id -> its value in rdx; -ESRCH, -EINVAL or -EDEADLK
    RP_SYNC_DETACH,      // object: a thread id; -ESRCH or -EINVAL
    RP_SYNC_THREAD_EXIT, // value: for the joiner. Returns only to the last thread, which must exit
    RP_SYNC_WOKEN,       // no call: a wait on a condition or barrier is over
    RP_SYNC_STUCK,       // no call: one waiting thread of a deadlock
};

static inline _Bool rp_is_sync(uint64_t number)
{
    return number - RP_SYNC_INIT < 0x40;
}

#define RP_FREED_SHIFT 8 // above the flags of the unlock that ends a free: the block's size
#define RP_OF_RWLOCK 1   // the value of an RP_SYNC_UNLOCK, for which -EPERM is a misuse

enum rp_sync_flags {
    RP_TRY = 1,       // -EBUSY instead of waiting
    RP_TIMED = 2,     // -ETIMEDOUT at the deadline
    RP_MONOTONIC = 4, // the deadline is on the monotonic clock
    RP_RECURSIVE = 8, // LOCK by the holder: count one more level
    RP_FORCE = 16,    // LOCK by the holder: wait, as a normal mutex does. UNLOCK, WAIT: any holder
    RP_INTERNAL = 32, // libc's own lock: ordered like any other, but no event
    RP_ORDERING = 64, // with RP_INTERNAL: the program may rely on it to prevent a race
    RP_UNWATCHED = 128, // with RP_INTERNAL: what is touched under it is libc's own affair
};
