// Ends a run with a message. It takes no lock and needs no stdio, which the program may have
// broken.
#include <assert.h>
#include <stdlib.h>

#include "libc.h"
#include "runtime.h"

struct message {
    size_t length;
    char text[1024];
};

static inline void append(struct message *message, const char *text)
{
    for (char c; (c = *text) && message->length < sizeof message->text - 1; text++)
        message->text[message->length++] = c;
}

static _Noreturn void end_run(int is_assertion, const char *const *pieces)
{
    struct message message;
    message.length = 0;
    while (*pieces)
        append(&message, *pieces++);
    message.text[message.length++] = '\n';
    kernel_call(RP_SYS_WRITE, 2, (long)message.text, message.length);
    kernel_call(RP_SYS_ABORT, is_assertion, 0, 0);
    __builtin_trap();
}

void abort(void)
{
    kernel_call(RP_SYS_ABORT, 0, 0, 0);
    __builtin_trap();
}

void __abort_saying(const char *message)
{
    end_run(0, (const char *[]){message, NULL});
}

void __assert_fail(const char *condition, const char *file, int line, const char *function)
{
    char digits[12], *number = digits + sizeof digits;
    unsigned rest = line;
    *--number = '\0';
    do
        *--number = '0' + rest % 10;
    while (rest /= 10);
    end_run(1, (const char *[]){__progname, ": ", file, ":", number, ": ", function ? function : "",
                                function ? ": " : "", "Assertion `", condition, "' failed.", NULL});
}
