// What musl's stdio rests on: the standard streams, their locks, and moving their bytes.
#include <string.h>
#include <unistd.h>

#include "runtime.h"
#include "stdio_impl.h"

#undef stdin
#undef stdout
#undef stderr

static unsigned char in_buffer[UNGET + BUFSIZ], out_buffer[UNGET + BUFSIZ], error_buffer[UNGET];

#define STANDARD_STREAM(descriptor, buffer, mode, line_end) \
    {.fd = descriptor,                                      \
     .buf = buffer + UNGET,                                 \
     .buf_size = sizeof buffer - UNGET,                     \
     .flags = F_PERM | mode,                                \
     .lbf = line_end,                                       \
     .read = __stdio_read,                                  \
     .write = __stdio_write,                                \
     .seek = __stdio_seek,                                  \
     .close = __stdio_close}

// Output goes out line by line, so what a program printed before it crashed is kept.
FILE __stdin_FILE = STANDARD_STREAM(0, in_buffer, F_NOWR, EOF);
FILE __stdout_FILE = STANDARD_STREAM(1, out_buffer, F_NORD, '\n');
FILE __stderr_FILE = STANDARD_STREAM(2, error_buffer, F_NORD, EOF);
FILE *const stdin = &__stdin_FILE, *const stdout = &__stdout_FILE, *const stderr = &__stderr_FILE;
FILE *volatile __stdout_used = &__stdout_FILE, *volatile __stderr_used = &__stderr_FILE;

// Returns whether the caller must unlock, which it must not if it held the lock already.
int __lockfile(FILE *stream)
{
    return sync_call(RP_SYNC_LOCK, stream, 0, RP_INTERNAL) == 0;
}

void __unlockfile(FILE *stream)
{
    unlock_internal(stream);
}
ALIAS(funlockfile, __unlockfile);

void flockfile(FILE *stream)
{
    sync_call(RP_SYNC_LOCK, stream, 0, RP_INTERNAL | RP_ORDERING | RP_RECURSIVE);
}

int ftrylockfile(FILE *stream)
{
    int flags = RP_INTERNAL | RP_ORDERING | RP_RECURSIVE | RP_TRY;
    return sync_call(RP_SYNC_LOCK, stream, 0, flags) ? -1 : 0;
}

void __lock(volatile int *lock)
{
    lock_internal(lock);
}

void __unlock(volatile int *lock)
{
    unlock_internal(lock);
}

static int write_all(int descriptor, const unsigned char *bytes, size_t size)
{
    ssize_t written = size ? write(descriptor, bytes, size) : 0;
    while (written > 0 && (size -= written))
        written = write(descriptor, bytes += written, size);
    return size == 0;
}

// Writes the buffer and then `bytes`: in one call if they fit, so that a line is one event.
size_t __stdio_write(FILE *stream, const unsigned char *bytes, size_t size)
{
    size_t buffered = stream->wpos - stream->wbase, rest = size;
    if (buffered && size <= (size_t)(stream->wend - stream->wpos)) {
        memcpy(stream->wpos, bytes, size);
        buffered += size;
        rest = 0;
    }
    if (!write_all(stream->fd, stream->wbase, buffered) || !write_all(stream->fd, bytes, rest)) {
        stream->wpos = stream->wbase = stream->wend = NULL;
        stream->flags |= F_ERR;
        return 0;
    }
    stream->wpos = stream->wbase = stream->buf;
    stream->wend = stream->buf + stream->buf_size;
    return size;
}

size_t __stdio_read(FILE *stream, unsigned char *bytes, size_t size)
{
    int is_direct = size >= stream->buf_size;
    ssize_t count =
        is_direct ? read(stream->fd, bytes, size) : read(stream->fd, stream->buf, stream->buf_size);
    if (count <= 0) {
        stream->flags |= count ? F_ERR : F_EOF;
        return 0;
    }
    if (is_direct)
        return count;
    if (size > (size_t)count)
        size = count;
    memcpy(bytes, stream->buf, size);
    stream->rpos = stream->buf + size;
    stream->rend = stream->buf + count;
    return size;
}

off_t __stdio_seek(FILE *stream, off_t offset, int whence)
{
    return lseek(stream->fd, offset, whence);
}

int __stdio_close(FILE *stream)
{
    return close(stream->fd);
}

static void flush(FILE *stream)
{
    FLOCK(stream);
    if (stream->wpos != stream->wbase)
        stream->write(stream, NULL, 0);
    FUNLOCK(stream);
}

// Files are read-only and fdopen's output is unbuffered, so no other stream can hold any.
void __flush_at_exit(void)
{
    flush(stdout);
    flush(stderr);
}

// musl refers to this only to have the flushing linked.
void __stdio_exit_needed(void) {}
