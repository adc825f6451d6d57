// File descriptors.
#include <fcntl.h>
#include <unistd.h>

#include "runtime.h"

// The kernel moves a limited amount in one call. Programs expect a file or a terminal to take all.
static ssize_t transfer(enum rp_syscall call, int descriptor, const char *buffer, size_t size)
{
    size_t done = 0;
    long moved;
    do {
        moved = kernel_call(call, descriptor, (long)(buffer + done), size - done);
        if (moved < 0)
            return done ? (ssize_t)done : with_errno(moved);
        done += moved;
    } while (moved == RP_MAX_TRANSFER && done < size);
    return done;
}

ssize_t read(int descriptor, void *buffer, size_t size)
{
    return transfer(RP_SYS_READ, descriptor, buffer, size);
}

ssize_t write(int descriptor, const void *buffer, size_t size)
{
    return transfer(RP_SYS_WRITE, descriptor, buffer, size);
}

int open(const char *path, int flags, ...)
{
    size_t length = 0;
    while (path[length])
        length++;
    return with_errno(kernel_call(RP_SYS_OPEN, (long)path, length, flags));
}

int close(int descriptor)
{
    return with_errno(kernel_call(RP_SYS_CLOSE, descriptor, 0, 0));
}

off_t lseek(int descriptor, off_t offset, int whence)
{
    return with_errno(kernel_call(RP_SYS_SEEK, descriptor, offset, whence));
}

int isatty(UNUSED int descriptor)
{
    errno = ENOTTY;
    return 0;
}
