// Orders accesses to the program's memory, by letting CPUs own its 64-byte lines.
//
// A line has one writer or many readers, and a CPU's permits say which it is. A hook that finds no
// permit enters the kernel to claim the line. Permits are taken away only under the token of their
// CPU, which that CPU gives up only at safepoints. So the recorded order of the directory and the
// tokens determines what every load sees, and an access to an owned line costs no step.
//
// Taking a line away means waiting for its holder's next safepoint, which is far off if the host
// is not running that vCPU. So a CPU gives back, at its next poll, the lines that wander: those
// that one CPU after another writes, such as the data under a mutex.
//
// A thread's stack is different, since spills and return addresses have no hooks. The thread owns
// all of it whenever it runs. Others borrow lines of it only in between, and it recalls them
// before it goes on. That way even a dangling pointer into a stack replays exactly.
#include "kernel/lines.h"

#include "kernel/apic.h"
#include "kernel/paging.h"

#define EXCLUSIVE (1u << RP_MAX_CPUS) // the bits below it are the CPUs that hold the line
#define GIVEN_BACK (EXCLUSIVE << 1)   // of a free line; the bits above it say by which CPU
#define WANDERING_DOUBT 16            // one claim in this many assumes that it has stopped
#define LINES_AHEAD 16                // a claim takes along the free lines up to this boundary
#define JITTERY_CLAIMS 256 // how many of a CPU's contended claims count as early in a run

static uint32_t *const directory = (uint32_t *)DIRECTORY_BASE;
static struct rp_stripe directory_stripe;

struct claim {
    struct cpu *cpu;
    uint32_t tokens; // of other CPUs, held until the claim ends
};

static uint32_t given_back_by(const struct cpu *cpu)
{
    return GIVEN_BACK | cpu->index * 2 * GIVEN_BACK;
}

static void take_tokens(struct claim *claim, uint32_t wanted)
{
    wanted &= ~(claim->tokens | 1u << claim->cpu->index) % EXCLUSIVE;
    claim->tokens |= wanted;
    for (; wanted; wanted &= wanted - 1)
        rp_acquire(claim->cpu->order, &cpus[__builtin_ctz(wanted)].token);
}

// A permit reaches into the next line if that is permitted too, so that an access may straddle.
static void set_permit(struct cpu *cpu, uint64_t line, bool read, bool write)
{
    uint16_t *permit = (uint16_t *)cpu->permits[line];
    // Low byte for reading, high byte for writing: 1 where there is a permit.
    unsigned own = read | write << 8;
    unsigned before = (permit[-1] >> 6 | permit[-1] >> 7) & 0x101;
    unsigned after = (permit[1] >> 6 | permit[1] >> 7) & 0x101;
    permit[0] = (own + (own & after)) * LINE_SIZE;
    permit[-1] = (before + (before & own)) * LINE_SIZE;
}

static void restrict_holders(struct claim *claim, uint64_t line, bool may_read)
{
    uint32_t holders = directory[line] % EXCLUSIVE;
    take_tokens(claim, holders);
    directory[line] = may_read ? holders : 0;
    for (; holders; holders &= holders - 1)
        set_permit(&cpus[__builtin_ctz(holders)], line, may_read, false);
}

static void take_line(struct claim *claim, uint64_t line, bool write)
{
    uint32_t own = 1u << claim->cpu->index;
    directory[line] %= GIVEN_BACK;
    uint32_t others = directory[line] % EXCLUSIVE & ~own;
    if (others && (write || directory[line] & EXCLUSIVE))
        restrict_holders(claim, line, !write);
    write |= !others;
    directory[line] |= own | (write ? EXCLUSIVE : 0);
    set_permit(claim->cpu, line, true, write);
}

static void borrow(struct claim *claim, struct thread *owner, uint64_t first, uint64_t end)
{
    if (!owner->lent) {
        // The owner may be anywhere, and looks at `lent` under the token of whatever CPU it is on.
        take_tokens(claim, (1u << cpu_count) - 1);
        owner->lent = true;
        owner->lent_low = first;
        owner->lent_high = end;
    }
    owner->lent_low = min(owner->lent_low, first);
    owner->lent_high = max(owner->lent_high, end);
}

static void recall(struct claim *claim, struct thread *self)
{
    for (uint64_t line = self->lent_low; line < self->lent_high; line++)
        if (directory[line])
            restrict_holders(claim, line, false);
    self->lent = false;
}

// Takes along the next lines that nobody minds. A claim that goes on where an earlier one ended is
// a sweep over an array, and also takes them from the CPUs that it has stopped anyway.
static void take_ahead(struct claim *claim, uint64_t first, uint64_t line, bool write)
{
    struct cpu *cpu = claim->cpu;
    unsigned sweep = 0;
    while (sweep < SWEEPS && cpu->sweep_ends[sweep] - first > 1)
        sweep++;
    bool is_sweep = sweep < SWEEPS;
    uint32_t willing = 1u << cpu->index | (is_sweep ? claim->tokens : 0);
    for (; line % LINES_AHEAD; line++) {
        bool is_shared_read = !write && !(directory[line] & EXCLUSIVE);
        if (directory[line] % EXCLUSIVE & ~willing && !is_shared_read)
            break;
        take_line(claim, line, write);
    }
    cpu->sweep_ends[is_sweep ? sweep : cpu->sweeps++ % SWEEPS] = line;
}

