// Error messages. Where musl words a common one differently, programs expect Linux's usual text.
#include <string.h>

#include "runtime.h"

char *__musl_strerror(int);

char *strerror(int number)
{
    switch (number) {
    case 0:
        return "Success";
    case EIO:
        return "Input/output error";
    case ENOMEM:
        return "Cannot allocate memory";
    case EBUSY:
        return "Device or resource busy";
    case EMFILE:
        return "Too many open files";
    case ESPIPE:
        return "Illegal seek";
    case EDOM:
        return "Numerical argument out of domain";
    case ERANGE:
        return "Numerical result out of range";
    case EDEADLK:
        return "Resource deadlock avoided";
    case EOVERFLOW:
        return "Value too large for defined data type";
    case ENOTSUP:
        return "Operation not supported";
    case ETIMEDOUT:
        return "Connection timed out";
    default:
        return __musl_strerror(number);
    }
}
