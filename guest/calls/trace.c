// Writes the trace, with the stack of each access and call. All CPUs share CPU 0's stream.
#include "calls/trace.h"

#include "kernel/access.h"

#define MOST_FRAMES 32
#define STACK_BITS 12
#define LEAST_LOG_WORDS 4

uint64_t traced_accesses;

static uint32_t next_stack;
static struct known_stack {
    uint64_t hash, number;
} *known_stacks;

void prepare_stacks(void)
{
    known_stacks = allocate(sizeof *known_stacks << STACK_BITS);
}

bool start_tracing(void)
{
    if (rp_config.mode == RP_MODE_REPLAY && rp_file_find(TRACE_FILE))
        prepare_stacks();
    return known_stacks;
}

void append_to_trace(struct trace_entry entry)
{
    *(struct trace_entry *)rp_append(&rp_cpus[0], RP_LANE_INPUT, sizeof entry) = entry;
}

// In pieces that fill the lane, since the harness gets each part of the ring by itself.
void append_log(const uint64_t *words, size_t count)
{
    traced_accesses += count;
    for (size_t piece; count; count -= piece, words += piece) {
        size_t room = rp_cpus[0].lanes[RP_LANE_INPUT].end - rp_cpus[0].lanes[RP_LANE_INPUT].next;
        room -= min(room, sizeof(struct trace_entry));
        piece = min(count, max(room / sizeof *words, LEAST_LOG_WORDS));
        struct trace_entry *entry =
            rp_append(&rp_cpus[0], RP_LANE_INPUT, sizeof *entry + piece * sizeof *words);
        *entry = (struct trace_entry){.value = piece, .kind = TRACE_LOG};
        uint64_t *copy = (uint64_t *)(entry + 1);
#pragma clang loop unroll_count(16)
        for (size_t index = 0; index < piece; index++)
            copy[index] = words[index];
    }
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    return __builtin_rotateleft64(hash ^ value, 29) * 0x9e3779b97f4a7c15;
}

// Whether `base` can be the frame pointer of a caller of the frame at `inner`.
static bool is_frame(const struct thread *thread, uint64_t base, uint64_t inner)
{
    uint64_t top = stack_top(thread);
    return (base >= max(inner, top - RP_STACK_SIZE)) & (base <= top - 16);
}

INLINED uint32_t number_stack(const struct thread *self, stack_teller *tell)
{
    uint64_t pcs[MOST_FRAMES], hash = mix(0, pcs[0] = self->frame->rip - 2);
    unsigned depth = 1;
    uint64_t inner = self->frame->rsp, base = self->frame->rbp;
    for (; depth < MOST_FRAMES && is_frame(self, base, inner); depth++) {
        const uint64_t *link = (const uint64_t *)base;
        hash = mix(hash, pcs[depth] = link[1] - 1);
        inner = base + 16;
        base = link[0];
    }
    struct known_stack *known = &known_stacks[hash >> (64 - STACK_BITS)];
    if (known->hash != hash) {
        *known = (struct known_stack){hash, next_stack++};
        tell(known->number, pcs, depth);
    }
    return known->number;
}

static void trace_frames(uint32_t stack, const uint64_t *pcs, unsigned depth)
{
    for (unsigned index = 0; index < depth; index++)
        append_to_trace((struct trace_entry){pcs[index], .stack = stack, .kind = TRACE_FRAME});
}

uint32_t trace_stack(const struct thread *self)
{
    return number_stack(self, trace_frames);
}

struct owning_frame frame_with(const struct thread *owner, uint64_t address)
{
    if (!owner->frame)
        return (struct owning_frame){0};
    uint64_t pc = owner->frame->rip, inner = owner->frame->rsp, base = owner->frame->rbp;
    for (unsigned depth = 0; depth < MOST_FRAMES && is_frame(owner, base, inner); depth++) {
        if (address < base)
            return (struct owning_frame){base, pc - 1, base - inner};
        const uint64_t *link = (const uint64_t *)base;
        pc = link[1];
        inner = base + 16;
        base = link[0];
    }
    return (struct owning_frame){0};
}

void trace_owner(const struct thread *self, uint64_t address)
{
    const struct thread *owner = stack_owner(address);
    if (!owner || owner == self)
        return;
    struct owning_frame frame = frame_with(owner, address);
    if (frame.base)
        append_to_trace((struct trace_entry){frame.base, frame.pc, .kind = TRACE_OWNER});
}

void trace_access(const struct thread *self, uint64_t address, uint32_t hook, bool is_quick)
{
    traced_accesses++;
    uint32_t stack = is_quick ? self->frame->rip - 2 : trace_stack(self);
    if (!is_quick)
        trace_owner(self, address);
    append_to_trace((struct trace_entry){address, hook >> RP_HOOK_SIZE_SHIFT, stack,
                                         is_quick ? TRACE_QUICK : TRACE_ACCESS, hook,
                                         place_of(self)});
}
