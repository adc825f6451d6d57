// The kernel's side of `ringprint debug`.
#pragma once

#include "kernel/thread.h"

void start_debugging(void);
void pause_for_debugger(struct thread *thread);
