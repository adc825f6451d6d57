// The threads that wait for the clock, by deadline. All but next_deadline need the kernel's stripe.
#pragma once

#include "kernel/thread.h"

uint64_t next_deadline(void);
struct thread *first_timer(void);
void add_timer(struct thread *thread, uint64_t deadline);
void cancel_timer(struct thread *thread);
