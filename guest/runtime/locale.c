// The only locale is "C", and the only time zone UTC.
#include <locale.h>
#include <string.h>

#include "../time/time_impl.h"
#include "runtime.h"

const char __utc[] = "UTC";

char *setlocale(UNUSED int category, const char *name)
{
    return !name || !*name || !strcmp(name, "C") || !strcmp(name, "POSIX") ? "C" : NULL;
}

void tzset(void) {}

void __secs_to_zone(UNUSED long long time, UNUSED int is_local, int *is_summer, long *offset,
                    long *other_offset, const char **name)
{
    *is_summer = 0;
    *offset = 0;
    if (other_offset)
        *other_offset = 0;
    *name = __utc;
}

const char *__tm_to_tzname(UNUSED const struct tm *time)
{
    return __utc;
}
