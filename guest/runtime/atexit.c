// The handlers that run at exit and quick_exit.
#include <stdlib.h>

#include "runtime.h"

#define MAX_HANDLERS 128

typedef void (*handler)(void);

static struct handlers {
    int count;
    handler stack[MAX_HANDLERS];
} on_normal_exit, on_quick_exit;

static int push(struct handlers *handlers, handler function)
{
    lock_internal(handlers);
    int is_full = handlers->count == MAX_HANDLERS;
    if (!is_full)
        handlers->stack[handlers->count++] = function;
    unlock_internal(handlers);
    return -is_full;
}

// A handler may register another, so none runs under the lock.
static void run(struct handlers *handlers)
{
    for (;;) {
        lock_internal(handlers);
        handler function = handlers->count ? handlers->stack[--handlers->count] : NULL;
        unlock_internal(handlers);
        if (!function)
            return;
        function();
    }
}

int atexit(handler function)
{
    return push(&on_normal_exit, function);
}

int at_quick_exit(handler function)
{
    return push(&on_quick_exit, function);
}

void __run_exit_handlers(void)
{
    run(&on_normal_exit);
}

void quick_exit(int status)
{
    run(&on_quick_exit);
    _Exit(status);
}
