// Works out where each thread stands at a new node.
#include "search/exhaustive/growth.h"

#include "kernel/timers.h"
#include "search/exhaustive/loops.h"
#include "search/exhaustive/rivals.h"
#include "search/planned.h"

#define MOST_ROUNDS 256     // of a loop that nothing disturbs and that is never found idle
#define ROUNDS_AFTER_GAP 3  // once the search cannot be complete anyway
#define ROUNDS_IN_A_TURN 32 // so that one that works until it is told to stop gets told

bool has_looped_too_long(unsigned id)
{
    return loop_of(id)->rounds > (tree.gaps ? ROUNDS_AFTER_GAP : MOST_ROUNDS);
}

// What the threads could do at a node.
struct standing {
    thread_set enabled, stuck; // the last are at a gate that is shut, or parked
    thread_set stale;          // parked, though they would now go on
    thread_set exiting, late;  // those that go last, and next to last
    thread_set restless;       // they have waited in a loop for too long
};

static void assess(struct standing *standing, const struct thread *thread)
{
    thread_set own = ONLY(thread->id);
    const struct intent *intent = &intents[thread->id];
    const struct loop_state *loop = loop_of(thread->id);
    bool is_stale = loop->is_parked && would_go_on(thread);
    // The schedule is that of another run, which lacks the idle round. But under a bound, that one
    // may take a preemption more.
    bool stays_parked = loop->is_parked && !(is_bounded() && is_stale);
    standing->stale |= stays_parked && is_stale ? own : 0;
    if (stays_parked || is_shut(gate_of(thread))) {
        standing->stuck |= own;
        return;
    }
    standing->enabled |= own;
    if (intent->stage == AT_STEP && !intent->hook && thread->frame->rax == RP_SYS_EXIT)
        standing->exiting |= own;
    if (has_looped_too_long(thread->id))
        standing->restless |= own;
}

static struct standing assess_all(const struct thread *self, const struct situation *situation)
{
    struct standing standing = {0};
    if (self)
        assess(&standing, self);
    for (const struct thread *thread = run_queue.first; thread; thread = thread->next)
        assess(&standing, thread);
    const struct thread *sleeper = sleeper_after(situation->held_up_ns);
    for (const struct thread *thread = first_timer(); thread; thread = thread->next_timer)
        if (!cares_for(CARE_FOR_TIME) || thread == sleeper)
            standing.late |= ONLY(thread->id);
    standing.enabled |= standing.late;
    return standing;
}

static void describe_wait(struct move *move, unsigned id)
{
    const struct thread *thread = find_thread(id);
    *move = (struct move){id, .pc = thread->pc};
    if (loop_of(id)->is_parked && is_bounded())
        add_awaited_places(id, &move->footprint);
    if (!loop_of(id)->is_parked || is_bounded())
        move->awaited = gate_of(thread);
    if (move->awaited.address)
        add_touch(&move->footprint, (struct touch){move->awaited.address, 1, TOUCH_WRITE});
}

// A thread that never gets through a gate might have, had it come sooner.
static void meet_rivals_of(thread_set stuck)
{
    for (struct move move; stuck; stuck &= stuck - 1) {
        describe_wait(&move, FIRST_OF(stuck));
        meet_rivals_in_vain(&move);
    }
}

static bool gives_way_freely(const struct thread *self, const struct situation *situation)
{
    return situation->has_yielded || loop_of(self->id)->is_waiting || actor_of(self)->step.is_late;
}

// Any thread would do. An exit goes last, since it hides whatever the others had left to do.
static unsigned first_choice(const struct thread *self, const struct node *node,
                             const struct standing *standing)
{
    if (is_bounded() && node->running != NOBODY)
        return node->running;
    thread_set awake = node->enabled & ~node->asleep & ~node->tried;
    thread_set going_on = awake & ~standing->exiting ?: awake;
    unsigned last = self ? self->id : node[-1].move.thread, rounds = loop_of(last)->rounds;
    bool has_had_turn = node->running == NOBODY || (rounds && rounds % ROUNDS_IN_A_TURN == 0);
    if (!has_had_turn && going_on & ONLY(last))
        return last;
    if (!self || !(going_on & ONLY(last)))
        going_on = going_on & ~standing->late ?: going_on;
    return FIRST_OF(going_on & -ONLY(last) & ~ONLY(last) ?: going_on);
}

static thread_set find_asleep(const struct standing *standing)
{
    const struct node *last = &tree.nodes[tree.depth];
    thread_set asleep = tree.depth ? asleep_after(last) : 0;
    // A move that would have let the thread through would also have made this switch cost one.
    if (is_bounded() && asleep && standing->stuck & ONLY(last->move.thread)) {
        struct move move;
        describe_wait(&move, last->move.thread);
        asleep &= ~woken_by(&move.footprint, asleep);
    }
    // A loop may be waiting for what a sleeping thread does later.
    thread_set awake = standing->enabled & ~asleep & ~standing->exiting;
    return awake && !(awake & ~standing->restless) ? 0 : asleep;
}

// Under a bound, a thread that waits in a loop gives way for free, and could do so for ever.
static void offer_free_switches(struct node *node, const struct standing *standing)
{
    thread_set passed_over = standing->restless & ~ONLY(node->move.thread);
    node->wanted |= node->enabled & ~passed_over;
    if (passed_over & ~node->asleep)
        note_gap(GAP_LOOP, find_thread(FIRST_OF(passed_over))->pc);
}

enum growth grow_path(const struct thread *self, const struct situation *situation)
{
    struct standing standing = assess_all(self, situation);
    bool is_stalled = !standing.enabled && !standing.stale && first_timer();
    if (is_stalled)
        standing.enabled = ONLY(first_timer()->id);
    thread_set asleep = find_asleep(&standing);
    if (!(standing.enabled & ~asleep)) {
        meet_rivals_of(standing.stuck);
        return standing.enabled || standing.stale ? IS_REPEAT : IS_STUCK;
    }
    struct node *node = add_node();
    const struct node *last = node - 1;
    node->enabled = standing.enabled;
    node->asleep = asleep;
    node->steps = steps_taken();
    node->is_stalled = is_stalled || (!self && situation->has_time_passed);
    node->preemptions = last->preemptions + (last != tree.nodes && last->running != NOBODY &&
                                             last->running != last->move.thread);
    bool can_go_on =
        self && standing.enabled & ONLY(self->id) && !gives_way_freely(self, situation);
    node->running = can_go_on ? self->id : NOBODY;
    node->sleeper = cares_for(CARE_FOR_TIME) && standing.late ? FIRST_OF(standing.late) : NOBODY;
    try_thread(node, first_choice(self, node, &standing));
    if (is_bounded() && !can_go_on)
        offer_free_switches(node, &standing);
    else if (is_bounded() && node->sleeper != NOBODY)
        want_all(node);
    else if (node->sleeper != NOBODY)
        node->wanted |= ONLY(node->sleeper); // its wait may be over before it would move
    return GROWN;
}

// What the others could have done before that move is still to be seen.
bool end_path(const struct situation *situation)
{
    struct node *node = &tree.nodes[tree.depth];
    struct standing standing = assess_all(NULL, situation);
    meet_rivals_of(standing.stuck);
    thread_set others = node->enabled & ~node->asleep & ~node->tried;
    if (is_bounded())
        want_all(node);
    else if (others && !(others & node->wanted))
        node->wanted |= ONLY(FIRST_OF(others));
    return standing.stale;
}
