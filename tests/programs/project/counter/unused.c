// Nothing refers to this file, so it is linked only with the whole archive.
#include <stdio.h>

__attribute__((constructor)) static void announce(void)
{
    puts("whole");
}