// Asked before the line is taken. A line begins to wander when a write takes it from another CPU,
// and goes on for as long as each claim finds that another CPU gave it back. Whoever claims a free
// line may write it, so the kernel cannot see that the writes have stopped. Now and then it assumes
// so, or a line that is only read would wander for ever.
static bool is_wandering(struct cpu *cpu, uint64_t line, bool write)
{
    if (directory[line] & GIVEN_BACK)
        return directory[line] != given_back_by(cpu) && next_random(&cpu->random) % WANDERING_DOUBT;
    return write && directory[line] % EXCLUSIVE & ~(1u << cpu->index);
}

static void take_lines(struct claim *claim, uint64_t first, uint64_t end, bool write)
{
    struct cpu *cpu = claim->cpu;
    struct thread *owner = stack_owner(first * LINE_SIZE);
    if (owner)
        borrow(claim, owner, first, end);
    else if (cpu->wandering_count < MAX_WANDERING && is_wandering(cpu, first, write))
        cpu->wandering[cpu->wandering_count++] = first;
    for (uint64_t line = first; line < end; line++)
        take_line(claim, line, write);

    // Early in a run, some contended lines are good for one access, so that another CPU can come
    // between two accesses to the same line.
    if (claim->tokens && cpu->claims++ < JITTERY_CLAIMS && next_random(&cpu->random) % 2)
        set_permit(cpu, first, false, false);

    if (!owner)
        take_ahead(claim, first, end, write);
}

static void end_claim(struct claim claim)
{
    for (; claim.tokens; claim.tokens &= claim.tokens - 1)
        rp_release(claim.cpu->order, &cpus[__builtin_ctz(claim.tokens)].token);
    rp_release(claim.cpu->order, &directory_stripe);
}

static void exchange(struct thread *self, uint64_t first, uint64_t end, bool write, bool naps)
{
    struct cpu *cpu = self->cpu;
    struct claim claim = {cpu, 0};
    rp_release(cpu->order, &cpu->token);
    if (naps)
        jitter();
    rp_acquire(cpu->order, &directory_stripe);
    if (self->lent)
        recall(&claim, self);
    if (first < end)
        take_lines(&claim, first, end, write);
    // Before the directory is free again, so that the access happens before the next claim.
    rp_acquire(cpu->order, &cpu->token);
    refresh_tlb(&cpu->paging_version);
    end_claim(claim);
}

// The directory comes before any token, so this CPU first lets go of its own. Meanwhile another may
// take one of the lines, or borrow from the thread's stack, which the caller then has to recall.
OUTLINED void give_back_lines(struct cpu *cpu)
{
    rp_release(cpu->order, &cpu->token);
    rp_acquire(cpu->order, &directory_stripe);
    rp_acquire(cpu->order, &cpu->token);
    refresh_tlb(&cpu->paging_version);
    while (cpu->wandering_count) {
        uint64_t line = cpu->wandering[--cpu->wandering_count];
        if (directory[line] == (EXCLUSIVE | 1u << cpu->index)) {
            directory[line] = given_back_by(cpu);
            set_permit(cpu, line, false, false);
        }
    }
    rp_release(cpu->order, &directory_stripe);
}

void stop_others(struct thread *self)
{
    struct cpu *cpu = self->cpu;
    rp_release(cpu->order, &cpu->token);
    rp_acquire(cpu->order, &directory_stripe);
    take_tokens(&(struct claim){cpu, 0}, (1u << cpu_count) - 1);
    rp_acquire(cpu->order, &cpu->token);
    refresh_tlb(&cpu->paging_version);
}

void resume_others(struct thread *self)
{
    end_claim((struct claim){self->cpu, ((1u << cpu_count) - 1) & ~(1u << self->cpu->index)});
}

// Whoever wants the token holds the directory, so this CPU queues behind it. If nobody does, the
// signal was only meant to let the others get ahead (see live_signals), so it naps.
void lend_token(struct thread *self)
{
    exchange(self, 0, 0, false, !rp_replaying() && !rp_peek(self->cpu->token.waiters));
}

static void take_own_stack(struct cpu *cpu, uint64_t first, uint64_t end)
{
    first &= -LINES_AHEAD;
    end = (end + LINES_AHEAD - 1) & -LINES_AHEAD;
    memset(cpu->permits[first], 2 * LINE_SIZE, (end - first) * sizeof *cpu->permits);
    set_permit(cpu, end - 1, true, true);
    cpu->stack_low = min(cpu->stack_low, first);
    cpu->stack_high = max(cpu->stack_high, end);
}

// The next thread must not inherit permits for another's stack.
void drop_stack_permits(struct cpu *cpu, struct thread *next)
{
    if (cpu->stack_owner == next)
        return;
    if (cpu->stack_low < cpu->stack_high)
        memset(cpu->permits[cpu->stack_low], 0,
               (cpu->stack_high - cpu->stack_low) * sizeof *cpu->permits);
    cpu->stack_owner = next;
    cpu->stack_low = UINT64_MAX;
    cpu->stack_high = 0;
}

// Afterwards the thread may access the range and its own stack, until its next safepoint. A range
// that is not the program's is left alone: the access will fault. But what is not mapped now may be
// by the time that the claim is over.
OUTLINED void claim_lines(struct thread *self, uint64_t address, uint64_t size, bool write)
{
    uint64_t first = address / LINE_SIZE, end = (address + size + LINE_SIZE - 1) / LINE_SIZE;
    bool is_own_stack = stack_owner(address) == self;
    bool is_for_maps = address >= RP_MAPS_BASE && address < RP_MAPS_END;
    if (!size || !(is_for_maps || program_may_access(address, size, write)))
        first = end = 0;
    else if (is_own_stack)
        take_own_stack(self->cpu, first, end), first = end = 0;
    uint64_t missing = first;
    while (missing < end && self->cpu->permits[missing][write])
        missing++;
    if (missing < end || self->lent)
        exchange(self, first, end, write, false);
}
