// Where the program's stdout and stderr go.
#pragma once

#include "kernel/base.h"

void start_console(void);
// Needs the kernel's stripe. A replay has no console, and prints nothing.
void print_output(uint64_t descriptor, const void *bytes, size_t size);
