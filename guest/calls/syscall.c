// The calls that are not synchronisation. Each is one event, under the kernel's stripe; the
// program's buffers are copied before and after, since a copy may need the directory.
#include "calls/syscall.h"

#include "calls/errors.h"
#include "calls/files.h"
#include "calls/policy.h"
#include "kernel/dispatch.h"
#include "kernel/ending.h"
#include "kernel/log.h"
#include "kernel/paging.h"
#include "kernel/program.h"
#include "recorder/perturbations.h"

static RUN_STATE uint64_t draws; // of entropy

struct call {
    struct thread *self;
    struct rp_syscall_entry entry;
    uint8_t *buffer;  // the CPU's, which serves as long as the thread does not block
    uint64_t address; // of the program's buffer
    size_t size;      // of that buffer, then of the bytes that went to or came from a device
    uint16_t channel;
    bool is_incoming;
    struct resource resource; // named in the event: a path, and under a policy any other
};

static const uint8_t argument_counts[] = {
    [RP_SYS_EXIT] = 1,    [RP_SYS_ABORT] = 1, [RP_SYS_WRITE] = 3, [RP_SYS_READ] = 3,
    [RP_SYS_OPEN] = 3,    [RP_SYS_CLOSE] = 1, [RP_SYS_SEEK] = 3,  [RP_SYS_CLOCK] = 1,
    [RP_SYS_ENTROPY] = 2, [RP_SYS_SPAWN] = 3, [RP_SYS_SLEEP] = 1, [RP_SYS_GROW] = 1,
};

static void copy_buffer(const struct call *call)
{
    if (scheduler.before_copy)
        scheduler.before_copy(call->self, call->address, call->size, call->is_incoming);
    if (call->is_incoming)
        memcpy((void *)call->address, call->buffer, call->size);
    else
        memcpy(call->buffer, (const void *)call->address, call->size);
}

// Checks the program's buffer, and fetches it if the call reads it.
static int prepare(struct call *call)
{
    const uint64_t *arguments = call->entry.arguments;
    switch (call->entry.number) {
    case RP_SYS_READ:
        call->is_incoming = true;
        __attribute__((fallthrough));
    case RP_SYS_WRITE:
        call->channel = arguments[0];
        call->address = arguments[1];
        call->size = min(arguments[2], RP_MAX_TRANSFER);
        break;
    case RP_SYS_ENTROPY:
        call->is_incoming = true;
        call->channel = CHANNEL_ENTROPY;
        call->address = arguments[0];
        call->size = min(arguments[1], RP_MAX_TRANSFER);
        break;
    case RP_SYS_OPEN:
        if (arguments[1] > RP_MAX_PATH)
            return -ENAMETOOLONG;
        call->address = arguments[0];
        call->size = arguments[1];
        break;
    }
    if (!call->size)
        return 0;
    if (!program_may_access(call->address, call->size, call->is_incoming))
        return -EFAULT;
    if (!call->is_incoming)
        copy_buffer(call);
    return 0;
}

// Puts a call that reaches outside the program to the policy, and notes the decision in its event.
static bool is_permitted(struct call *call)
{
    static const struct resource clocks[] = {{"realtime", 8, false}, {"monotonic", 9, false}};
    struct rp_syscall_entry *entry = &call->entry;
    struct request request = {.syscall = entry->number, .thread = call->self->id};
    switch (entry->number) {
    case RP_SYS_READ:
    case RP_SYS_WRITE:
        call->resource = resource_of(entry->arguments[0]);
        request.size = entry->arguments[2];
        break;
    case RP_SYS_OPEN:
        call->resource.is_file = true;
        break;
    case RP_SYS_CLOCK:
        call->resource = clocks[entry->arguments[0] != 0];
        break;
    case RP_SYS_ENTROPY:
        request.size = entry->arguments[1];
        break;
    case RP_SYS_SPAWN:
        break;
    default:
        return true;
    }
    request.resource = call->resource;
    request.clock = entry->clock = launch.epoch_ns + scheduler.now_ns(call->self);
    struct decision decision = decide(&request);
    entry->decision = decision.ruling | decision.guard << GUARD_SHIFT;
    entry->grant = decision.grant;
    return decision.ruling == RULING_ALLOWED;
}

static int64_t fill_with_entropy(struct call *call)
{
    for (size_t done = 0; done < call->size; done += 8) {
        uint64_t state = launch.seed ^ ++draws * 0xd1342543de82ef95;
        if (!launch.seeded_entropy)
            state ^= launch.host_entropy + __builtin_ia32_rdtsc();
        *(uint64_t *)(call->buffer + done) = next_random(&state);
    }
    if (!launch.seeded_entropy)
        rp_input(call->self->cpu->order, call->buffer, call->size);
    return call->size;
}

static int64_t spawn(struct thread *self, const uint64_t *arguments)
{
    if (arguments[0] >= launch.data_start)
        return -EFAULT;
    struct thread *thread = create_thread(arguments[0], arguments[1], arguments[2]);
    if (!thread)
        return -EAGAIN;
    thread->pc = self->pc;
    // It inherits the rounding modes and masks, which the kernel has left as the caller had them.
    struct vector_state *vectors = &thread->vectors;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(vectors->mxcsr), "=m"(vectors->x87_control));
    return thread->id;
}

