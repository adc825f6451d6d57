// The scheduler in use. It is a copy, which spares the hot paths a load.
#include "kernel/scheduler.h"

SETTLED struct scheduler scheduler;
