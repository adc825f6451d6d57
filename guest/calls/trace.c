// Traces a serial replay's accesses and synchronisation, without changing the run.
//
// The program is shown no permits, so every hook enters the kernel, and by another entry than
// usual. An access that the true permits allow is traced and returns at once, with no step. One CPU
// runs at a time, so all can share one stream, in the order in which things happen.
#include "calls/trace.h"

#include "calls/call.h"
#include "calls/trap.h"
#include "kernel/paging.h"

#define TRUE_PERMITS (1ul << 30) // in lines, past all that a hook can look at
#define MOST_FRAMES 32
#define CACHE_BITS 12
#define TRAP_FLAG 0x100
#define ZERO_FLAG 0x40

struct access {
    uint64_t address, pc;
    uint32_t hook;
};

static struct tracer {
    const struct thread *thread; // of the latest entry
    uint64_t next_stack;
    uint64_t eras;          // a thread's era ends when it may have let others see what it did
    uint64_t atomic_writes; // by any thread
    struct access pending;  // a compare-and-swap that is being stepped through
    uint64_t stepped_from;
    struct {
        uint64_t era, id_plus_one;
    } threads[RP_MAX_THREADS];
    struct {
        uint64_t address, pc, era, atomic_writes;
    } seen[1 << CACHE_BITS];
    struct {
        uint64_t hash, number;
    } stacks[1 << CACHE_BITS];
} *tracer;

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return __builtin_rotateleft64(hash ^ value, 29) * 0x9e3779b97f4a7c15;
}

static void append(struct trace_entry entry)
{
    *(struct trace_entry *)rp_append(&rp_cpus[0], RP_LANE_INPUT, sizeof entry) = entry;
}

static void end_era(const struct thread *self)
{
    tracer->threads[self - threads].era = ++tracer->eras;
}

static void introduce(const struct thread *self)
{
    uint64_t *known = &tracer->threads[self - threads].id_plus_one;
    bool is_new = *known != self->id + 1ul;
    if (is_new)
        end_era(self);
    if (is_new || self != tracer->thread)
        append((struct trace_entry){is_new ? stack_top(self) : 0, self->id, .kind = TRACE_THREAD});
    *known = self->id + 1ul;
    tracer->thread = self;
}

// Whether `base` can be the frame pointer of a caller of the frame at `inner`.
static bool is_frame(const struct thread *thread, uint64_t base, uint64_t inner)
{
    uint64_t top = stack_top(thread);
    return base >= inner && base >= top - RP_STACK_SIZE && base <= top - 16;
}

static uint32_t stack_number(const struct thread *self, uint64_t pc)
{
    uint64_t pcs[MOST_FRAMES], hash = mix(0, pcs[0] = pc);
    unsigned depth = 1;
    uint64_t inner = self->frame->rsp, base = self->frame->rbp;
    for (; depth < MOST_FRAMES && is_frame(self, base, inner); depth++) {
        const uint64_t *link = (const uint64_t *)base;
        hash = mix(hash, pcs[depth] = link[1] - 1);
        inner = base + 16;
        base = link[0];
    }
    typeof(*tracer->stacks) *slot = &tracer->stacks[hash >> (64 - CACHE_BITS)];
    if (slot->hash != hash) {
        slot->hash = hash;
        slot->number = tracer->next_stack++;
        for (unsigned index = 0; index < depth; index++)
            append((struct trace_entry){pcs[index], .stack = slot->number, .kind = TRACE_FRAME});
    }
    return slot->number;
}

// So that the harness can name a local variable. Its owner is in the kernel, like all but `self`.
static void trace_owner(const struct thread *self, uint64_t address)
{
    const struct thread *owner = stack_owner(address);
    if (!owner || owner == self || !owner->frame)
        return;
    uint64_t pc = owner->frame->rip, inner = owner->frame->rsp, base = owner->frame->rbp;
    for (unsigned depth = 0; depth < MOST_FRAMES && is_frame(owner, base, inner); depth++) {
        if (address < base) {
            append((struct trace_entry){base, pc - 1, .kind = TRACE_OWNER});
            return;
        }
        const uint64_t *link = (const uint64_t *)base;
        pc = link[1];
        inner = base + 16;
        base = link[0];
    }
}

// The same access again within an era can show no new race.
static bool is_repeated(const struct thread *self, struct access access)
{
    uint64_t era = tracer->threads[self - threads].era;
    uint64_t atomic_writes = access.hook & RP_HOOK_ATOMIC ? tracer->atomic_writes : 0;
    typeof(*tracer->seen) *slot =
        &tracer->seen[mix(mix(era, access.pc), access.address) >> (64 - CACHE_BITS)];
    if (slot->address == access.address && slot->pc == access.pc && slot->era == era &&
        slot->atomic_writes == atomic_writes)
        return true;
    *slot = (typeof(*slot)){access.address, access.pc, era, atomic_writes};
    return false;
}

static void trace_access(const struct thread *self, struct access access)
{
    uint64_t size = access.hook >> RP_HOOK_SIZE_SHIFT;
    if (!program_may_access(access.address, size, access.hook & RP_HOOK_WRITE))
        return;
    introduce(self);
    if (access.hook & RP_HOOK_ATOMIC && access.hook & (RP_HOOK_WRITE | RP_HOOK_FENCE)) {
        end_era(self);
        tracer->atomic_writes++;
    } else if (is_repeated(self, access)) {
        return;
    }
    uint32_t stack = stack_number(self, access.pc);
    trace_owner(self, access.address);
    append((struct trace_entry){access.address, size, stack, TRACE_ACCESS, access.hook, 0});
}

