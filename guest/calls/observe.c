// Stands between the program and the rest of the kernel, without changing the run.
//
// One thread runs at a time, under a serial scheduler as in a serial replay. So what is seen here
// is seen in the order in which it happens.
#include "calls/observe.h"

#include "calls/call.h"
#include "calls/heap.h"
#include "calls/hook_log.h"
#include "calls/trace.h"
#include "calls/trap.h"
#include "kernel/access.h"
#include "kernel/findings.h"
#include "races/detector.h"
#include "races/shadow.h"
#include "races/strands.h"

static SETTLED bool is_observing, is_tracing, is_detecting;
static SETTLED typeof(scheduler.step) step_unobserved;

static RUN_STATE struct thread *latest; // the thread that entries are about
static RUN_STATE uint32_t latest_id;
static RUN_STATE struct strand *strand;
static RUN_TABLE uint32_t tenants[RP_MAX_THREADS]; // of each stack: the id plus 1

static void tell(const struct thread *self, struct trace_entry entry)
{
    if (is_tracing)
        append_to_trace(entry);
    if (is_detecting)
        detect(strand, &entry, self->pc);
}

static OUTLINED void introduce(struct thread *self)
{
    bool is_new = tenants[self - threads] != self->id + 1;
    tenants[self - threads] = self->id + 1;
    latest = self;
    latest_id = self->id;
    strand = is_detecting ? strand_with(self->id) : NULL;
    tell(self, (struct trace_entry){is_new ? stack_top(self) : 0, self->id, .kind = TRACE_THREAD});
}

RP_INLINE void turn_to(struct thread *self)
{
    if (rp_rarely(!latest | (self->id != latest_id)))
        introduce(self);
}

// With all that the thread has done since it left the kernel.
RP_INLINE void catch_up(struct thread *self)
{
    turn_to(self);
    if (is_tracing)
        empty_log();
}

RP_INLINE void observe_access(struct thread *self, uint64_t address, uint32_t hook, bool is_quick)
{
    if (!program_may_access(address, size_of_access(hook), hook & RP_HOOK_WRITE))
        return;
    turn_to(self);
    if (is_tracing)
        trace_access(self, address, hook, is_quick);
    if (is_detecting)
        detect_access(strand, address, hook, place_of(self), self->pc);
}

// The kernel's own accesses to the program's buffers.
static void observe_copy(struct thread *self, uint64_t address, uint64_t size, bool write)
{
    uint32_t hook = (write ? RP_HOOK_WRITE : RP_HOOK_READ) | size << RP_HOOK_SIZE_SHIFT;
    observe_access(self, address, hook, false);
}

// A pipe, a file or a signal orders threads as a semaphore does, at an address that none can have.
static void observe_edge(struct thread *self, uint64_t key, bool is_release)
{
    turn_to(self);
    tell(self,
         (struct trace_entry){RP_USER_END + key, .kind = is_release ? TRACE_CALL : TRACE_RETURN,
                              .operation = is_release ? RP_SYNC_SEM_POST : RP_SYNC_SEM_WAIT});
}

static void observe_block(struct thread *self, uint64_t start, uint64_t size)
{
    turn_to(self);
    tell(self, (struct trace_entry){start, size, is_tracing ? trace_stack(self) : 0,
                                    .kind = size ? TRACE_ALLOCATE : TRACE_FREE});
}

static struct trace_entry call_of(const struct frame *frame, enum trace_kind kind)
{
    return (struct trace_entry){frame->rdi, frame->rsi, 0, kind, frame->rdx, frame->rax};
}

static OUTLINED void begin_call(struct thread *self)
{
    struct trace_entry call = call_of(self->frame, TRACE_CALL);
    turn_to(self);
    if (call.operation == RP_SYNC_UNLOCK && call.bits & RP_INTERNAL && call.value) {
        observe_block(self, call.value, self->frame->r10); // from unlock_heap
    } else if (is_tracing && is_use(&call)) {
        call.stack = trace_stack(self) + 1;
        trace_owner(self, call.address);
    }
    tell(self, call);
}

