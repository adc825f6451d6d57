// Runs a plan once more, and notes what a reader needs: each switch, and the last few steps before
// it that have to do with other threads.
#include "search/story.h"

#include "kernel/paging.h"
#include "search/knowledge.h"
#include "search/planned.h"
#include "search/report.h"
#include "search/rerun.h"

#define MAX_NOTES 1024 // the latest
#define STEPS_PER_STRETCH 6
#define RECENT_SLOTS (STEPS_PER_STRETCH + 1) // the latest may be taken back

static struct note notes[MAX_NOTES], recent[RECENT_SLOTS];
static uint64_t note_count, recent_count;
static struct note *unvalued; // an access that has happened by the next turn
static struct thread *running;

static struct note note_of(const struct thread *thread, enum note_kind kind)
{
    const struct step *step = &actor_of(thread)->step;
    return (struct note){
        .address = step->call >= RP_SYNC_INIT ? thread->frame->rdi : step->address,
        .thread = thread->id,
        .pc = thread->pc,
        .what = step->hook ?: step->call,
        .kind = kind,
        .is_access = !!step->hook,
    };
}

static void add(struct note note)
{
    notes[note_count++ % MAX_NOTES] = note;
}

static void end_stretch(void)
{
    uint64_t left_out = recent_count - min(recent_count, STEPS_PER_STRETCH);
    if (left_out)
        add((struct note){.kind = NOTE_GAP, .thread = recent[0].thread, .value = left_out});
    for (uint64_t index = left_out; index < recent_count; index++)
        add(recent[index % RECENT_SLOTS]);
    recent_count = 0;
}

static bool is_worth_telling(const struct thread *thread)
{
    const struct step *step = &actor_of(thread)->step;
    if (step->is_hidden ||
        (step->call >= RP_SYNC_INIT && step->address && thread->frame->rdx & RP_INTERNAL))
        return false;
    if (step->call >= RP_SYNC_INIT)
        return step->call > RP_SYNC_DESTROY;
    return step->address && (step_matters(step) || is_contested(step->address));
}

static void watch_turn(struct thread *self, struct thread *next, struct thread *usual)
{
    uint32_t size = unvalued ? unvalued->what >> RP_HOOK_SIZE_SHIFT : 0;
    if (size && size <= 8 && program_may_access(unvalued->address, size, false)) {
        unvalued->value = peek(unvalued->address, size);
        unvalued->has_value = true;
    }
    unvalued = NULL;

    if (next != self && running) {
        // A call in which the thread leaves the CPU is told once, as that.
        recent_count -= !self && recent_count && is_worth_telling(running);
        end_stretch();
        add(note_of(running, !self                        ? NOTE_LEAVES
                             : actor_of(self)->step.spins ? NOTE_SPINS
                                                          : NOTE_PREEMPTED));
    }
    if (next->state == THREAD_BLOCKED && next != usual)
        add(note_of(next, NOTE_OVERDUE));
    running = next;
    if (is_worth_telling(next)) {
        struct note *note = &recent[recent_count++ % RECENT_SLOTS];
        *note = note_of(next, NOTE_STEP);
        unvalued = note->is_access ? note : NULL;
    }
}

static void watch(const struct choice *choice, uint32_t option)
{
    if (choice->kind != CHOICE_THREAD)
        return;
    struct thread *usual = usual_next(choice->self);
    watch_turn(choice->self, ready_thread(choice->self, usual, option) ?: usual, usual);
}

uint64_t tell_story(void)
{
    follow_plan(watch);
    run_program();
    recent_count -= running->state != THREAD_RUNNABLE && recent_count && is_worth_telling(running);
    end_stretch();
    add(note_of(running, running->state == THREAD_RUNNABLE ? NOTE_LAST : NOTE_LEAVES));
    uint64_t left_out = note_count - min(note_count, MAX_NOTES);
    for (uint64_t index = left_out; index < note_count; index++)
        report(REPORT_NOTES, &notes[index % MAX_NOTES], 1, sizeof *notes);
    return left_out;
}
