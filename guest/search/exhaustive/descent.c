// The guide of an exhaustive search. It cuts a run into moves, and says who makes each.
#include "search/exhaustive/descent.h"

#include "calls/observer.h"
#include "kernel/ending.h"
#include "kernel/timers.h"
#include "search/exhaustive/growth.h"
#include "search/exhaustive/loops.h"
#include "search/exhaustive/rivals.h"
#include "search/planned.h"
#include "search/waiting.h"

static struct scheduler plain;
static struct observer plain_observer;
static bool has_parked, has_read_clock; // in any run

static struct run {
    unsigned nodes_passed;
    struct thread *mover, *leaver;
    struct node *node; // whose move is being made, if any is
    struct move move;
    struct situation situation;
    bool is_untouched; // the mover's latest step is not yet in the move
    bool is_loose;     // the rest of the run goes the usual way
    bool is_repeat;

    // About time. The last two are from the start of the move.
    uint64_t clock_reads; // that are accounted for
    unsigned timer_count;
    const struct thread *sleeper;
} run;

static unsigned count_timers(void)
{
    unsigned count = 0;
    for (const struct thread *thread = first_timer(); thread; thread = thread->next_timer)
        count++;
    return count;
}

static bool has_just_read_clock(void)
{
    if (!run.nodes_passed || clock_reads() == run.clock_reads)
        return false;
    run.clock_reads = clock_reads();
    take_care(CARE_FOR_TIME);
    return has_read_clock = true;
}

// Every step moves the clock, so whatever looks at it has to keep its place among them all.
static void account_for_time(struct footprint *footprint)
{
    if (has_just_read_clock()) {
        spoil_round(run.move.thread);
        footprint->is_global = true;
    }
    if (!cares_for(CARE_FOR_TIME))
        return;
    unsigned timer_count = count_timers();
    footprint->is_global |= timer_count != run.timer_count;
    footprint->is_global |= timer_count && cares_for(CARE_FOR_EACH_TICK);
    if (!footprint->is_global && sleeper_after(run.situation.held_up_ns) != run.sleeper)
        take_care(CARE_FOR_EACH_TICK);
}

static void end_move(void)
{
    struct node *node = run.node;
    if (!node)
        return;
    touch_results(&run.move);
    account_for_time(&run.move.footprint);
    show_to_loops(run.move.thread, &run.move.footprint);
    if (run.nodes_passed >= tree.fresh) {
        node->move = run.move;
        finish_move(node);
    }
    meet_rivals(node);
    run.node = NULL;
}

// Unless the search cares for time, a sleeper can go on at any moment, as if it had only yielded.
static void note_sleep(const struct thread *self)
{
    bool is_sleep = self->frame->rax == RP_SYS_SLEEP;
    run.clock_reads += is_sleep;
    if (!run.node)
        return;
    if (cares_for(CARE_FOR_TIME))
        run.move.footprint.is_global = true;
    else if (!is_sleep || (run.situation.held_up_ns += time_left(self)) > MOST_HOLD_UP_NS)
        take_care(CARE_FOR_TIME);
}

static void touch_latest_step(void)
{
    if (run.node && run.is_untouched) {
        run.move.is_plain &= intents[run.mover->id].hook == RP_HOOK_POLL;
        touch_step(&run.move, run.mover);
    }
    run.is_untouched = false;
}

static void begin_move(struct node *node, struct thread *thread)
{
    bool is_forced = node->is_stalled;
    unsigned id = thread->id;
    struct move *move = &run.move;
    move->thread = id;
    move->is_plain = !actor_of(thread)->internal_locks && !cares_for(CARE_FOR_TIME);
    move->is_forced = is_forced;
    move->is_excess = has_looped_too_long(id);
    move->pc = thread->pc;
    move->awaited = gate_of(thread);
    move->shut_count = 0;
    clear_footprint(&move->footprint);
    move->footprint.is_global = is_forced || id == node->sleeper;
    if (id == node->sleeper && node->enabled != ONLY(id))
        run.situation.held_up_ns += time_left(thread);
    if (loop_of(id)->is_parked) {
        add_awaited_places(id, &move->footprint);
        leave_parking(id);
    }
    // They have gone round until the time had passed, and no earlier schedule lacks those rounds.
    for (unsigned other = 0; is_forced && other < threads_made; other++)
        if (loop_of(other)->is_parked)
            leave_parking(other);
    run.node = node;
    run.mover = thread;
    run.is_untouched = run.situation.has_yielded = false;
    has_just_read_clock(); // while the thread was alone
    run.timer_count = count_timers();
    run.sleeper = sleeper_after(run.situation.held_up_ns);
    touch_step(move, thread);
}

static _Noreturn void give_up(struct thread *self)
{
    run.is_repeat = run.is_loose = true;
    if (self)
        lock_kernel(self);
    end_run(self ?: run.leaver, (struct ending){.outcome = OUTCOME_TIMEOUT});
}

static bool is_within_limits(void)
{
    if (threads_made > MAX_EXHAUSTIVE_THREADS)
        note_gap(GAP_THREADS, 0);
    else if (run.nodes_passed == tree.depth && is_tree_full())
        note_gap(GAP_LENGTH, 0);
    else
        return true;
    return false;
}

// Inside libc's own affairs no thread is switched out, except from a loop that has no other step.
static bool is_node(const struct thread *self)
{
    const struct actor *actor = actor_of(self);
    return !actor->step.is_hidden || (actor->step.is_late && !actor->internal_locks);
}

