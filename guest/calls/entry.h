// The addresses in entry.S and trap.S that the processor is given.
#pragma once

#include "kernel/x86.h"

extern const char interrupt_entries[VECTORS][16];
extern const char syscall_entry[];
extern const char observed_entry[]; // in its place, for observe.c
