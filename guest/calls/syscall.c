// The calls that are not synchronisation. Each is one event, under the kernel's stripe; the
// program's buffers are copied before and after, since a copy may need the directory.
#include "calls/syscall.h"

#include "calls/memory.h"
#include "calls/paths.h"
#include "calls/policy.h"
#include "calls/signals.h"
#include "calls/table.h"
#include "kernel/dispatch.h"
#include "kernel/ending.h"
#include "kernel/lines.h"
#include "kernel/log.h"
#include "kernel/paging.h"
#include "recorder/perturbations.h"

#define SYSCALL_SIZE 2 // the instruction's

// What a call puts to the policy. It stops at the first denial.
struct petition {
    unsigned count;
    uint64_t clock;
    struct request requests[2];
    struct decision decisions[2];
};

static void ask(struct petition *petition, const struct call *call, uint32_t what,
                struct resource resource)
{
    petition->decisions[petition->count] = (struct decision){0};
    petition->requests[petition->count++] =
        (struct request){what, call->self->id, resource, call->asked_size, 0};
}

static void draw_up(struct petition *petition, struct call *call)
{
    static const struct resource clocks[] = {{"realtime", 8, false}, {"monotonic", 9, false}};
    uint32_t what = call->type->asks;
    petition->count = petition->clock = 0;
    if (!what || (call->number == LINUX_MMAP && call->flags & MAP_ANONYMOUS))
        return;
    if (call->path_count) {
        name_paths(call);
        for (unsigned index = 0; index < call->path_count; index++)
            ask(petition, call, what, call->paths[index].name);
        if (call->type->perform == open_path && call->flags & (O_CREAT | O_TRUNC | O_TMPFILE))
            ask(petition, call, RP_SYS_WRITE, call->paths[0].name);
    } else if (call->has_descriptor) {
        const struct file *file = call->file;
        ask(petition, call, what, resource_of(file, call->descriptor));
        if (file && what == RP_SYS_READ && file->node->kind == NODE_RANDOM)
            ask(petition, call, RP_SYS_ENTROPY, (struct resource){0});
        else if (file && call->number == LINUX_MMAP && call->flags & MAP_SHARED && file->may_write)
            ask(petition, call, RP_SYS_WRITE, resource_of(file, call->descriptor));
    } else {
        ask(petition, call, what,
            what == RP_SYS_CLOCK ? clocks[call->arguments[0] != 0] : (struct resource){0});
    }
}

static bool is_granted(struct petition *petition, struct thread *self)
{
    if (!policy || !petition->count)
        return true;
    petition->clock = launch.epoch_ns + scheduler.now_ns(self);
    for (unsigned index = 0; index < petition->count; index++) {
        petition->requests[index].clock = petition->clock;
        petition->decisions[index] = decide(&petition->requests[index]);
        if (petition->decisions[index].ruling != RULING_ALLOWED) {
            petition->count = index + 1;
            return false;
        }
    }
    return true;
}

static uint32_t code_of(struct decision decision)
{
    return decision.ruling | decision.guard << GUARD_SHIFT;
}

// Whether the call's own entry, with a name after it, says all that it asked for.
static bool is_self_evident(const struct call *call, const struct petition *petition)
{
    if (call->number >= RP_LINUX_CALLS || petition->count > 1)
        return false;
    return !call->file || (uint64_t)stream_of(call->file->node) == call->descriptor;
}

static void log_details(struct call *call, const struct petition *petition, unsigned count)
{
    struct thread *self = call->self;
    const uint64_t *last = call->arguments + 3;
    if (call->number >= RP_LINUX_CALLS || last[0])
        log_detail(self, RP_DETAIL_ARGUMENTS, last, count);
    bool is_evident = is_self_evident(call, petition);
    for (unsigned index = 0; index < petition->count; index++) {
        const struct request *request = &petition->requests[index];
        struct decision decision = petition->decisions[index];
        uint64_t words[] = {request->syscall, request->resource.is_file, request->size};
        if (!is_evident)
            log_detail(self, RP_DETAIL_REQUEST, words,
                       code_of(decision) | (uint64_t)decision.grant << 32);
        if (!is_evident || policy || call->path_count)
            log_text(self, request->resource.name, request->resource.length);
    }
}

