// Where musl's system calls go. Most reach the kernel as they are. The rest become calls that the
// kernel has under its own numbers, or are answered in libc. The number is nearly always a
// constant, so a file keeps only its own case, and links only what that needs.
#pragma once

#include "../runtime.h"

#define __SYSCALL_LL_E(x) (x)
#define __SYSCALL_LL_O(x) (x)
#define IPC_64 0

long __linux_transfer(long call, int descriptor, long buffer, size_t size, long flags);
long __linux_transfer_at(long call, int descriptor, long buffer, size_t size, long offset);
long __linux_transfer_pieces(long call, int descriptor, long pieces, int count, long offset);
long __linux_transfer_message(long call, int descriptor, long message, long flags);
long __linux_open(long path, long flags, long mode);
long __linux_getrandom(long buffer, size_t size);
long __linux_poll(long number, long a, long b, long c, long d, long e, long f);
long __linux_map(long number, long a, long b, long c, long d, long e, long f);
long __linux_query(long number, long a, long b, long c, long d);

static inline __attribute__((always_inline)) long
route_call(long number, long a, long b, long c, long d, long e, long f, long cancellable)
{
    long result;
    switch (number) {
    case SYS_read:
    case SYS_write:
        return __linux_transfer(number == SYS_read ? RP_SYS_READ : RP_SYS_WRITE, a, b, c,
                                cancellable);
    case SYS_recvfrom:
    case SYS_sendto:
        if (number == SYS_recvfrom && f)
            *(int *)f = 0; // a pair has no addresses
        return __linux_transfer(number == SYS_sendto ? RP_SYS_WRITE : RP_SYS_READ, a, b, c,
                                (unsigned short)d | cancellable);
    case SYS_recvmsg:
    case SYS_sendmsg:
        return __linux_transfer_message(number, a, b, (unsigned short)c | cancellable);
    case SYS_pread64:
    case SYS_pwrite64:
        return __linux_transfer_at(number, a, b, c, d);
    case SYS_readv:
    case SYS_writev:
        return __linux_transfer_pieces(number, a, b, c, cancellable);
    case SYS_preadv:
    case SYS_pwritev:
        return __linux_transfer_pieces(number, a, b, c, d);
    case SYS_pwritev2: // musl's pwrite tries it first
        return -ENOSYS;
    case SYS_open:
        if (cancellable)
            end_if_cancelled();
        return __linux_open(a, b, c);
    case SYS_close:
        return kernel_call(RP_SYS_CLOSE, a, 0, 0);
    case SYS_lseek:
        return kernel_call(RP_SYS_SEEK, a, b, c);
    case SYS_getrandom:
        return __linux_getrandom(a, b);
    case SYS_exit_group:
        return kernel_call(RP_SYS_EXIT, a & 0xff, 0, 0);
    case SYS_sched_yield:
        return kernel_call(RP_SYS_YIELD, 0, 0, 0);
    case SYS_getpid:
        return kernel_call(RP_SYS_GETPID, 0, 0, 0);
    case SYS_gettid:
        return THREAD_BLOCK->id + 1;
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
        return __linux_poll(number, a, b, c, d, e, f);
    case SYS_mmap:
    case SYS_mremap:
        return __linux_map(number, a, b, c, d, e, f);
    case SYS_rt_sigtimedwait:
        if (c && (c = nanoseconds_of((const struct timespec *)c) ?: INT64_MIN) == -EINVAL)
            return c;
        return unless_cancelled(linux_call(number, a, b, c == INT64_MIN ? 0 : c ?: -1, 0, 0, 0));
    case SYS_getuid:
    case SYS_geteuid:
    case SYS_getgid:
    case SYS_getegid:
    case SYS_getgroups:
    case SYS_getppid:
    case SYS_mlock:
    case SYS_munlock:
    case SYS_mlockall:
    case SYS_munlockall:
    case SYS_sync:
    case SYS_setpriority:
    case SYS_sched_setaffinity:
        return 0;
    case SYS_getpriority:
        return 20; // which stands for a niceness of 0
    case SYS_clock_gettime:
    case SYS_clock_getres:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_getcpu:
    case SYS_getrusage:
    case SYS_times:
    case SYS_prctl:
    case SYS_prlimit64:
    case SYS_getrlimit:
    case SYS_uname:
    case SYS_sigaltstack:
    case SYS_sched_getaffinity:
    case SYS_sched_get_priority_min:
    case SYS_sched_get_priority_max:
        return __linux_query(number, a, b, c, d);
    default:
        do
            result = linux_call(number, a, b, c, d, e, f);
        while (result == -RP_RESTART);
        return cancellable ? unless_cancelled(result) : result;
    }
}

// musl has macros of these names that call the functions.
#define SYSCALL_FUNCTION static inline __attribute__((always_inline)) long

SYSCALL_FUNCTION __syscall0(long n)
{
    return route_call(n, 0, 0, 0, 0, 0, 0, 0);
}
SYSCALL_FUNCTION __syscall1(long n, long a)
{
    return route_call(n, a, 0, 0, 0, 0, 0, 0);
}
SYSCALL_FUNCTION __syscall2(long n, long a, long b)
{
    return route_call(n, a, b, 0, 0, 0, 0, 0);
}
SYSCALL_FUNCTION __syscall3(long n, long a, long b, long c)
{
    return route_call(n, a, b, c, 0, 0, 0, 0);
}
SYSCALL_FUNCTION __syscall4(long n, long a, long b, long c, long d)
{
    return route_call(n, a, b, c, d, 0, 0, 0);
}
SYSCALL_FUNCTION __syscall5(long n, long a, long b, long c, long d, long e)
{
    return route_call(n, a, b, c, d, e, 0, 0);
}
SYSCALL_FUNCTION __syscall6(long n, long a, long b, long c, long d, long e, long f)
{
    return route_call(n, a, b, c, d, e, f, 0);
}
SYSCALL_FUNCTION __syscall_cp(long n, long a, long b, long c, long d, long e, long f)
{
    return route_call(n, a, b, c, d, e, f, RP_CANCELLABLE);
}