// A call begins only once its thread has had its turn.
static int64_t step(struct thread *self, uint32_t hook, uint64_t address)
{
    if (hook)
        return step_unobserved(self, hook, address);
    step_unobserved(self, 0, 0);
    if (rp_is_sync(self->frame->rax))
        begin_call(self);
    return 0;
}

static OUTLINED void observe_call(struct thread *self)
{
    struct trace_entry call = call_of(self->frame, TRACE_RETURN);
    bool is_sync = rp_is_sync(self->frame->rax);
    on_syscall(self);
    int64_t result = self->frame->rax;
    turn_to(self);
    if (is_sync && call.operation != RP_SYNC_UNLOCK &&
        (result >= 0 || (call.operation == RP_SYNC_WAIT && result != -EPERM)))
        tell(self, call);
}

// Returns whether the frame has values for rcx and r11, which takes a slower way back.
bool on_observed_syscall(struct thread *self)
{
    uint32_t hook = self->block->hook;
    bool is_access = hook > RP_HOOK_POLL;
    if (is_tracing && is_access)
        complete_rewritten_hook(self);
    catch_up(self);
    if (!hook) {
        observe_call(self);
        return false;
    }
    uint64_t address = self->block->address;
    bool has_passed = is_tracing && is_access && pass_if_permitted(self);
    if (!has_passed)
        on_syscall(self);
    if (is_access)
        observe_access(self, address, hook_as_done(self, hook),
                       is_tracing && hasten_hook(self, hook));
    return has_passed;
}

bool on_observed_fault(struct thread *self)
{
    if (!is_tracing)
        return false;
    bool is_log_full = suspend_logging(self->frame);
    catch_up(self);
    if (is_log_full)
        resume_logging(self->frame);
    return is_log_full;
}

static struct act act_from(const struct access *access, uint64_t address)
{
    unsigned operation = access->manner / MANNER_OPERATION;
    uint32_t deed = (access->manner & MANNER_ATOMIC ? DEED_ATOMIC_READ : DEED_READ) +
                    !!(access->manner & MANNER_WRITES);
    if (access->manner & MANNER_FREES)
        return (struct act){DEED_FREE, access->thread, access->origin, address, 0};
    return (struct act){operation ? RP_SYNC_INIT + operation - 1 : deed, access->thread,
                        access->origin, (address & -8ul) + __builtin_ctz(access->bytes),
                        32 - __builtin_clz(access->bytes) - __builtin_ctz(access->bytes)};
}

static void end_with_race(uint64_t address, const struct access *earlier,
                          const struct access *later)
{
    struct finding finding = {
        OUTCOME_RACE, CAUSE_DATA_RACE, {act_from(later, address), act_from(earlier, address)}};
    struct block block = is_checking(CHECK_HEAP) ? block_at(address) : (struct block){0};
    if (block.header && address < block.slot_end)
        finding.acts[2] = (struct act){DEED_ALLOCATE, block.header->allocator,
                                       block.header->allocated_at, block.start, block.size};
    end_with_finding(latest, &finding);
}

static void choose_observers(void)
{
    is_tracing = start_tracing();
    is_detecting = is_checking(CHECK_RACES);
    is_observing = is_tracing || is_detecting;
    if (!is_observing)
        return;
    detector =
        (struct detector){settings.own_data_start, settings.own_data_end, settings.own_bss_start};
    on_race = end_with_race;
    observer = (struct observer){observe_copy, observe_edge, observe_block};
    step_unobserved = scheduler.step;
    scheduler.step = step;
}

bool start_observing(struct cpu *cpu)
{
    if (cpu->index == 0)
        choose_observers();
    if (is_tracing)
        start_logging(cpu);
    return is_observing;
}
