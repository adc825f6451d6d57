// Interrupts, and the faults of the program.
#include "calls/observe.h"
#include "calls/syscall.h"
#include "calls/trap.h"
#include "kernel/apic.h"
#include "kernel/ending.h"
#include "kernel/paging.h"
#include "kernel/undo.h"

static bool skip_instruction(struct frame *frame, const char *code, unsigned size)
{
    if (frame->rip - RP_PROGRAM_BASE > launch.data_start - RP_PROGRAM_BASE - size)
        return false;
    for (unsigned at = 0; at < size; at++)
        if (((const char *)frame->rip)[at] != code[at])
            return false;
    frame->rip += size;
    return true;
}

// The cycle counter is closed to programs, since a replay would read other values.
static bool emulate_instruction(struct thread *self)
{
    struct frame *frame = self->frame;
    if (skip_instruction(frame, "\x0f\x31", 2)) { // rdtsc
        emulate_rdtsc(self);
    } else if (skip_instruction(frame, "\x0f\x01\xf9", 3)) { // rdtscp
        emulate_rdtsc(self);
        frame->rcx = self->log->index;
    } else {
        return false;
    }
    return true;
}

static void on_fault(struct thread *self)
{
    const struct frame *frame = self->frame;
    note_entry(self, frame->rip);
    if (frame->vector != VECTOR_PAGE_FAULT && emulate_instruction(self))
        return;
    uint64_t status = STATUS_SEGMENTATION;
    enum cause cause = CAUSE_BAD_ADDRESS;
    switch (frame->vector) {
    case VECTOR_PAGE_FAULT:
        fault_at(self, fault_address());
    case VECTOR_PROTECTION:
        break;
    case VECTOR_DIVIDE:
        status = STATUS_ARITHMETIC;
        cause = CAUSE_DIVISION;
        break;
    default:
        status = STATUS_ILLEGAL;
        cause = CAUSE_INSTRUCTION;
    }
    lock_kernel(self);
    end_run(self, (struct ending){self, OUTCOME_FAULT, status, .cause = cause});
}

void on_interrupt(const struct frame *frame)
{
    if (frame->vector >= VECTOR_TIMER) {
        on_apic_interrupt(this_cpu(), frame);
        return;
    }
    bool page_is_absent = frame->vector == VECTOR_PAGE_FAULT && !(frame->error & 1);
    if (page_is_absent && map_on_demand(fault_address()))
        return;
    bool is_refused_write = frame->vector == VECTOR_PAGE_FAULT && (frame->error & 3) == 3;
    if (is_refused_write && allow_write(fault_address(), frame->cs == USER_CODE))
        return;
    if (frame->cs != USER_CODE)
        panic("an exception in the kernel at #", frame->rip);
    struct thread *self = this_cpu()->entry->thread;
    if (!on_observed_fault(self))
        on_fault(self);
}
