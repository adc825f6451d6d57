// glibc's <stdlib.h> brings <sys/types.h> along, and programs rely on that for int64_t and uint.
#pragma once

#include_next <stdlib.h>

#if defined(_BSD_SOURCE) || defined(_GNU_SOURCE)
#include <sys/types.h>
#endif
