// What a program that was started directly leaves in its file system.
#pragma once

#include "kernel/thread.h"

void log_files_left(struct thread *self); // as bytes of the run's last event
