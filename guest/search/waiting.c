// Notices a lull, and ends it with a jump of the clock.
#include "search/waiting.h"

#include "kernel/timers.h"
#include "search/serial.h"

#define SHORTEST_LULL 256ul
#define PROOF_OF_WAITING 64 // a thread's steps in a lull
#define MOST_DOUBLINGS_FOR_SLEEPERS 4
#define KNOWN_SLOTS 1024
#define MOST_KNOWN (KNOWN_SLOTS / 2)

RUN_STATE struct waiting waiting;

// A number that is never used twice marks what is current, so nothing here has to be cleared.
static uint64_t last_mark;
static RUN_STATE uint64_t known_mark, lull_mark, jump_mark, lull_start, due_step;
static RUN_STATE unsigned known_count;

static bool is_new(uint64_t step)
{
    static struct {
        uint64_t step, mark;
    } known[KNOWN_SLOTS];
    if (known_count % MOST_KNOWN == 0)
        known_mark = ++last_mark;
    unsigned slot = scramble(step) % KNOWN_SLOTS;
    for (; known[slot].mark == known_mark; slot = (slot + 1) % KNOWN_SLOTS)
        if (known[slot].step == step)
            return false;
    known[slot].step = step;
    known[slot].mark = known_mark;
    known_count++;
    return true;
}

struct tally {
    uint64_t lull_mark, jump_mark;
    uint64_t in_lull, since_jump; // steps
};

static struct tally *tally_of(const struct thread *thread)
{
    static struct tally tallies[RP_MAX_THREADS];
    struct tally *tally = &tallies[thread - threads];
    if (tally->jump_mark != jump_mark)
        *tally = (struct tally){lull_mark, jump_mark,
                                tally->lull_mark == lull_mark ? tally->in_lull : 0, 0};
    return tally;
}

// Patience shrinks as the run grows, so that a quarter of the limit is left for a run's later
// lulls.
static void begin_lull(void)
{
    lull_mark = jump_mark = ++last_mark;
    lull_start = steps_taken();
    uint64_t share = launch.step_limit / 4 * 3, room = (share - min(share, lull_start)) / 3 * 2;
    due_step = lull_start + max(min(SHORTEST_LULL << waiting.patience, room), SHORTEST_LULL);
    waiting.is_jump_due = false;
}

static void note_end_of_lull(const struct thread *ender)
{
    uint64_t length = steps_taken() - lull_start;
    if (length < SHORTEST_LULL || tally_of(ender)->in_lull < PROOF_OF_WAITING)
        return; // one that has just woken is what the others were waiting for
    while (waiting.patience_needed < MOST_PATIENCE &&
           SHORTEST_LULL << waiting.patience_needed < 2 * length)
        waiting.patience_needed++;
}

// A thread that keeps waking only to sleep again is waiting too, and may oversleep.
static const struct thread *awaited_sleeper(void)
{
    uint64_t proof = PROOF_OF_WAITING << min(waiting.patience, MOST_DOUBLINGS_FOR_SLEEPERS);
    const struct thread *sleeper = first_timer();
    while (sleeper->next_timer && tally_of(sleeper)->in_lull >= proof)
        sleeper = sleeper->next_timer;
    return sleeper;
}

static void jump_if_all_wait(struct thread *self)
{
    for (const struct thread *other = run_queue.first; other; other = other->next)
        if (tally_of(other)->since_jump < PROOF_OF_WAITING)
            return;
    lock_kernel(self);
    jump_to(awaited_sleeper()->deadline);
    unlock_kernel(self);
    jump_mark = ++last_mark;
    waiting.has_guessed = true;
}

static OUTLINED bool watch_step(struct thread *self, uint32_t hook, uint64_t address)
{
    const struct frame *frame = self->frame;
    uint64_t subject = hook == RP_HOOK_POLL     ? 0
                       : hook                   ? address
                       : rp_is_sync(frame->rax) ? frame->rdi
                                                : 0;
    bool is_news = is_new(scramble((uint64_t)self->id << 32 | frame->rip) ^ subject);
    if (is_news && lull_mark)
        note_end_of_lull(self);
    if (is_news || !lull_mark)
        begin_lull();
    struct tally *tally = tally_of(self);
    tally->in_lull++;
    tally->since_jump++;
    waiting.is_jump_due = steps_taken() >= due_step;
    bool yields = !hook && frame->rax == RP_SYS_YIELD; // so it gives way by itself
    if (!waiting.is_jump_due || yields || tally->since_jump < PROOF_OF_WAITING)
        return false;
    jump_if_all_wait(self);
    return true;
}

bool is_in_lull(void)
{
    return lull_mark;
}

INLINED bool watch_for_lull(struct thread *self, uint32_t hook, uint64_t address)
{
    if (next_deadline() != NEVER)
        return watch_step(self, hook, address);
    lull_mark = waiting.is_jump_due = false;
    return false;
}
