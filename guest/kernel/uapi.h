// What a program and the kernel agree on: addresses, the thread block, and kernel calls.
//
// A call is `syscall` with its number in rax and its arguments in rdi, rsi, rdx and r10. The
// result comes back in rax, a failure as minus a Linux errno. Only rax, rdx, rcx and r11 change.
#pragma once

#include <stdint.h>

// Everything that a program may touch lies below RP_USER_END, and appears, zeroed, on first use.
#define RP_PROGRAM_BASE 0x400000ul
#define RP_HEAP_BASE 0x100000000ul
#define RP_STACKS_BASE 0x400000000ul
#define RP_STACK_SIZE (8ul << 20)
#define RP_USER_END (1ul << 36)

#define RP_MAX_THREADS 1024 // alive, or ended and not yet joined
#define RP_MAX_PATH 255
#define RP_MAX_TRANSFER 4096 // read, write and entropy move at most this much in one call

// The fs register points here. Thread-local variables lie just below, and the stack below them.
// guest/runtime/hooks.inc repeats the offsets.
struct rp_thread_block {
    struct rp_thread_block *self;
    uint64_t checksum; // of every value that the thread has loaded
    int64_t budget;    // loop iterations and calls left until the next poll
    uint32_t site;     // the program's own latest call or return
    uint32_t hook;     // RP_HOOK_*, while a hook and not a call enters the kernel
    uint64_t address;  // what that hook is about to access
    uint64_t scratch[2];
    uint64_t id;                     // 0 for the main thread, then counting up; never reused
    uint64_t kept_flags, bit_number; // of a hook inside assembly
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

// The main thread starts at the ELF entry as `_start(argc, strings)`, where `strings` holds argc
// NUL-terminated arguments end to end. Every thread starts with its thread block filled in and
// room for the PT_TLS segment below it. That room may hold an earlier thread's data.
enum rp_syscall {
    RP_SYS_EXIT = 1, // (status) ends the run
    RP_SYS_ABORT,    // (1 for a failed assertion, 0 for abort) ends the run
    RP_SYS_WRITE,    // (fd, buffer, size) -> bytes written; fd is 1 or 2
    RP_SYS_READ,     // (fd, buffer, size) -> bytes read
    RP_SYS_OPEN,     // (path, length, Linux flags) -> fd; files are read-only
    RP_SYS_CLOSE,    // (fd)
    RP_SYS_SEEK,     // (fd, offset, whence) -> new offset
    RP_SYS_CLOCK,    // (0 for real time, 1 for monotonic) -> nanoseconds
    RP_SYS_ENTROPY,  // (buffer, size) -> bytes filled
    RP_SYS_SPAWN,    // (entry, a, b) -> id of a thread that calls entry(a, b) after RP_SYNC_START
    RP_SYS_SLEEP,    // (nanoseconds)
    RP_SYS_YIELD,    // ()
    RP_SYS_GETPID,   // () -> 1
    RP_SYS_CPUS,     // () -> how many CPUs there are
    RP_SYS_GROW,     // (bytes) -> the old end of the heap, or -ENOMEM
    RP_SYS_START,    // no call: the first event of a run, with a digest of its context
    RP_SYS_OUTCOME,  // no call: the last event of a run
    RP_SYS_TEXT,     // no call: continues the entry before it with a resource's name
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

enum rp_sync_flags {
    RP_TRY = 1,       // -EBUSY instead of waiting
    RP_TIMED = 2,     // -ETIMEDOUT at the deadline
    RP_MONOTONIC = 4, // the deadline is on the monotonic clock
    RP_RECURSIVE = 8, // LOCK by the holder: count one more level
    RP_FORCE = 16,    // LOCK by the holder: wait, as a normal mutex does. UNLOCK, WAIT: any holder
    RP_INTERNAL = 32, // libc's own lock: ordered like any other, but no event
    RP_ORDERING = 64, // with RP_INTERNAL: the program may rely on it to prevent a race
};
