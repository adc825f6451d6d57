// The addresses in entry.S that the processor is given.
#pragma once

#include "kernel/x86.h"

extern const char interrupt_entries[VECTORS][16];
extern const char syscall_entry[];
extern const char traced_entry[]; // in its place, in a traced replay
