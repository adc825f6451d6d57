// With glibc, _GNU_SOURCE also brings off64_t, pread64 and their kin.
#if defined(_GNU_SOURCE) && !defined(_LARGEFILE64_SOURCE)
#define _LARGEFILE64_SOURCE 1
#endif

#include_next <features.h>