static uint32_t choose_mover(struct thread *self, uint32_t usual)
{
    if (!self && is_yielding(run.leaver))
        return run.leaver->id; // it yields, and any other may follow at its next step
    if (self && !is_node(self))
        return self->id;
    run.is_untouched = false; // that step belongs to the next move
    end_move();
    if (tree.new_cares)
        give_up(self);
    run.is_loose = !is_within_limits();
    if (run.is_loose)
        return usual;
    // A thread that is alone, and knows all that the others did, has no rivals.
    if (live_threads == 1 && follows_all_moves(usual)) {
        spoil_round(usual);
        return usual;
    }
    if (!run.nodes_passed)
        run.clock_reads = clock_reads();
    if (self) {
        watch_loop(self, intents[self->id].hook, intents[self->id].address);
        has_parked |= loop_of(self->id)->is_parked;
    }
    enum growth growth = run.nodes_passed < tree.depth ? GROWN : grow_path(self, &run.situation);
    if (growth == IS_REPEAT)
        give_up(self);
    if (growth == IS_STUCK) {
        run.is_loose = true; // so that the threads block, or are shown to spin for ever
        return usual;
    }
    struct node *node = &tree.nodes[run.nodes_passed + 1];
    struct thread *next = find_thread(node->move.thread);
    if (node->steps != steps_taken() || !next)
        panic("a repeated schedule went another way before move #", run.nodes_passed);
    run.nodes_passed++;
    pass_node(node);
    begin_move(node, next);
    return next->id;
}

static uint32_t guide_run(const struct choice *choice)
{
    if (choice->kind == CHOICE_PATIENCE)
        return PLAN_ENDS_SLEEPS;
    if (run.is_loose)
        return choice->usual;
    if (choice->kind == CHOICE_THREAD)
        return choose_mover(choice->self, choice->usual);
    uint32_t option = answer_choice(run.nodes_passed, choice->count, choice->usual);
    run.move.is_plain = false;
    if (option != choice->usual && run.node)
        spoil_round(run.move.thread);
    return option;
}

static int64_t step(struct thread *self, uint32_t hook, uint64_t address)
{
    if (run.is_loose || self->id >= MAX_EXHAUSTIVE_THREADS)
        return plain.step(self, hook, address);
    if (run.node)
        touch_results(&run.move);
    intents[self->id] = (struct intent){AT_STEP, hook, hook ? address : self->frame->rdi};
    run.is_untouched = true;
    int64_t budget = plain.step(self, hook, address);
    touch_latest_step();
    if (!hook && self->frame->rax == RP_SYS_YIELD)
        run.situation.has_yielded = true;
    // After very many rounds, the loads of a spin are no longer told from those of libc.
    if (hook & RP_HOOK_READ && !actor_of(self)->step.hook && run.node)
        note_gap(GAP_LOOP, self->pc);
    return budget;
}

static struct thread *pick(struct thread *self)
{
    bool has_left = !is_yielding(self) && self->id != RP_NONE;
    run.leaver = self;
    if (has_left && !run.is_loose) {
        intents[self->id] = (struct intent){.stage = IN_CALL};
        if (self->deadline != NEVER)
            note_sleep(self);
        if (run.node && self->queue)
            spoil_round(self->id);
        end_move();
        run.situation.has_time_passed = !run_queue.first && cares_for(CARE_FOR_TIME);
    }
    return plain.pick(self);
}

static void make_ready(struct thread *thread)
{
    plain.make_ready(thread);
    if (!run.node || thread == run.mover)
        return;
    if (!thread->timed_out || thread->id >= MAX_EXHAUSTIVE_THREADS ||
        intents[thread->id].stage == AT_START) {
        note_wake(thread->id, run.node);
        spoil_round(run.move.thread);
    } else if (cares_for(CARE_FOR_TIME) && !run.move.footprint.is_global) {
        take_care(CARE_FOR_EACH_TICK);
    }
}

static void admit(struct thread *thread)
{
    plain.admit(thread);
    if (thread->id < MAX_EXHAUSTIVE_THREADS)
        intents[thread->id] = (struct intent){.stage = AT_START};
    if (run.node)
        touch_new_thread(&run.move, thread);
}

static void before_copy(struct thread *self, uint64_t address, uint64_t size, bool write)
{
    (void)self;
    if (run.node)
        touch_copy(&run.move, address, size, write);
}

static void note_block(struct thread *self, uint64_t start, uint64_t size)
{
    if (run.node && size)
        touch_slot(&run.move, start);
    if (plain_observer.block)
        plain_observer.block(self, start, size);
}

static void finish_run(struct ending ending)
{
    if (run.node && threads_made <= MAX_EXHAUSTIVE_THREADS) {
        touch_latest_step();
        end_move();
        run.is_repeat = end_path(&run.situation);
    }
    if (!run.is_loose)
        has_just_read_clock();
    plain.end_run(ending);
}

void prepare_descents(void)
{
    plain = scheduler;
    plain_observer = observer;
    observer.block = note_block;
    scheduler.step = step;
    scheduler.pick = pick;
    scheduler.make_ready = make_ready;
    scheduler.admit = admit;
    scheduler.before_copy = before_copy;
    scheduler.end_run = finish_run;
}

bool descend(struct result *result)
{
    run = (struct run){0};
    forget_loops();
    begin_rivalry();
    begin_descent();
    write_plan(guide_run, NULL);
    *result = run_again();
    bool was_given_up = run.is_repeat && run.is_loose;
    if (!was_given_up && (is_at_limit(result->symptom) || plan->count == MAX_SWITCHES))
        note_gap(GAP_LENGTH, 0);
    if (threads_made > MAX_EXHAUSTIVE_THREADS)
        note_gap(GAP_THREADS, 0);
    if (has_parked && has_read_clock)
        note_gap(GAP_CLOCK, 0);
    if (waiting.has_guessed && !run.is_loose)
        note_gap(GAP_CLOCK, 0);
    return !was_given_up && (result->has_failed || !run.is_repeat);
}
