// The little that the launcher needs of a C library.
#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>

#include "launcher.h"

__asm__(".globl _start\n"
        "_start: mov (%rsp), %edi\n"
        "        lea 8(%rsp), %rsi\n"
        "        call launcher_main\n");

long system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

void *memcpy(void *to, const void *from, size_t size)
{
    void *at = to;
    __asm__ volatile("rep movsb" : "+D"(at), "+S"(from), "+c"(size) : : "memory");
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    void *at = to;
    __asm__ volatile("rep stosb" : "+D"(at), "+c"(size) : "a"(byte) : "memory");
    return to;
}

size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

bool starts_with(const char *text, const char *prefix)
{
    while (*prefix && *text == *prefix)
        text++, prefix++;
    return !*prefix;
}

const char *after(const char *text, const char *word)
{
    for (; *text; text++)
        if (starts_with(text, word))
            return text + strlen(word);
    return NULL;
}

uint64_t take_number(const char **text)
{
    const char *at = *text;
    while (*at == ' ' || *at == '\t')
        at++;
    bool is_hexadecimal = starts_with(at, "0x");
    uint64_t number = 0;
    for (at += is_hexadecimal ? 2 : 0;; at++) {
        if (*at >= '0' && *at <= '9')
            number = number * (is_hexadecimal ? 16 : 10) + (*at - '0');
        else if (is_hexadecimal && *at >= 'a' && *at <= 'f')
            number = number * 16 + (*at - 'a' + 10);
        else
            break;
    }
    *text = at;
    return number;
}

uint64_t number_after(const char *text, const char *word)
{
    const char *at = after(text, word);
    return at ? take_number(&at) : 0;
}

static char *put_number(char *to, unsigned number)
{
    if (number >= 10)
        to = put_number(to, number / 10);
    *to = '0' + number % 10;
    return to + 1;
}

struct short_text format_numbers(const char *pattern, ...)
{
    struct short_text result;
    char *to = result.text;
    va_list numbers;
    va_start(numbers, pattern);
    while (*pattern) {
        if (starts_with(pattern, "%d")) {
            to = put_number(to, va_arg(numbers, int));
            pattern += 2;
        } else {
            *to++ = *pattern++;
        }
    }
    va_end(numbers);
    *to = 0;
    return result;
}

long read_fully(int fd, void *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        long got = sys(read, fd, (char *)buffer + done, size - done);
        if (got < 0)
            return got;
        if (!got)
            break;
        done += got;
    }
    return done;
}

long write_fully(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        long written = sys(write, fd, (const char *)data + done, size - done);
        if (written < 0)
            return written;
        done += written;
    }
    return size;
}

long read_text(const char *path, char *text, size_t capacity)
{
    text[0] = 0;
    int fd = sys(open, path, O_RDONLY);
    if (fd < 0)
        return fd;
    long size = read_fully(fd, text, capacity - 1);
    sys(close, fd);
    text[size < 0 ? 0 : size] = 0;
    return size;
}

long write_text(const char *path, const char *text)
{
    int fd = sys(open, path, O_WRONLY | O_CREAT, 0644);
    if (fd < 0)
        return fd;
    long result = write_fully(fd, text, strlen(text));
    sys(close, fd);
    return result;
}

bool each_number_in(const char *folder, bool (*visit)(int number, void *context), void *context)
{
    int fd = sys(open, folder, O_RDONLY | O_DIRECTORY);
    _Alignas(struct dirent) char entries[PAGE];
    bool is_well = fd >= 0;
    for (long size; is_well && (size = sys(getdents64, fd, entries, sizeof entries));) {
        is_well = size > 0;
        for (long at = 0; is_well && at < size;) {
            const struct dirent *entry = (const void *)(entries + at);
            const char *name = entry->d_name;
            if (*name >= '0' && *name <= '9')
                is_well = visit(take_number(&name), context);
            at += entry->d_reclen;
        }
    }
    sys(close, fd);
    return is_well;
}