static unsigned argument_count(const struct call_type *type)
{
    unsigned count = 0;
    while (type->letters[count])
        count++;
    return count;
}

// Returns the result, which a perturbation may have changed.
static int64_t log_call(struct call *call, const struct petition *petition, int64_t result)
{
    struct thread *self = call->self;
    size_t moved = call->moves_bytes ? max(result, 0) : 0;
    rp_perturb_call(self->log, &result, call->buffer, moved);
    if (is_only_counted(self->log))
        return result;
    struct rp_syscall_entry entry = {.number = call->number, .result = result};
    memcpy(entry.arguments, call->arguments, sizeof entry.arguments);
    if (petition->count) {
        entry.decision = code_of(petition->decisions[petition->count - 1]);
        entry.grant = petition->decisions[petition->count - 1].grant;
        entry.clock = petition->clock;
    }
    log_syscall(self->log, self, entry);
    log_details(call, petition, argument_count(call->type));
    rp_log_io(self->log, call->channel, call->buffer, moved);
    return result;
}

// Returns an error if it was cut short, with the time that is left in rdx.
static int sleep(struct thread *self, uint64_t duration)
{
    uint64_t deadline = scheduler.now_ns(self) + min(duration, INT64_MAX);
    int error = wait_or_interrupt(self, NULL, deadline, MAY_FAIL | MAY_CANCEL);
    if (error == -ETIMEDOUT)
        return 0;
    uint64_t now = scheduler.now_ns(self);
    self->frame->rdx = deadline - min(deadline, now);
    return error;
}

// What a call does after its event: it may take the thread off its CPU, or end the run.
static int conclude(struct call *call, int64_t result)
{
    struct thread *self = call->self;
    uint64_t argument = call->arguments[0];
    switch (call->number) {
    case RP_SYS_EXIT:
        end_run(self, (struct ending){self, OUTCOME_EXIT, .status = argument & 0xff});
    case RP_SYS_ABORT:
        end_run(self, (struct ending){self, OUTCOME_ASSERT, STATUS_ABORTED,
                                      .cause = argument ? CAUSE_NONE : CAUSE_ABORT});
    case RP_SYS_READ:
        if (settings.lacks_stdin && call->file && call->file->node == streams[0])
            time_out(self, CAUSE_NONE);
        break;
    case RP_SYS_WRITE:
        if (result > 0 && call->file->node->kind == NODE_CONSOLE)
            scheduler.output(call->channel, call->buffer, result);
        break;
    case RP_SYS_SLEEP:
        return sleep(self, argument);
    case RP_SYS_YIELD:
        give_way(self, REASON_YIELD);
        break;
    }
    if (result == -ENOSYS && call->number >= RP_LINUX_CALLS)
        end_run(self, (struct ending){self, OUTCOME_FAULT, STATUS_MISSING, CAUSE_MISSING_CALL,
                                      .address = call->number - RP_LINUX_CALLS});
    return 0;
}

static void rejoin_others(struct call *call)
{
    if (call->is_alone && scheduler.is_parallel)
        resume_others(call->self);
    call->is_alone = false;
}

static bool is_cancellation_point(const struct call *call)
{
    return call->type->traits & CANCELS || call->cancels ||
           (call->moves_bytes && call->flags & RP_CANCELLABLE);
}

