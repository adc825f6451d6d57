// Every way from the program into the kernel: hooks, calls, faults and interrupts.
#include "kernel.h"

#define STATUS_ILLEGAL 132 // what a shell reports for SIGILL, SIGFPE and SIGSEGV
#define STATUS_ARITHMETIC 136
#define STATUS_SEGMENTATION 139
#define RDTSC 0x310f

RP_INLINE bool is_in_program(uint64_t pc)
{
    return pc - launch.text_start < launch.text_end - launch.text_start;
}

// Reads the thread block while the token still keeps other threads away from it. A buffer overrun
// may have reached the block, and then the line of the entry before has to do.
RP_INLINE void note_entry(struct thread *self, uint64_t pc)
{
    if (!is_in_program(pc))
        pc = self->block->site;
    if (is_in_program(pc))
        self->pc = pc;
    self->checksum = self->block->checksum;
}

// Returns whether it changed callee-saved registers in the frame.
HOT bool on_syscall(struct thread *self)
{
    struct frame *frame = self->frame;
    uint32_t hook = self->block->hook;
    uint64_t address = 0;
    if (hook) {
        address = self->block->address;
        self->block->hook = 0;
    }
    note_entry(self, frame->rip - 2);

    struct cpu *cpu = self->cpu;
    if (launch.seeded_scheduler) {
        seeded_step(self, hook, address);
    } else {
        bool is_quiet =
            !(rp_peek(cpu->requests) | rp_peek(cpu->token.waiters) | cpu->jitters[!hook]);
        uint32_t signals = rp_signal(cpu->order, is_quiet ? 0 : live_signals(cpu, !hook));
        if (rp_rarely(signals))
            obey_signals(self, signals);
    }

    if (!hook)
        frame->rax = frame->rax >= RP_SYNC_INIT ? synchronise(self) : system_call(self);
    else if (hook != RP_HOOK_POLL && !launch.seeded_scheduler)
        claim_lines(self, address, hook >> RP_HOOK_SIZE_SHIFT, hook & RP_HOOK_WRITE);
    if (rp_rarely(self->lent))
        claim_lines(self, 0, 0, false);
    if (hook)
        set_budget(self);
    return rp_config.perturbation.kind == RP_PERTURB_REGISTERS;
}

static enum cause page_fault_cause(const struct thread *self, uint64_t address)
{
    if (address < 16 * PAGE_SIZE)
        return CAUSE_NULL_POINTER;
    if (address < RP_PROGRAM_BASE || address >= PHYSICAL_BASE)
        return CAUSE_KERNEL_MEMORY;
    if (program_may_access(address, 1, false))
        return address < launch.data_start ? CAUSE_READ_ONLY : CAUSE_INSTRUCTION;
    return stack_owner(address) == self ? CAUSE_STACK_OVERFLOW : CAUSE_BAD_ADDRESS;
}

void fault_at(struct thread *self, uint64_t address)
{
    lock_kernel(self);
    end_run(self, self, OUTCOME_FAULT, STATUS_SEGMENTATION, page_fault_cause(self, address),
            address);
}

static void on_fault(struct thread *self)
{
    const struct frame *frame = self->frame;
    note_entry(self, frame->rip);
    uint64_t status = STATUS_SEGMENTATION;
    enum cause cause = CAUSE_BAD_ADDRESS;
    switch (frame->vector) {
    case VECTOR_PAGE_FAULT:
        fault_at(self, fault_address());
    case VECTOR_PROTECTION:
        if (frame->rip - RP_PROGRAM_BASE < launch.data_start - RP_PROGRAM_BASE - 1 &&
            *(const uint16_t *)frame->rip == RDTSC) {
            emulate_rdtsc(self);
            return;
        }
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
    end_run(self, self, OUTCOME_FAULT, status, cause, 0);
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
    if (frame->cs != USER_CODE)
        panic("an exception in the kernel at #", frame->rip);
    struct thread *self = this_cpu()->entry->thread;
    if (!on_traced_trap(self))
        on_fault(self);
}
