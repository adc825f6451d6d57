// Opens streams on files and descriptors.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime.h"
#include "stdio_impl.h"

static int is_mode(const char *mode)
{
    if (*mode == 'r' || *mode == 'w' || *mode == 'a')
        return 1;
    errno = EINVAL;
    return 0;
}

static unsigned restrictions(const char *mode)
{
    return strchr(mode, '+') ? 0 : *mode == 'r' ? F_NOWR : F_NORD;
}

FILE *fdopen(int descriptor, const char *mode)
{
    FILE *stream = is_mode(mode) ? malloc(sizeof *stream + UNGET + BUFSIZ) : NULL;
    if (!stream)
        return NULL;
    *stream = (FILE){
        .fd = descriptor,
        .flags = restrictions(mode),
        .buf = (unsigned char *)(stream + 1) + UNGET,
        .buf_size = restrictions(mode) == F_NOWR ? BUFSIZ : 0,
        .lbf = EOF,
        .read = __stdio_read,
        .write = __stdio_write,
        .seek = __stdio_seek,
        .close = __stdio_close,
    };
    return __ofl_add(stream);
}

static int open_as(const char *path, const char *mode)
{
    return is_mode(mode) ? open(path, __fmodeflags(mode)) : -1;
}

FILE *fopen(const char *path, const char *mode)
{
    int descriptor = open_as(path, mode);
    if (descriptor < 0)
        return NULL;
    FILE *stream = fdopen(descriptor, mode);
    if (!stream)
        close(descriptor);
    return stream;
}

// If the file cannot be opened, the stream stays as it was.
FILE *freopen(const char *path, const char *mode, FILE *stream)
{
    if (!path)
        return stream;
    int descriptor = open_as(path, mode);
    if (descriptor < 0)
        return NULL;
    FLOCK(stream);
    fflush(stream);
    stream->close(stream);
    stream->fd = descriptor;
    stream->flags = (stream->flags & F_PERM) | restrictions(mode);
    FUNLOCK(stream);
    return stream;
}
