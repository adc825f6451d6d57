// The end of a run. The first ending in the order of the kernel's stripe wins, the other CPUs
// park at their next safepoint, and the outcome is the last event.
#include "kernel/ending.h"

#include "kernel/findings.h"
#include "kernel/log.h"
#include "kernel/objects.h"
#include "kernel/paging.h"

bool run_ended;
void (*add_to_outcome)(struct thread *self);

static struct rp_hasher hasher; // of memory

void park(struct thread *self)
{
    rp_release(self->cpu->order, &self->cpu->token);
    rp_park(self->cpu->order);
}

static void stop_other_cpus(void)
{
    for (unsigned index = 0; index < cpu_count && !rp_replaying(); index++) {
        __atomic_fetch_or(&cpus[index].requests, SIGNAL_STOP, __ATOMIC_SEQ_CST);
        rp_port_wake(index);
    }
}

// A page that is all zero is left out, so that it does not matter whether it was ever touched.
void digest_memory(uint64_t start, uint64_t end)
{
    static bool has_started;
    if (!is_logging())
        return;
    if (!has_started)
        rp_hash_start(&hasher, RP_HASH_BLAKE3);
    has_started = true;
    const uint64_t *page;
    for (uint64_t address = start; (page = next_page(&address, end)); address += PAGE_SIZE) {
        size_t words = PAGE_SIZE / 8;
        while (words && !page[words - 1])
            words--;
        if (!words)
            continue;
        rp_hash_add(&hasher, &address, sizeof address);
        rp_hash_add(&hasher, page, PAGE_SIZE);
        if (address % (8 << 20) == 0)
            rp_heartbeat(true);
    }
}

static void log_memory(struct rp_cpu *log)
{
    uint8_t digest[RP_DIGEST_SIZE];
    digest_memory(launch.data_start, launch.data_end);
    digest_memory(RP_HEAP_BASE, heap_end);
    for (const struct region *region = regions; region < regions + region_count; region++)
        digest_memory(region->start, region->end);
    // A thread that was still running has loaded more than its events say.
    for (const struct thread *thread = threads; thread < threads + thread_slots; thread++)
        rp_hash_add(&hasher, &thread->checksum, sizeof thread->checksum);
    rp_hash_end(&hasher, digest);
    rp_log_digest(log, digest);
}

// Logs who waits for what. Returns a thread that waits for more than a join, if there is one.
static struct thread *log_waits(struct rp_cpu *log)
{
    struct thread *subject = NULL;
    for (struct thread *thread = threads; thread < threads + thread_slots; thread++) {
        if (thread->state != THREAD_BLOCKED)
            continue;
        const struct object *object = thread->awaited_object;
        thread->log = log;
        log_sync(thread, &kernel_clock, RP_SYNC_STUCK, thread->awaited, thread->awaited_by,
                 object ? holder_of(object) : RP_NONE);
        if (!subject || (thread->awaited_by != RP_SYNC_JOIN && subject->awaited_by == RP_SYNC_JOIN))
            subject = thread;
    }
    return subject ?: &threads[0];
}

// For a timeout that struck an idle CPU: a thread that waits for the clock, or else for anything.
static struct thread *sleeper(void)
{
    struct thread *subject = &threads[0];
    for (struct thread *thread = threads; thread < threads + thread_slots; thread++) {
        if (thread->state == THREAD_BLOCKED && thread->deadline != NEVER)
            return thread;
        if (thread->state == THREAD_RUNNABLE)
            subject = thread;
    }
    return subject;
}

static void log_acts(struct thread *subject, const struct act *acts)
{
    for (const struct act *act = acts; act < acts + MAX_ACTS && act->deed; act++)
        log_detail(subject, RP_DETAIL_ACT, (uint64_t[]){act->pc, act->address, act->size},
                   act->deed | (uint64_t)act->thread << 32);
}

void end_run(struct thread *self, struct ending ending)
{
    struct cpu *cpu = self->cpu;
    struct rp_cpu *log = self->log;
    if (scheduler.end_run) {
        rp_release(cpu->order, &cpu->token);
        scheduler.end_run(ending);
    }
    bool has_lost = run_ended;
    run_ended = true;
    unlock_kernel(self);
    if (has_lost)
        park(self);
    rp_release(cpu->order, &cpu->token);
    stop_other_cpus();
    rp_await_parked(cpu->order);

    struct thread *subject = ending.outcome == OUTCOME_DEADLOCK ? log_waits(log) : ending.subject;
    log_syscall(log, subject ?: sleeper(),
                (struct rp_syscall_entry){
                    .number = RP_SYS_OUTCOME,
                    .arguments = {ending.outcome, ending.status, ending.address},
                    .result = ending.cause,
                });
    if (is_logging() && ending.finding)
        log_acts(subject, ending.finding->acts);
    if (is_logging() && add_to_outcome)
        add_to_outcome(self);
    if (RP_RECORDING)
        log_memory(log);
    rp_finish(cpu->order);
}

void time_out(struct thread *self, enum cause cause)
{
    struct thread *subject = self->id == RP_NONE ? NULL : self;
    end_run(self, (struct ending){subject, OUTCOME_TIMEOUT, .cause = cause});
}

void end_with_finding(struct thread *self, const struct finding *finding)
{
    lock_kernel(self);
    end_run(self, (struct ending){self, finding->outcome, 0, finding->cause,
                                  finding->acts[0].address, finding});
}

static enum cause page_fault_cause(const struct thread *self, uint64_t address)
{
    if (address < 16 * PAGE_SIZE)
        return CAUSE_NULL_POINTER;
    if (address == self->frame->rip && address >= RP_MISSING_BASE && address < RP_MISSING_END)
        return CAUSE_MISSING_FUNCTION;
    if (address < RP_PROGRAM_BASE || address >= PHYSICAL_BASE)
        return CAUSE_KERNEL_MEMORY;
    if (program_may_access(address, 1, false))
        return program_may_access(address, 1, true) ? CAUSE_INSTRUCTION : CAUSE_READ_ONLY;
    return stack_owner(address) == self ? CAUSE_STACK_OVERFLOW : CAUSE_BAD_ADDRESS;
}

void fault_at(struct thread *self, uint64_t address)
{
    enum cause cause = page_fault_cause(self, address);
    uint64_t status = cause == CAUSE_MISSING_FUNCTION ? STATUS_MISSING : STATUS_SEGMENTATION;
    lock_kernel(self);
    end_run(self, (struct ending){self, OUTCOME_FAULT, status, cause, .address = address});
}
