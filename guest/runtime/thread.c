// The life of a thread, for <pthread.h> and <threads.h>.
#include <stdlib.h>

#include "runtime.h"
#include "thread.h"

OPTIONAL void __run_key_destructors(void);
OPTIONAL void __resist_cancelling(void);

// The kernel counts threads from 0, and programs take a pthread_t of 0 to mean none.
static const void *id_of(pthread_t thread)
{
    return (const void *)(thread - 1);
}

pthread_t pthread_self(void)
{
    return THREAD_BLOCK->id + 1;
}

int(pthread_equal)(pthread_t a, pthread_t b)
{
    return a == b;
}

// A thread that is on its way out can no longer be cancelled.
static _Noreturn void finish(void *value, int runs_handlers)
{
    if (__resist_cancelling)
        __resist_cancelling();
    while (runs_handlers && __cleanup_handlers)
        _pthread_cleanup_pop(__cleanup_handlers, 1);
    if (__destroy_thread_locals)
        __destroy_thread_locals();
    if (__run_key_destructors)
        __run_key_destructors();
    sync_call(RP_SYNC_THREAD_EXIT, NULL, (long)value, 0);
    exit(0);
}

static void run_posix_thread(void *(*function)(void *), void *argument)
{
    IS_OUTERMOST_FRAME();
    __initialise_thread_locals();
    finish(function(argument), 0);
}

static void run_c11_thread(thrd_start_t function, void *argument)
{
    IS_OUTERMOST_FRAME();
    __initialise_thread_locals();
    finish((void *)(long)function(argument), 0);
}

// The new thread may read *thread, so it starts only after that is stored.
static int spawn(pthread_t *thread, void *runner, void *function, void *argument, int is_detached)
{
    long id = kernel_call(RP_SYS_SPAWN, (long)runner, (long)function, (long)argument);
    if (id < 0)
        return -id;
    *thread = id + 1;
    if (is_detached)
        pthread_detach(id + 1); // before the thread can detach itself, or end
    sync_call(RP_SYNC_START, (void *)id, 0, 0);
    return 0;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                   void *argument)
{
    const struct thread_attributes *given = (const struct thread_attributes *)attributes;
    if (__create_on_stack && given && given->stack)
        return __create_on_stack(thread, given, function, argument);
    return spawn(thread, run_posix_thread, function, argument, given && given->detach_state);
}

static struct reply join(pthread_t thread)
{
    struct reply joined;
    do
        joined = kernel_reply(RP_SYNC_JOIN, (long)id_of(thread), 0, 0, 0);
    while (unless_cancelled(joined.result) == -RP_RESTART);
    return joined;
}

int pthread_join(pthread_t thread, void **value)
{
    struct reply joined = join(thread);
    if (joined.result == 0 && value)
        *value = (void *)joined.extra;
    return -joined.result;
}

int pthread_detach(pthread_t thread)
{
    return -sync_call(RP_SYNC_DETACH, id_of(thread), 0, 0);
}

void _pthread_cleanup_push(struct __ptcb *handler, void (*function)(void *), void *argument)
{
    *handler = (struct __ptcb){function, argument, __cleanup_handlers};
    __cleanup_handlers = handler;
}

void _pthread_cleanup_pop(struct __ptcb *handler, int should_run)
{
    __cleanup_handlers = handler->__next;
    if (should_run)
        handler->__f(handler->__x);
}

void pthread_exit(void *value)
{
    finish(value, 1);
}

int sched_yield(void)
{
    return kernel_call(RP_SYS_YIELD, 0, 0, 0);
}

int thrd_create(thrd_t *thread, thrd_start_t function, void *argument)
{
    return c11_result(spawn((pthread_t *)thread, run_c11_thread, function, argument, 0));
}

int thrd_join(thrd_t thread, int *value)
{
    struct reply joined = join((pthread_t)thread);
    if (joined.result == 0 && value)
        *value = joined.extra;
    return c11_result(-joined.result);
}

int thrd_detach(thrd_t thread)
{
    return c11_result(pthread_detach((pthread_t)thread));
}

void thrd_exit(int value)
{
    pthread_exit((void *)(long)value);
}
