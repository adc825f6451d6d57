// Threads on a stack that the program brings, and where a thread's stack is.
#include <limits.h>
#include <stdlib.h>

#include "runtime.h"
#include "thread.h"

struct start {
    void *(*function)(void *), *argument;
    char *stack;
    size_t size;
};

static _Thread_local char *own_stack;
static _Thread_local size_t own_size;

int pthread_attr_setstack(pthread_attr_t *attributes, void *stack, size_t size)
{
    if (size < PTHREAD_STACK_MIN)
        return EINVAL;
    ((struct thread_attributes *)attributes)->stack = stack;
    return pthread_attr_setstacksize(attributes, size);
}

int pthread_attr_getstack(const pthread_attr_t *attributes, void **stack, size_t *size)
{
    *stack = ((const struct thread_attributes *)attributes)->stack;
    return pthread_attr_getstacksize(attributes, size);
}

int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
    if (thread != pthread_self())
        return ENOTSUP;
    pthread_attr_init(attributes);
    char *top = (char *)(((uintptr_t)THREAD_BLOCK->self + PAGESIZE - 1) & -PAGESIZE);
    return own_stack ? pthread_attr_setstack(attributes, own_stack, own_size)
                     : pthread_attr_setstack(attributes, top - RP_STACK_SIZE, RP_STACK_SIZE);
}

__attribute__((naked, noinline)) static void *call_on(UNUSED void *argument, UNUSED void *function,
                                                      UNUSED char *top)
{
    IS_OUTERMOST_FRAME();
    __asm__(
        "pushq %rbp; movq %rsp, %rbp; andq $-16, %rdx; movq %rdx, %rsp; call *%rsi; leave; ret");
}

// The thread's own block and thread-local variables stay where the kernel has them.
static void *run(void *argument)
{
    struct start start = *(struct start *)argument;
    free(argument);
    own_stack = start.stack;
    own_size = start.size;
    return call_on(start.argument, start.function, start.stack + start.size);
}

int __create_on_stack(pthread_t *thread, const struct thread_attributes *attributes,
                      void *(*function)(void *), void *argument)
{
    struct start *start = malloc(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (struct start){function, argument, attributes->stack, attributes->stack_size};
    struct thread_attributes rest = {.detach_state = attributes->detach_state};
    int error = pthread_create(thread, (const pthread_attr_t *)&rest, run, start);
    if (error)
        free(start);
    return error;
}
