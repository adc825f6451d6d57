// Each thread's errno.
#include <errno.h>

#include "runtime.h"

int *__errno_location(void)
{
    static _Thread_local int number;
    return &number;
}
ALIAS(___errno_location, __errno_location);

long __syscall_ret(unsigned long result)
{
    return result > -4096ul ? with_errno(result) : (long)result;
}
