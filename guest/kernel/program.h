// The program: loading it, and making its threads.
#pragma once

#include "kernel/thread.h"

void load_program(void);
void start_program(struct thread *idle); // makes its main thread runnable
// Needs the kernel's stripe. Null if there are too many.
struct thread *create_thread(uint64_t entry, uint64_t a, uint64_t b);
