// Linux's calls that move bytes, made of the kernel's, which move a limited amount at a time.
#include <sys/socket.h>
#include <sys/uio.h>

#include "pthread_impl.h"
#include "runtime.h"

// A read takes what there is, so only its first call may wait.
long __linux_transfer(long call, int descriptor, long buffer, size_t size, long flags)
{
    int waits_for_all = call == RP_SYS_READ && flags & MSG_WAITALL;
    for (size_t done = 0;;) {
        long moved = kernel_reply(call, descriptor, buffer + done, size - done, flags).result;
        if (moved == -RP_RESTART && !done)
            continue;
        if (unless_cancelled(moved) < 0)
            return done ? (long)done : moved;
        done += moved;
        if (done >= size || !moved || flags & MSG_PEEK ||
            (moved != RP_MAX_TRANSFER && !waits_for_all))
            return done;
        if (call == RP_SYS_READ && !waits_for_all)
            flags |= MSG_DONTWAIT;
    }
}

long __linux_transfer_at(long call, int descriptor, long buffer, size_t size, long offset)
{
    size_t done = 0;
    long moved;
    do {
        moved = linux_call(call, descriptor, buffer + done, size - done, offset + done, 0, 0);
        if (unless_cancelled(moved) < 0)
            return done ? (long)done : moved;
        done += moved;
    } while (moved == RP_MAX_TRANSFER && done < size);
    return done;
}

// `last` is an offset for the calls that take one, and else flags.
static long transfer_piece(long call, int descriptor, struct iovec piece, long last, size_t done)
{
    long start = (long)piece.iov_base;
    if (call == SYS_writev)
        return __linux_transfer(RP_SYS_WRITE, descriptor, start, piece.iov_len, last);
    if (call == SYS_readv)
        return __linux_transfer(RP_SYS_READ, descriptor, start, piece.iov_len,
                                done && !(last & MSG_WAITALL) ? last | MSG_DONTWAIT : last);
    return __linux_transfer_at(call == SYS_preadv ? SYS_pread64 : SYS_pwrite64, descriptor, start,
                               piece.iov_len, last + done);
}

long __linux_transfer_pieces(long call, int descriptor, long address, int count, long last)
{
    const struct iovec *pieces = (const struct iovec *)address;
    size_t total = 0, done = 0;
    if (count < 0 || count > IOV_MAX)
        return -EINVAL;
    for (int i = 0; i < count; i++)
        total += pieces[i].iov_len > RP_MAX_TRANSFER ? RP_MAX_TRANSFER + 1 : pieces[i].iov_len;
    if (call == SYS_writev && total <= RP_MAX_TRANSFER) { // which a pipe has to take whole
        char joined[total + 1];
        for (int i = 0; i < count; done += pieces[i++].iov_len)
            __builtin_memcpy(joined + done, pieces[i].iov_base, pieces[i].iov_len);
        return transfer_piece(call, descriptor, (struct iovec){joined, total}, last, 0);
    }
    for (int i = 0; i < count; i++) {
        long moved = transfer_piece(call, descriptor, pieces[i], last, done);
        if (moved < 0)
            return done ? (long)done : moved;
        done += moved;
        if ((size_t)moved < pieces[i].iov_len)
            break;
    }
    return done;
}

long __linux_transfer_message(long call, int descriptor, long address, long flags)
{
    struct msghdr *message = (struct msghdr *)address;
    if (call == SYS_recvmsg)
        message->msg_namelen = message->msg_controllen = message->msg_flags = 0;
    else if (message->msg_controllen) // the kernel lacks this call, and says so
        return linux_call(call, descriptor, address, flags, 0, 0, 0);
    return __linux_transfer_pieces(call == SYS_recvmsg ? SYS_readv : SYS_writev, descriptor,
                                   (long)message->msg_iov, message->msg_iovlen, flags);
}

long __linux_open(long path, long flags, long mode)
{
    size_t length = 0;
    while (path && ((const char *)path)[length])
        length++;
    return path ? kernel_reply(RP_SYS_OPEN, path, length, flags, mode).result : -EFAULT;
}

long __linux_getrandom(long buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        long filled = kernel_call(RP_SYS_ENTROPY, buffer + done, size - done, 0);
        if (filled < 0)
            return done ? (long)done : filled;
        done += filled;
    }
    return size;
}

static size_t whole_pages(size_t size)
{
    return (size + PAGESIZE - 1) & -PAGESIZE;
}

// New memory holds no lock and no earlier access, which the kernel learns as it does from malloc.
long __linux_map(long number, long a, long b, long c, long d, long e, long f)
{
    static char lock;
    long start = linux_call(number, a, b, c, d, e, f);
    size_t kept = whole_pages(number == SYS_mremap && start == a ? b : 0);
    size_t size = whole_pages(number == SYS_mmap ? b : c);
    if (start >= 0 && size > kept) {
        lock_internal(&lock);
        unlock_heap(&lock, (char *)start + kept, size - kept, 0);
    }
    return start;
}
