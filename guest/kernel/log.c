// Turns what threads do into events, and plants the perturbations that can strike any event.
#include "kernel.h"

// By default the thread itself makes a stray update, so its checksum takes in the new value.
static void perturb_memory(struct thread *thread)
{
    const struct rp_perturbation *aim = &rp_config.perturbation;
    uint64_t address = aim->address ?: (launch.data_end - 1) | (PAGE_SIZE - 1);
    if (!program_may_access(address, 1, true))
        return;
    uint8_t value = __atomic_xor_fetch((uint8_t *)address, aim->value, __ATOMIC_RELAXED);
    if (!aim->lasting)
        thread->checksum = __builtin_rotateleft64(~thread->checksum ^ value, 29) * 0x2545f491;
    rp_perturbed = true;
}

static void flip_register(struct frame *frame)
{
    const struct rp_perturbation *aim = &rp_config.perturbation;
    frame->saved[(aim->address - 2) % SAVED_REGISTERS] ^= aim->value;
    rp_perturbed = true;
}

RP_INLINE uint32_t log_as_is(struct rp_cpu *log, const struct thread *thread, enum rp_lane kind,
                             union rp_clock *clock)
{
    uint32_t event = rp_event(log, kind, clock, thread->checksum);
    // Word by word: as one struct, the compiler would load them all and then run out of registers.
    volatile uint64_t *entry =
        rp_append_reserved(log, RP_LANE_REGISTERS, sizeof(struct rp_registers_entry));
    const volatile uint64_t *saved = thread->frame->saved;
    entry[0] = thread->pc;
    entry[1] = thread->frame->rsp;
    for (unsigned word = 0; word < SAVED_REGISTERS; word++)
        entry[2 + word] = saved[word];
    return event;
}

static OUTLINED uint32_t log_perturbed(struct rp_cpu *log, struct thread *thread, enum rp_lane kind,
                                       union rp_clock *clock)
{
    if (rp_perturbing(log, RP_PERTURB_PAUSE))
        pause_for_debugger(thread);
    bool flips_register = rp_perturbing(log, RP_PERTURB_REGISTERS);
    if (rp_perturbing(log, RP_PERTURB_MEMORY))
        perturb_memory(thread);
    if (flips_register)
        flip_register(thread->frame);
    uint32_t event = log_as_is(log, thread, kind, clock);
    if (flips_register && !rp_config.perturbation.lasting)
        flip_register(thread->frame);
    return event;
}

RP_INLINE uint32_t log_event(struct rp_cpu *log, struct thread *thread, enum rp_lane kind,
                             union rp_clock *clock)
{
    if (rp_rarely(rp_config.perturbation.kind))
        return log_perturbed(log, thread, kind, clock);
    return log_as_is(log, thread, kind, clock);
}

void log_syscall(struct rp_cpu *log, struct thread *thread, struct rp_syscall_entry entry)
{
    if (!is_logging())
        return;
    entry.event = log_event(log, thread, RP_LANE_SYSCALL, &kernel_clock);
    entry.thread = thread->id;
    *(struct rp_syscall_entry *)rp_append(log, RP_LANE_SYSCALL, sizeof entry) = entry;
}

// Adds a resource's name to the syscall just logged.
void log_text(struct thread *thread, const char *text, size_t size)
{
    const size_t start = offsetof(struct rp_syscall_entry, arguments);
    for (size_t done = 0; is_logging() && done < size;) {
        struct rp_syscall_entry *entry = rp_append(thread->log, RP_LANE_SYSCALL, sizeof *entry);
        size_t piece = min(size - done, sizeof *entry - start);
        *entry = (struct rp_syscall_entry){
            .event = thread->log->events - 1,
            .thread = thread->id,
            .number = RP_SYS_TEXT,
            .decision = piece,
        };
        memcpy((char *)entry + start, text + done, piece);
        done += piece;
    }
}

INLINED void log_sync(struct thread *thread, union rp_clock *clock, enum rp_sync operation,
                      uint64_t address, int result, uint32_t other)
{
    if (!is_logging())
        return;
    uint32_t event = log_event(thread->log, thread, RP_LANE_LOCK, clock);
    struct rp_lock_entry *entry = rp_append_reserved(thread->log, RP_LANE_LOCK, sizeof *entry);
    *entry = (struct rp_lock_entry){event, thread->id, address, operation, result, other};
}

void log_switch(struct rp_cpu *log, struct thread *previous, struct thread *next,
                enum reason reason)
{
    if (!is_logging())
        return;
    if (rp_perturbing(log, RP_PERTURB_CONTEXT_SWITCH) && !rp_config.perturbation.value) {
        reason = reason == REASON_PREEMPT ? REASON_YIELD : REASON_PREEMPT;
        rp_perturbed = true;
    }
    // Only a perturbation makes an idle CPU switch to nothing.
    struct thread *subject = previous->frame ? previous : next->frame ? next : &threads[0];
    uint32_t event = log_event(log, subject, RP_LANE_CONTEXT, &kernel_clock);
    struct rp_context_entry *entry = rp_append_reserved(log, RP_LANE_CONTEXT, sizeof *entry);
    *entry = (struct rp_context_entry){event, previous->id, next->id, reason};
}
