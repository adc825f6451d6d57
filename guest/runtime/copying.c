// Copies between descriptors, as reads and writes that events and policies already know.
#include <sys/sendfile.h>
#include <unistd.h>

#include "runtime.h"

static ssize_t copy_piece(int from, off_t *read_at, int to, off_t *write_at, size_t size)
{
    char buffer[RP_MAX_TRANSFER];
    size = size < sizeof buffer ? size : sizeof buffer;
    ssize_t got = read_at ? pread(from, buffer, size, *read_at) : read(from, buffer, size);
    if (got <= 0)
        return got;
    ssize_t put = write_at ? pwrite(to, buffer, got, *write_at) : write(to, buffer, got);
    ssize_t moved = put < 0 ? 0 : put;
    if (write_at)
        *write_at += moved;
    if (read_at)
        *read_at += moved;
    else if (moved < got)
        kernel_call(RP_SYS_SEEK, from, moved - got, SEEK_CUR);
    return put;
}

ssize_t copy_file_range(int from, off_t *read_at, int to, off_t *write_at, size_t size,
                        unsigned flags)
{
    if (flags)
        return with_errno(-EINVAL);
    size_t done = 0;
    ssize_t piece = 0;
    while (done < size && (piece = copy_piece(from, read_at, to, write_at, size - done)) > 0)
        done += piece;
    return done ? (ssize_t)done : piece;
}

ssize_t sendfile(int to, int from, off_t *read_at, size_t size)
{
    return copy_file_range(from, read_at, to, NULL, size, 0);
}
