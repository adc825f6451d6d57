// pthread_cancel. Linking it is what turns the cancellation points on.
#include <signal.h>

#include "ksigaction.h"
#include "pthread_impl.h"
#include "runtime.h"

void __resist_cancelling(void)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
}

void __test_cancel(void)
{
    pthread_testcancel();
}

void __end_cancelled(void)
{
    pthread_exit(PTHREAD_CANCELED);
}

// The handler runs only in a thread whose cancelling is asynchronous.
int pthread_cancel(pthread_t thread)
{
    struct k_sigaction action = {(void (*)(int))__end_cancelled, .restorer = __restore_rt};
    __syscall(SYS_rt_sigaction, RP_CANCEL_SIGNAL, &action, 0);
    return -__syscall(SYS_tkill, thread, RP_CANCEL_SIGNAL);
}
