// Takes a boot with one CPU back to before the program's start, to run it again.
#pragma once

#include "kernel/base.h"

void prepare_rewind(void); // once, before the first run
void rewind_run(void);