// Takes the kernel's stripe, and has one try. The file is the call's from its first try on, even
// if another thread closes the descriptor.
static int64_t attempt(struct call *call, struct petition *petition, bool is_alone)
{
    struct thread *self = call->self;
    const struct call_type *type = call->type;
    int error = fetch_arguments(call);
    call->is_alone = is_alone;
    if (is_alone && scheduler.is_parallel)
        stop_others(self);
    lock_kernel(self);
    if (run_ended) { // a process that has ended has no more effects
        rejoin_others(call);
        unlock_kernel(self);
        park(self);
    }
    if (call->has_descriptor && !call->file && (call->file = file_of(call->descriptor)))
        call->file->users++;
    self->awaited_by = call->number;
    self->awaited = call->arguments[0];
    self->awaited_object = NULL;
    self->signals.awaited = 0;
    draw_up(petition, call);
    if (!is_granted(petition, self))
        return -EACCES;
    if (is_cancellation_point(call) && heeds_cancelling(self))
        return -ECANCELED;
    if (call->has_descriptor && !call->file && !(type->traits & ANY_FILE))
        return -EBADF;
    if (error || !type->perform)
        return error ?: -ENOSYS;
    uint64_t changes_before = name_changes;
    int64_t result = type->perform(call);
    note_names(call, name_changes != changes_before);
    return result;
}

static int64_t run_call(struct call *call)
{
    struct thread *self = call->self;
    const struct call_type *type = call->type = type_of(call->number);
    struct petition petition;
    call->deadline = NEVER;
    int64_t result = attempt(call, &petition, type->traits & RUNS_ALONE);
    while (result == MUST_WAIT || result == MUST_BE_ALONE) {
        for (unsigned index = 0; policy && index < petition.count; index++)
            refund(petition.decisions[index]);
        rejoin_others(call);
        unsigned openness = (type->traits & RESTARTS ? MAY_RESTART : MAY_FAIL) |
                            (is_cancellation_point(call) ? MAY_CANCEL : 0);
        if (result == MUST_WAIT)
            call->wait_error = wait_or_interrupt(self, call->queue, call->deadline, openness);
        unlock_kernel(self);
        result = attempt(call, &petition, result == MUST_BE_ALONE);
    }
    if (call->is_alone)
        refresh_tlb(&self->cpu->paging_version);
    rejoin_others(call);

    int64_t told = log_call(call, &petition, result);
    told = conclude(call, result) ?: told;
    if (call->file)
        release_file(call->file);
    unlock_kernel(self);

    if (call->moves_bytes || result < 0)
        call->out.size = min(call->out.size, (uint64_t)max(result, 0));
    return copy_out(self, call->out, call->buffer) ?: told;
}

OUTLINED int64_t system_call(struct thread *self)
{
    const struct frame *frame = self->frame;
    const struct call_type *type = type_of(frame->rax);
    // A signal that came just before a call is handled before it, and so does not end its wait.
    if (self->has_signal && type->traits & (RESTARTS | CANCELS)) {
        self->frame->rcx = self->frame->rip -= SYSCALL_SIZE;
        return frame->rax;
    }
    // The other numbers include those of the kernel's own events, which a program cannot forge.
    bool is_known = type->perform || frame->rax - RP_LINUX_CALLS < RP_LINUX_CALLS;
    struct call call = {.self = self, .number = is_known ? frame->rax : 0};
    const uint64_t registers[] = {frame->rdi, frame->rsi, frame->rdx,
                                  frame->r10, frame->r8,  frame->r9};
    for (unsigned index = 0; is_known && type->letters[index]; index++)
        call.arguments[index] = registers[index];
    return run_call(&call);
}

// The cycle counter is the monotonic clock. It has no way to fail, so a denial reads as zero.
void emulate_rdtsc(struct thread *self)
{
    struct call call = {.self = self, .number = RP_SYS_CLOCK, .arguments = {1}};
    scheduler.step(self, RP_HOOK_POLL, 0);
    int64_t result = run_call(&call);
    uint64_t now = result == -EACCES ? 0 : result;
    self->frame->rax = (uint32_t)now;
    self->frame->rdx = now >> 32;
}