static int64_t grow_heap(uint64_t size)
{
    if (size > heap_limit() - heap_end)
        return -ENOMEM;
    heap_end += size;
    return heap_end - size;
}

static int64_t perform(struct call *call)
{
    struct thread *self = call->self;
    const uint64_t *arguments = call->entry.arguments;
    switch (call->entry.number) {
    case RP_SYS_WRITE:
        return arguments[0] == 1 || arguments[0] == 2 ? (int64_t)call->size : -EBADF;
    case RP_SYS_READ:
        return read_file(self->cpu, arguments[0], call->size);
    case RP_SYS_OPEN:
        return open_file((const char *)call->buffer, call->size, arguments[2]);
    case RP_SYS_CLOSE:
        return close_file(arguments[0]);
    case RP_SYS_SEEK:
        return seek_file(arguments[0], arguments[1], arguments[2]);
    case RP_SYS_CLOCK:
        return scheduler.now_ns(self) + (arguments[0] ? 0 : launch.epoch_ns);
    case RP_SYS_ENTROPY:
        return fill_with_entropy(call);
    case RP_SYS_SPAWN:
        return spawn(self, arguments);
    case RP_SYS_GETPID:
        return 1;
    case RP_SYS_CPUS:
        return rp_config.cpus;
    case RP_SYS_GROW:
        return grow_heap(arguments[0]);
    case RP_SYS_EXIT:
    case RP_SYS_ABORT:
    case RP_SYS_SLEEP:
    case RP_SYS_YIELD:
        return 0;
    default:
        return -ENOSYS;
    }
}

static void log_call(struct call *call, bool has_path)
{
    struct thread *self = call->self;
    rp_perturb_call(self->log, &call->entry.result, call->buffer, has_path ? 0 : call->size);
    log_syscall(self->log, self, call->entry);
    if (call->resource.length)
        log_text(self, call->resource.name, call->resource.length);
    if (is_logging() && !has_path)
        rp_log_io(self->log, call->channel, call->buffer, call->size);
}

// What a call does after its event: it may take the thread off its CPU, or end the run.
static void conclude(struct call *call)
{
    struct thread *self = call->self;
    uint64_t argument = call->entry.arguments[0];
    switch (call->entry.number) {
    case RP_SYS_EXIT:
        end_run(self, (struct ending){self, OUTCOME_EXIT, .status = argument & 0xff});
    case RP_SYS_ABORT:
        end_run(self, (struct ending){self, OUTCOME_ASSERT, STATUS_ABORTED,
                                      .cause = argument ? CAUSE_NONE : CAUSE_ABORT});
    case RP_SYS_WRITE:
        scheduler.output(argument, call->buffer, call->size);
        break;
    case RP_SYS_SLEEP:
        block(self, NULL, scheduler.now_ns(self) + min(argument, INT64_MAX));
        break;
    case RP_SYS_YIELD:
        give_way(self, REASON_YIELD);
        break;
    }
}

static int64_t run_call(struct call *call)
{
    struct thread *self = call->self;
    call->buffer = self->cpu->transfer;
    int error = prepare(call);

    lock_kernel(self);
    if (run_ended) { // a process that has ended has no more effects
        unlock_kernel(self);
        park(self);
    }
    bool has_path = call->entry.number == RP_SYS_OPEN && !error;
    if (has_path)
        call->resource = (struct resource){(const char *)call->buffer, call->size, true};
    if (rp_rarely(policy) && !is_permitted(call))
        error = -EACCES;
    int64_t result = call->entry.result = error ?: perform(call);
    if (call->size && !has_path)
        call->size = max(result, 0);
    log_call(call, has_path);
    conclude(call);
    unlock_kernel(self);

    if (call->is_incoming)
        copy_buffer(call);
    return call->entry.result;
}

OUTLINED int64_t system_call(struct thread *self)
{
    const struct frame *frame = self->frame;
    // The numbers past RP_SYS_GROW mark the kernel's own events, which a program cannot forge.
    uint32_t number = frame->rax <= RP_SYS_GROW ? frame->rax : 0;
    struct call call = {.self = self, .entry.number = number};
    const uint64_t registers[] = {frame->rdi, frame->rsi, frame->rdx};
    for (unsigned index = 0; index < argument_counts[number]; index++)
        call.entry.arguments[index] = registers[index];
    return run_call(&call);
}

// The cycle counter is the monotonic clock. It has no way to fail, so a denial reads as zero.
void emulate_rdtsc(struct thread *self)
{
    struct call call = {.self = self, .entry = {.number = RP_SYS_CLOCK, .arguments = {1}}};
    scheduler.step(self, RP_HOOK_POLL, 0);
    int64_t result = run_call(&call);
    uint64_t now = result == -EACCES ? 0 : result;
    self->frame->rax = (uint32_t)now;
    self->frame->rdx = now >> 32;
}
