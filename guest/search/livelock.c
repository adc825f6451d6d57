// Proves that no thread can ever get out of its loop, or else gives up and tries again later.
//
// While no thread sleeps, reads the clock or changes anything that another can see, each thread's
// future depends on its own registers and stack alone. If every thread that can run comes back to
// the very state that it was in, then that goes on for ever, in any order. So a loop that counts
// its tries is never taken for a livelock here, wherever it keeps the count.
#include "search/livelock.h"

#include "calls/spurious.h"
#include "kernel/ending.h"
#include "kernel/objects.h"
#include "kernel/paging.h"
#include "kernel/switch.h"
#include "kernel/timers.h"
#include "search/models/offer.h"
#include "search/serial.h"
#include "search/steps.h"

#define SHORTEST_PAUSE 128 // steps between attempts
#define LONGEST_PAUSE 8192
#define IDLE_STEPS_FIRST 32 // before an attempt does anything that costs
#define LONGEST_CYCLE 2048
#define MOST_LOADS 256
#define MOST_COMPARISONS 4
#define REGISTERS (offsetof(struct frame, rcx) / 8) // a kernel entry clobbers the rest
#define RED_ZONE 128
#define NEAR_WORDS 1024
#define COST_OF_A_PAGE 16

// All of it is whole words.
struct snapshot {
    uint64_t registers[REGISTERS];
    struct vector_state vectors;
    struct rp_thread_block block;
    uint64_t far_stack; // a digest
    uint64_t near_stack[NEAR_WORDS];
};

static RUN_STATE uint64_t next_attempt = SHORTEST_PAUSE;
static RUN_STATE bool is_attempting;

static struct attempt {
    uint64_t start, clock_reads, oddities;
    uint64_t cost; // roughly in steps, which the next pause makes up for
    bool has_lock, has_failed_try;
    uint64_t written, written_size, value_before; // by the latest step
    bool has_digest;
    uint64_t digest;

    // One thread at a time is followed round its cycle.
    struct thread *subject;
    uint64_t rip, rsp, address;
    unsigned steps, comparisons, load_count;
} attempt;

static uint64_t loads[MOST_LOADS];
static struct snapshot before, after;
static uint64_t pass, proven_in[RP_MAX_THREADS];

static void give_up(void)
{
    is_attempting = false;
    next_attempt =
        steps_taken() + SHORTEST_PAUSE + min(steps_taken() / 4, LONGEST_PAUSE) + 4 * attempt.cost;
}

// Earlier runs of a search leave pages mapped, so neither digest nor cost may tell those from
// zeros.
static uint64_t digest_of(uint64_t start, uint64_t end)
{
    uint64_t digest = 0;
    for (uint64_t next; start < end; start = next) {
        next = min((start + PAGE_SIZE) & -PAGE_SIZE, end);
        attempt.cost += COST_OF_A_PAGE;
        if (!mapped_page(start))
            continue;
        for (const uint64_t *word = (const uint64_t *)start; word < (const uint64_t *)next; word++)
            digest = *word ? scramble(digest ^ *word) + (uint64_t)word : digest;
    }
    return digest;
}

// Returns its length in words.
static unsigned take_snapshot(struct snapshot *snapshot, const struct thread *self)
{
    uint64_t start = (self->frame->rsp - RED_ZONE) & -8ul, end = (uint64_t)self->block;
    uint64_t size = min(end - start, sizeof snapshot->near_stack);
    memcpy(snapshot->registers, self->frame, sizeof snapshot->registers);
    memset(&snapshot->vectors, 0, sizeof snapshot->vectors); // not all of it is always saved
    save_vectors(&snapshot->vectors); // the kernel has left them as they were
    load_vectors(&snapshot->vectors);
    snapshot->block = *self->block;
    snapshot->far_stack = digest_of(start + size, end);
    memcpy(snapshot->near_stack, (const void *)start, size);
    return (offsetof(struct snapshot, near_stack) + size) / 8;
}

// The hooks fold each loaded value into a checksum (rp_mix in hooks.inc), which never repeats and
// which the program cannot see. The compiler may leave copies anywhere, from any point of the
// cycle.
bool is_later_checksum(uint64_t earlier, uint64_t later, const uint64_t *values, unsigned count)
{
    for (unsigned first = 0; first < count; first++) {
        uint64_t sum = earlier;
        for (unsigned index = 0; index < count; index++)
            sum = checksum_after(sum, values[(first + index) % count]);
        if (sum == later)
            return true;
    }
    return false;
}

static bool is_as_before(const struct thread *self)
{
    unsigned length = take_snapshot(&after, self);
    for (unsigned index = 0; index < length; index++) {
        uint64_t earlier, later;
        __builtin_memcpy(&earlier, (const char *)&before + 8 * index, 8);
        __builtin_memcpy(&later, (const char *)&after + 8 * index, 8);
        if (earlier == later)
            continue;
        attempt.cost += attempt.load_count / 32 * attempt.load_count;
        if (!is_later_checksum(earlier, later, loads, attempt.load_count))
            return false;
    }
    return true;
}

// A lock that the loops take and release may yet go to a thread that waits for it, or tries it.
static bool may_lock_change_hands(void)
{
    for (const struct thread *thread = threads; thread < threads + thread_slots; thread++)
        if (thread->state == THREAD_BLOCKED &&
            (thread->awaited_by == RP_SYNC_LOCK || thread->awaited_by == RP_SYNC_READ_LOCK))
            return attempt.has_lock;
    return attempt.has_lock && attempt.has_failed_try;
}

