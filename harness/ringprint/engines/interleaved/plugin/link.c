// The socket to the harness.
#include "plugin.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static char pending[1 << 16];
static size_t pending_size;

// How far a transfer got. The harness has gone if it failed, and nothing here is worth keeping.
static size_t moved(ssize_t result)
{
    if (result < 0 && errno == EINTR)
        return 0;
    if (result <= 0)
        _exit(0);
    return result;
}

void link_read(void *data, size_t size)
{
    for (size_t at = 0; at < size;)
        at += moved(recv(options.socket, (char *)data + at, size - at, 0));
}

static void send_all(const char *data, size_t size)
{
    for (size_t at = 0; at < size;)
        at += moved(send(options.socket, data + at, size - at, MSG_NOSIGNAL));
}

void link_flush(void)
{
    send_all(pending, pending_size);
    pending_size = 0;
}

void link_write(const void *data, size_t size)
{
    if (size > sizeof pending - pending_size) {
        link_flush();
        send_all(data, size);
    } else {
        memcpy(pending + pending_size, data, size);
        pending_size += size;
    }
}

void link_begin(enum message kind, uint32_t subject, size_t size)
{
    uint32_t header[] = {kind, subject, size};
    link_write(header, sizeof header);
}

void link_send(enum message kind, uint32_t subject, const void *data, size_t size)
{
    link_begin(kind, subject, size);
    link_write(data, size);
}

void fail(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    link_send(MESSAGE_FAILED, 0, text, strlen(text));
    link_flush();
    _exit(1);
}
