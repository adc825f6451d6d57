// Whether and where a thread may be cancelled. The kernel is told only if the program can cancel.
#include <pthread.h>

#include "runtime.h"

static _Thread_local int state, type;

static int tell_kernel(void)
{
    return __end_cancelled && kernel_call(RP_SYS_CANCELLING, state, type, 0);
}

static int set(int *setting, int value, int *previous)
{
    if (value != 0 && value != 1)
        return EINVAL;
    int old = *setting;
    if (previous)
        *previous = old;
    *setting = value;
    if (value != old)
        tell_kernel();
    return 0;
}

int pthread_setcancelstate(int value, int *previous)
{
    return set(&state, value, previous);
}
ALIAS(__pthread_setcancelstate, pthread_setcancelstate);

int pthread_setcanceltype(int value, int *previous)
{
    return set(&type, value, previous);
}

void pthread_testcancel(void)
{
    if (tell_kernel())
        __end_cancelled();
}