// All threads go round twice. The second pass shows that they have left the locks as they were,
// and that no assembly has written to memory unseen.
static void end_pass(struct thread *self)
{
    uint64_t digest =
        digest_of(launch.data_start & -8ul, launch.data_end) + digest_of(RP_HEAP_BASE, heap_end);
    if (may_lock_change_hands() || (attempt.has_digest && digest != attempt.digest)) {
        give_up();
    } else if (attempt.has_digest) {
        lock_kernel(self);
        end_run(self, (struct ending){self, OUTCOME_TIMEOUT, 0, CAUSE_STEP_LIMIT,
                                      .address = ENDLESS_SPIN});
    }
    attempt.has_digest = true;
    attempt.digest = digest;
    pass++;
}

static void end_cycle(struct thread *self)
{
    attempt.subject = NULL;
    proven_in[self - threads] = pass;
    for (const struct thread *other = run_queue.first; other; other = other->next)
        if (proven_in[other - threads] != pass)
            return;
    end_pass(self);
}

// Only at a hook, which fills up the budget that a loop of calls counts down.
static void begin_cycle(struct thread *self, uint64_t address)
{
    attempt.subject = self;
    attempt.rip = self->frame->rip;
    attempt.rsp = self->frame->rsp;
    attempt.address = address;
    attempt.steps = attempt.comparisons = attempt.load_count = 0;
    if (stack_owner(attempt.rsp) == self &&
        program_may_access(attempt.rsp - RED_ZONE - 8, RED_ZONE, true))
        take_snapshot(&before, self);
    else
        give_up();
}

static void follow_cycle(struct thread *self, uint64_t address)
{
    const struct frame *frame = self->frame;
    bool is_back = frame->rip == attempt.rip && frame->rsp == attempt.rsp;
    is_back &= address == attempt.address;
    if (is_back && is_as_before(self))
        end_cycle(self);
    else if (++attempt.steps == LONGEST_CYCLE ||
             (attempt.comparisons += is_back) == MOST_COMPARISONS)
        give_up();
}

// A round of a loop in which a swap failed for no reason, or a load was stale, will not repeat.
static uint64_t oddities(void)
{
    return spurious_count + weak_accesses();
}

static OUTLINED void watch_step(struct thread *self, uint32_t hook, uint64_t address)
{
    if (!is_attempting) {
        attempt = (struct attempt){
            .start = steps_taken(), .clock_reads = clock_reads(), .oddities = oddities()};
        is_attempting = true;
        pass++;
    }
    bool has_written =
        attempt.written_size && peek(attempt.written, attempt.written_size) != attempt.value_before;
    attempt.written_size = 0;
    address = hook & (RP_HOOK_READ | RP_HOOK_WRITE) ? address : 0;
    bool is_stuck = attempt.subject && attempt.subject->state == THREAD_BLOCKED;
    // Under `--order sync`, most writes have no hook.
    if (has_written || is_stuck || next_deadline() != NEVER ||
        clock_reads() != attempt.clock_reads || oddities() != attempt.oddities ||
        !launch.orders_memory)
        give_up();
    else if (attempt.subject == self)
        follow_cycle(self, address);
    else if (hook && !attempt.subject && proven_in[self - threads] != pass &&
             steps_taken() - attempt.start >= IDLE_STEPS_FIRST)
        begin_cycle(self, address);
}

uint64_t next_livelock_check(void)
{
    return next_attempt;
}

INLINED void watch_for_livelock(struct thread *self, uint32_t hook, uint64_t address)
{
    if (steps_taken() >= next_attempt)
        watch_step(self, hook, address);
}

static bool is_idle_call(struct thread *self)
{
    const struct frame *frame = self->frame;
    uint64_t call = frame->rax;
    if (call != RP_SYNC_LOCK && call != RP_SYNC_UNLOCK && call != RP_SYNC_READ_LOCK &&
        call != RP_SYNC_SEM_WAIT)
        return call == RP_SYS_YIELD;
    struct object *object = lock_object(self, frame->rdi);
    unlock_object(self, object);
    bool is_own = object->holder == self->id;
    bool is_refused = call == RP_SYNC_SEM_WAIT    ? !object->count
                      : call == RP_SYNC_READ_LOCK ? object->holder != RP_NONE && !is_own
                                                  : is_held(object) && !is_own;
    if (call != RP_SYNC_UNLOCK && frame->rdx & RP_TRY) {
        attempt.has_failed_try = true;
        return is_refused;
    }
    attempt.has_lock = true;
    return call == RP_SYNC_LOCK ? !is_own && !(frame->rdx & RP_TIMED)
                                : call == RP_SYNC_UNLOCK && is_own && object->depth == 1;
}

static bool is_idle_access(const struct thread *self, uint32_t hook, uint64_t address)
{
    uint32_t size = hook >> RP_HOOK_SIZE_SHIFT;
    if (hook & RP_HOOK_WRITE) {
        attempt.written = address;
        attempt.written_size = size;
        attempt.value_before = peek(address, size);
        if (size > 8 || size & (size - 1))
            return false;
    }
    if (attempt.subject != self || !(hook & RP_HOOK_READ) || hook & RP_HOOK_FENCE)
        return true;
    for (uint32_t offset = 0; offset < size; offset += 8) {
        if (attempt.load_count == MOST_LOADS)
            return false;
        loads[attempt.load_count++] = peek(address + offset, min(size - offset, 8));
    }
    return true;
}

static OUTLINED void check_step(struct thread *self, uint32_t hook, uint64_t address)
{
    if (!(hook ? is_idle_access(self, hook, address) : is_idle_call(self)))
        give_up();
}

INLINED void check_step_is_idle(struct thread *self, uint32_t hook, uint64_t address)
{
    if (is_attempting)
        check_step(self, hook, address);
}
