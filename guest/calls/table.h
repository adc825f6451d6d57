// Every call that is not synchronisation.
#pragma once

#include "calls/call.h"

#define LINUX(number) (RP_LINUX_CALLS + (number))
#define LINUX_MMAP LINUX(9)

const struct call_type *type_of(uint64_t number); // its `perform` is null if the kernel lacks it
