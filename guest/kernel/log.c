// Hands what threads do to the recorder, which makes events of it.
#include "kernel/log.h"

#include "kernel/perturb.h"
#include "recorder/whole_events.h"

_Static_assert(SAVED_REGISTERS == RP_SAVED_REGISTERS, "an event holds a frame's saved registers");

RUN_STATE uint32_t unlogged_events[RP_MAX_CPUS];

RP_INLINE struct rp_thread_state state_of(const struct rp_cpu *log, struct thread *thread)
{
    const uint64_t *saved = has_perturbation() ? perturb_thread(log, thread) : thread->frame->saved;
    return (struct rp_thread_state){&thread->checksum, &thread->pc, &thread->frame->rsp, saved};
}

void log_syscall(struct rp_cpu *log, struct thread *thread, struct rp_syscall_entry entry)
{
    if (is_only_counted(log))
        return;
    entry.thread = thread->id;
    rp_write_call(log, &kernel_clock, state_of(log, thread), entry);
}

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

void log_detail(struct thread *thread, enum rp_detail detail, const uint64_t words[3],
                uint64_t more)
{
    struct rp_syscall_entry *entry = rp_append(thread->log, RP_LANE_SYSCALL, sizeof *entry);
    *entry = (struct rp_syscall_entry){
        .event = thread->log->events - 1,
        .thread = thread->id,
        .number = RP_SYS_TEXT,
        .arguments = {words[0], words[1], words[2]},
        .result = detail,
        .clock = more,
    };
}

INLINED void log_sync(struct thread *thread, union rp_clock *clock, enum rp_sync operation,
                      uint64_t address, int result, uint32_t other)
{
    if (is_only_counted(thread->log))
        return;
    struct rp_lock_entry entry = {0, thread->id, address, operation, result, other};
    rp_write_lock(thread->log, clock, state_of(thread->log, thread), entry);
}

void log_switch(struct rp_cpu *log, struct thread *previous, struct thread *next,
                enum reason reason)
{
    if (is_only_counted(log))
        return;
    // Only a perturbation makes an idle CPU switch to nothing.
    struct thread *subject = previous->frame ? previous : next->frame ? next : &threads[0];
    struct rp_context_entry entry = {0, previous->id, next->id, rp_perturb_reason(log, reason)};
    rp_write_switch(log, &kernel_clock, state_of(log, subject), entry);
}
