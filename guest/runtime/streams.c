// What musl's stdio rests on: the locks of streams, and moving their bytes.
#include <string.h>

#include "runtime.h"
#include "stdio_impl.h"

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

static int write_all(int descriptor, const unsigned char *bytes, size_t size)
{
    ssize_t written = size ? syscall(SYS_write, descriptor, bytes, size) : 0;
    while (written > 0 && (size -= written))
        written = syscall(SYS_write, descriptor, bytes += written, size);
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

// stdout stays line-buffered, so what a program printed before it crashed is kept.
ALIAS(__stdout_write, __stdio_write);

size_t __stdio_read(FILE *stream, unsigned char *bytes, size_t size)
{
    int is_direct = size >= stream->buf_size;
    ssize_t count = syscall(SYS_read, stream->fd, is_direct ? bytes : stream->buf,
                            is_direct ? size : stream->buf_size);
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
    return syscall(SYS_lseek, stream->fd, offset, whence);
}

int __stdio_close(FILE *stream)
{
    return syscall(SYS_close, stream->fd);
}

// A stream that is only read may be locked by a thread that waits for input.
static void flush(FILE *stream)
{
    if (!stream || stream->flags & F_NOWR)
        return;
    FLOCK(stream);
    if (stream->wpos != stream->wbase)
        stream->write(stream, NULL, 0);
    FUNLOCK(stream);
}

OPTIONAL FILE **__ofl_lock(void);
OPTIONAL void __ofl_unlock(void);
extern OPTIONAL FILE *volatile __stdout_used, *volatile __stderr_used;

// musl's keeps the locks, and under a lock of libc's a search would not see the exit.
void __stdio_exit(void)
{
    if (__ofl_lock) {
        for (FILE *stream = *__ofl_lock(); stream; stream = stream->next)
            flush(stream);
        __ofl_unlock();
    }
    flush(&__stdout_used ? __stdout_used : NULL);
    flush(&__stderr_used ? __stderr_used : NULL);
}
ALIAS(__stdio_exit_needed, __stdio_exit);
