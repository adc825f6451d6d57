// Each thread's errno.
#include <errno.h>

#include "runtime.h"

int *__errno_location(void)
{
    static _Thread_local int number;
    return &number;
}
ALIAS(___errno_location, __errno_location);
