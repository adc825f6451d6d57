// The check of synchronisation: finds what POSIX leaves undefined. Each function may end the run.
#pragma once

#include "kernel/findings.h"
#include "kernel/objects.h"

// These have the object's stripe, and are for the program's own objects, not libc's.
void check_operation(struct thread *self, struct object *object, enum rp_sync operation,
                     uint32_t flags);
void note_acquisition(struct thread *self, struct object *object, enum rp_sync operation);

// These need only the token.
void check_unused(struct thread *self, uint64_t start, uint64_t size); // which is being freed
void check_joinable(struct thread *self, enum rp_sync operation, uint64_t id);
