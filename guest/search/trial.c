// Most steps of a search are routine: a strategy steers, no thread sleeps, and no memory model,
// story or proof of a livelock has to see them. Those leave out the parts of `trial_step` that
// would do nothing, and get back to the program with hardly a return on the way.
#include "search/trial.h"

#include "calls/bounds.h"
#include "calls/trap.h"
#include "kernel/timers.h"
#include "search/knowledge.h"
#include "search/livelock.h"
#include "search/planned.h"
#include "search/report.h"
#include "search/skim.h"
#include "search/steer.h"
#include "search/story.h"

#define STEPS_BETWEEN_SIGNS 0x40000 // of life, in the first run
#define UNSKIMMED_STEPS 4096        // at the start of a run

_Noreturn void leave_trial_entry(const struct frame *frame); // in trial.S

bool is_first_run;

static RUN_STATE uint64_t routine_end; // steps are routine until so many have been taken
static RUN_STATE uint64_t next_sign = STEPS_BETWEEN_SIGNS;

// Steps that may be skimmed quickly. They are counted afterwards, all at once.
static RUN_STATE struct {
    uint64_t left, granted;
    struct actor *actor;
} quick;

RP_INLINE void pass_choices(struct actor *actor, uint64_t count)
{
    actor->readiness = READY_AT_ONCE;
    set_turn(turns_taken() + count);
    note_unsteered(count);
}

// Whether a step was skimmed quickly depends on earlier rounds, so it must leave no trace.
RP_INLINE void count_quick_steps(void)
{
    if (!quick.granted)
        return;
    uint64_t count = quick.granted - quick.left;
    quick.left = quick.granted = 0;
    if (!count)
        return;
    quick.actor->steps += count;
    count_plain_steps(count);
    pass_choices(quick.actor, count);
}

static void watch_first_run(struct thread *self)
{
    uint64_t steps = steps_taken();
    if (steps >= next_sign) {
        next_sign = steps + STEPS_BETWEEN_SIGNS;
        report(REPORT_FIRST_STEPS, &steps, 1, sizeof steps);
    }
    if (set_up.is_running)
        watch_set_up(self);
}

static bool may_be_routine(void)
{
    return is_steering && !is_telling && settings.memory_model == MODEL_SC &&
           next_deadline() == NEVER && !is_in_lull();
}

RP_INLINE void learn_from(struct actor *actor, uint32_t hook, struct block block)
{
    if (actor->step.is_hidden)
        return;
    if (is_learning)
        learn(actor, hook, block);
    if (!hook && actor->step.call == RP_SYNC_WAIT)
        await_mutex(actor);
}

// The thread has its turn.
static OUTLINED void follow_step(struct thread *self, uint32_t hook, uint64_t address)
{
    struct actor *actor = actor_of(self);
    if (is_first_run)
        watch_first_run(self);
    if (is_telling)
        note_step(self, hook, address);
    if (is_learning || is_steering)
        learn_from(actor, hook, block_at(actor->step.address));
    if (may_be_routine())
        routine_end = min(last_allowed_step(), next_livelock_check() - 1);
}

int64_t trial_step(struct thread *self, uint32_t hook, uint64_t address)
{
    count_quick_steps();
    routine_end = 0;
    if (is_telling)
        finish_note();
    await_turn(self, hook, address);
    follow_step(self, hook, address);
    return SERIAL_BUDGET;
}

// A thread that starts to sleep leaves the CPU, and so comes through here.
struct thread *trial_pick(struct thread *self)
{
    if (next_deadline() != NEVER)
        routine_end = 0;
    return planned_pick(self);
}

void end_trial(struct ending ending)
{
    count_quick_steps();
    judge_run(ending);
}

RP_INLINE bool is_skimming(void)
{
    return steps_taken() - set_up.steps > UNSKIMMED_STEPS && may_go_unsteered();
}

RP_INLINE void grant_quick_steps(struct actor *actor)
{
    uint64_t routine = routine_end - min(routine_end, steps_taken());
    quick.left = quick.granted = min(plain_steps_ahead(actor), routine);
    quick.actor = actor;
}

static OWN_PAGE ONE_WAY void call_and_leave(struct thread *self)
{
    make_call(self, true);
    leave_trial_entry(self->frame);
}

RP_INLINE _Noreturn void leave_step(struct thread *self, uint32_t hook)
{
    if (!hook)
        call_and_leave(self);
    end_hook(self, hook, SERIAL_BUDGET);
    if (is_skimming() && !self->has_signal && !actor_of(self)->owed_choices)
        grant_quick_steps(actor_of(self));
    leave_trial_entry(self->frame);
}

// While the thread waited for its turn, steps have ceased to be routine.
static OUTLINED ONE_WAY void leave_routine(struct thread *self, uint32_t hook, uint64_t address)
{
    begin_turn(self, hook, address);
    follow_step(self, hook, address);
    check_step_bounds(self, hook, address);
    leave_step(self, hook);
}

static OWN_PAGE ONE_WAY void steer_and_leave(struct thread *self, uint32_t hook, uint64_t address)
{
    struct actor *actor = actor_of(self);
    struct thread *next = steer_routinely(self);
    if (next != self) {
        preempt_for(self, next);
        if (rp_rarely(steps_taken() > routine_end))
            leave_routine(self, hook, address);
    }
    take_step(actor, hook, address);
    struct block block = block_at(hook ? address : actor->step.address);
    learn_from(actor, hook, block);
    check_bounds(self, hook, address, block);
    leave_step(self, hook);
}

__attribute__((section(".text.trial"))) ONE_WAY void on_trial_entry(struct thread *self)
{
    const struct frame *frame = self->frame;
    struct rp_thread_block *block = self->block;
    uint64_t left = quick.left;
    if (left && skim_quickly(self, frame->rip)) {
        quick.left = left - 1;
        leave_trial_entry(frame);
    }
    count_quick_steps();
    if (rp_rarely(steps_taken() >= routine_end)) {
        on_syscall(self);
        leave_trial_entry(frame);
    }

    note_entry(self, frame->rip - 2);
    uint32_t hook = block->hook;
    uint64_t address = hook ? block->address : 0;
    block->hook = 0;
    struct actor *actor = actor_of(self);
    count_plain_steps(1);
    describe_step(actor, hook, address);
    if (has_choice(&actor->step)) {
        if (!is_skimming() || !should_skim(actor))
            steer_and_leave(self, hook, address);
        pass_choices(actor, 1);
    }
    take_step(actor, hook, address);
    check_bounds(self, hook, address, block_at(address));
    leave_step(self, hook);
}
