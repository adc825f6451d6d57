// Linux's futex, for programs that build their own locks.
#pragma once

#include "calls/call.h"

int prepare_futex(struct call *call);
int64_t operate_futex(struct call *call);
