// musl's would otherwise find the pthread_impl.h that lies beside it.
#include "pthread_impl.h"

#include_next "locale_impl.h"