// Leaves rcx and r11 as rp_access in guest/runtime/hooks.inc would: a program can spill them.
static bool pass_if_permitted(struct thread *self, struct access access)
{
    bool write = access.hook & RP_HOOK_WRITE;
    uint64_t line = access.address / LINE_SIZE % (RP_USER_END / LINE_SIZE);
    uint64_t permit = self->cpu->permits[line][write];
    uint64_t reach = access.address % LINE_SIZE + (access.hook >> RP_HOOK_SIZE_SHIFT);
    if (reach > permit)
        return false;
    self->block->hook = 0;
    self->frame->rcx = reach;
    self->frame->r11 = permit;
    return true;
}

static void trace_hook(struct thread *self)
{
    struct access access = {self->block->address, self->frame->rip - 2, self->block->hook};
    if (!pass_if_permitted(self, access))
        on_syscall(self);
    if (access.hook & RP_HOOK_COMPARE) {
        tracer->pending = access;
        tracer->stepped_from = self->frame->rip;
        self->frame->rflags |= TRAP_FLAG;
    } else {
        trace_access(self, access);
    }
}

static bool is_compare_and_swap(const uint8_t *code)
{
    while (*code == 0xf0 || *code == 0x66 || *code == 0x64 || *code >> 4 == 4) // prefixes
        code++;
    return code[0] == 0x0f && (code[1] == 0xb0 || code[1] == 0xb1 || code[1] == 0xc7);
}

// Only the zero flag after the instruction tells whether a compare-and-swap wrote.
static void step_to_result(struct thread *self)
{
    struct frame *frame = self->frame;
    if (!is_compare_and_swap((const uint8_t *)tracer->stepped_from)) {
        tracer->stepped_from = frame->rip;
        return;
    }
    frame->rflags &= ~TRAP_FLAG;
    tracer->stepped_from = 0;
    if (!(frame->rflags & ZERO_FLAG))
        tracer->pending.hook &= ~(RP_HOOK_WRITE | RP_HOOK_RELEASE);
    trace_access(self, tracer->pending);
}

// A release is traced before it happens and an acquisition after, so no order is missed.
static void trace_synchronisation(struct thread *self)
{
    const struct frame *frame = self->frame;
    struct trace_entry call = {frame->rdi, frame->rsi, 0, TRACE_CALL, frame->rdx, frame->rax};
    introduce(self);
    if (call.operation == RP_SYNC_UNLOCK && call.bits & RP_INTERNAL && call.value) {
        uint64_t size = frame->r10;
        uint32_t stack = stack_number(self, frame->rip - 2);
        append((struct trace_entry){call.value, size, stack,
                                    .kind = size ? TRACE_ALLOCATE : TRACE_FREE});
    } else if (call.operation <= RP_SYNC_BARRIER && !(call.bits & RP_INTERNAL)) {
        call.stack = stack_number(self, frame->rip - 2) + 1;
        trace_owner(self, call.address);
    }
    append(call);
    on_syscall(self);
    end_era(self);
    int64_t result = frame->rax;
    if (result >= 0 || (call.operation == RP_SYNC_WAIT && result != -EPERM)) {
        introduce(self);
        call.kind = TRACE_RETURN;
        append(call);
    }
}

// The kernel's own accesses to the program's buffers.
static void trace_copy(struct thread *self, uint64_t address, uint64_t size, bool write)
{
    uint32_t hook = (write ? RP_HOOK_WRITE : RP_HOOK_READ) | size << RP_HOOK_SIZE_SHIFT;
    end_era(self); // its size varies
    trace_access(self, (struct access){address, self->frame->rip - 2, hook});
}

// A pipe, a file or a signal orders threads as a semaphore does, at an address that none can have.
static void trace_edge(struct thread *self, uint64_t key, bool is_release)
{
    introduce(self);
    append((struct trace_entry){RP_USER_END + key, .kind = is_release ? TRACE_CALL : TRACE_RETURN,
                                .operation = is_release ? RP_SYNC_SEM_POST : RP_SYNC_SEM_WAIT});
    end_era(self);
}

bool start_tracing(struct cpu *cpu)
{
    if (cpu->index == 0 && rp_config.mode == RP_MODE_REPLAY &&
        rp_file_find("opt/ringprint/trace")) {
        tracer = allocate(sizeof *tracer);
        observer = (struct observer){trace_copy, trace_edge};
    }
    if (tracer)
        cpu->permits += TRUE_PERMITS;
    return tracer;
}

bool on_traced_trap(struct thread *self)
{
    const struct frame *frame = self->frame;
    if (tracer && frame->vector == VECTOR_STEP && tracer->stepped_from)
        step_to_result(self);
    else if (frame->vector != VECTOR_TRACED)
        return false;
    else if (self->block->hook == RP_HOOK_POLL)
        on_syscall(self);
    else if (self->block->hook)
        trace_hook(self);
    else if (rp_is_sync(frame->rax))
        trace_synchronisation(self);
    else
        on_syscall(self);
    return true;
}
