// Runs a plan again, and notes what a reader needs: each switch, and the last few steps before
// it that have to do with other threads.
#include "search/story.h"

#include "calls/heap.h"
#include "calls/trap.h"
#include "kernel/paging.h"
#include "kernel/rewind.h"
#include "search/knowledge.h"
#include "search/models/offer.h"
#include "search/planned.h"
#include "search/report.h"
#include "search/rerun.h"
#include "search/sharing.h"

#define MAX_NOTES 1024 // the latest
#define STEPS_PER_STRETCH 6
#define RECENT_SLOTS (STEPS_PER_STRETCH + 1) // the latest may be taken back
#define TOLD_BITS 65536
#define LONGEST_SET_UP_TOLD 1000000 // steps, which have to be taken again

static struct note notes[MAX_NOTES], recent[RECENT_SLOTS];
static uint64_t note_count, recent_count, recent_left_out;
static struct note *unvalued; // an access that has happened by the next turn
static uint64_t unvalued_at;
static struct thread *running;
static struct symptom symptom;
static bool is_woken_spuriously[RP_MAX_THREADS];
static bool has_news, is_repeating; // the stretch so far, and the one before it

static struct note note_of(const struct thread *thread, enum note_kind kind)
{
    const struct step *step = &actor_of(thread)->step;
    return (struct note){
        .address = rp_is_sync(step->call) ? thread->frame->rdi : step->address,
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

// In a run that never ends, what led to that must not be crowded out by the rounds of its loops.
static void look_for_news(const struct note *note)
{
    static uint64_t told[TOLD_BITS / 64];
    uint64_t place = scramble((uint64_t)note->thread << 32 | note->pc);
    unsigned bit = scramble(place ^ note->address) % TOLD_BITS;
    has_news |= symptom.outcome != OUTCOME_TIMEOUT || !(told[bit / 64] >> bit % 64 & 1);
    told[bit / 64] |= 1ul << bit % 64;
}

static bool is_racer(const struct note *note)
{
    uint64_t size = note->what >> RP_HOOK_SIZE_SHIFT;
    bool is_one = false;
    for (const struct act *act = racers; act < racers + 2; act++)
        is_one |= act->thread == note->thread && act->pc == note->pc &&
                  (note->is_access ? act->deed != DEED_FREE && act->address - note->address < size
                                   : !rp_is_sync(note->what) || act->deed == note->what);
    return is_one && symptom.outcome == OUTCOME_RACE;
}

static unsigned worth_of(const struct note *note)
{
    return is_racer(note) ? 2 : !note->is_access || was_shared(note->address, 1);
}

// Leaves out the earliest access to memory that was not shared, or else the earliest step that is
// no part of a race.
static void make_room(void)
{
    if (recent_count < RECENT_SLOTS)
        return;
    unsigned at = 0;
    for (unsigned other = 1; other < STEPS_PER_STRETCH; other++)
        at = worth_of(&recent[other]) < worth_of(&recent[at]) ? other : at;
    for (; at < STEPS_PER_STRETCH; at++)
        recent[at] = recent[at + 1];
    recent_count--;
    recent_left_out++;
}

static void add_recent(void)
{
    make_room();
    if (recent_left_out)
        add((struct note){.kind = NOTE_GAP, .thread = recent[0].thread, .value = recent_left_out});
    for (uint64_t index = 0; index < recent_count; index++)
        add(recent[index]);
}

static void end_stretch(struct note ending, bool is_needed)
{
    look_for_news(&(struct note){.thread = ending.thread, .pc = ending.pc});
    bool is_told = has_news || is_needed;
    if (is_told) {
        add_recent();
        add(ending);
    } else if (!is_repeating) {
        add((struct note){.kind = NOTE_REPEATS, .thread = ending.thread});
    }
    is_repeating = !is_told;
    recent_count = recent_left_out = has_news = 0;
}

static enum note_kind reason_to_leave(const struct thread *self)
{
    if (!self)
        return NOTE_LEAVES;
    const struct step *step = &actor_of(self)->step;
    return step->spins                             ? NOTE_SPINS
           : step->is_late && is_at_limit(symptom) ? NOTE_SLICE
                                                   : NOTE_PREEMPTED;
}

static bool is_read_again(const struct thread *thread)
{
    const struct step *step = &actor_of(thread)->step;
    const struct note *last = &recent[recent_count - !!recent_count];
    return recent_count && !step->writes && last->what == step->hook &&
           last->address == step->address && last->pc == thread->pc;
}

static bool is_worth_telling(const struct thread *thread)
{
    const struct step *step = &actor_of(thread)->step;
    if (symptom.outcome == OUTCOME_TIMEOUT && is_spinning(actor_of(thread), 1))
        return false;
    struct note note = note_of(thread, NOTE_STEP);
    if (!step->is_hidden && is_racer(&note))
        return true;
    if (step->is_hidden ||
        (rp_is_sync(step->call) && step->address && thread->frame->rdx & RP_INTERNAL))
        return false;
    if (rp_is_sync(step->call))
        return step->call > RP_SYNC_DESTROY || symptom.outcome == OUTCOME_MISUSE;
    if (is_heap_call(step->call))
        return step->call == RP_SYS_FREE && was_shared(step->address, step->size);
    // A library, C++'s above all, takes many steps of its own for each that the program asks for.
    if (step->hook && !is_in_program(thread->frame->rip))
        return was_shared(step->address, step->size) && !is_read_again(thread);
    return step->address && (step_matters(step) || is_contested(step->address));
}

static void note_value(void)
{
    uint32_t size = unvalued ? unvalued->what >> RP_HOOK_SIZE_SHIFT : 0;
    if (size && size <= 8 && program_may_access(unvalued_at, size, false)) {
        unvalued->value = peek(unvalued_at, size);
        unvalued->has_value = true;
    }
    unvalued = NULL;
}

// libc repeats an unlock that was refused, for a mutex of a kind that cannot refuse.
static bool is_forced_again(const struct thread *thread)
{
    const struct note *last = &recent[recent_count - !!recent_count];
    return recent_count && actor_of(thread)->step.call == RP_SYNC_UNLOCK &&
           thread->frame->rdx & RP_FORCE && last->what == RP_SYNC_UNLOCK && last->pc == thread->pc;
}

// Such a step is always told, however many follow it in its stretch.
static void add_unusual(const struct thread *thread, enum note_kind kind, uint64_t value)
{
    struct note note = note_of(thread, kind);
    note.value = value;
    add_recent();
    add(note);
    recent_count = recent_left_out = 0;
    has_news = true;
    unvalued = NULL;
}

// It gets its value from the stand-in, and a second note says what it has passed over.
static void watch_weak_access(const struct thread *self, const struct option *taken)
{
    recent_count -= unvalued != NULL;
    add_unusual(self, NOTE_STEP, 0);
    unvalued = &notes[(note_count - 1) % MAX_NOTES];
    unvalued->what &= taken->writes ? ~0 : ~(RP_HOOK_WRITE | RP_HOOK_COMPARE);
    unvalued_at = (uint64_t)self->block->stand_in;
    struct note newest = *unvalued;
    newest.kind = taken->writes ? NOTE_OVERTAKEN : NOTE_STALE;
    newest.thread = offer.rival;
    newest.has_value = newest.what >> RP_HOOK_SIZE_SHIFT <= sizeof newest.value;
    __builtin_memcpy(&newest.value, &offer.options[0].value, sizeof newest.value);
    add(newest);
}

static void watch_answer(const struct choice *choice, uint32_t option)
{
    const struct thread *self = choice->self;
    if (choice->kind == CHOICE_SPURIOUS && !actor_of(self)->step.hook) {
        is_woken_spuriously[self - threads] = true;
    } else if (is_of_model(choice)) {
        watch_weak_access(self, &offer.options[option]);
    } else if (choice->kind == CHOICE_REUSE) {
        add_unusual(self, NOTE_REUSES, 0);
    } else if (choice->kind == CHOICE_SPURIOUS || choice->kind == CHOICE_WAITER) {
        recent_count -= recent_count && is_worth_telling(self);
        add_unusual(self, choice->kind == CHOICE_WAITER ? NOTE_SKIPS : NOTE_SPURIOUS, option);
    }
}

static void watch_turn(struct thread *self, struct thread *next)
{
    note_value();
    if (next != self && running) {
        // A call in which the thread leaves the CPU is told once, as that.
        recent_count -= !self && recent_count && is_worth_telling(running);
        enum note_kind reason = reason_to_leave(self);
        end_stretch(note_of(running, reason), reason == NOTE_PREEMPTED);
    }
    if (next->state == THREAD_BLOCKED)
        add(note_of(next, NOTE_OVERDUE));
    running = next;
    if (is_woken_spuriously[next - threads]) {
        is_woken_spuriously[next - threads] = false;
        add_unusual(next, NOTE_SPURIOUS, 0);
    } else if (is_worth_telling(next)) {
        recent_count -= is_forced_again(next);
        make_room();
        struct note *note = &recent[recent_count++];
        *note = note_of(next, NOTE_STEP);
        look_for_news(note);
        unvalued = note->is_access ? note : NULL;
        unvalued_at = note->address;
    }
}

static struct thread *chosen(const struct choice *choice, uint32_t option)
{
    struct thread *usual = usual_next(choice->self);
    return ready_thread(choice->self, usual, option) ?: usual;
}

static void watch(const struct choice *choice, uint32_t option)
{
    if (choice->kind == CHOICE_THREAD)
        watch_turn(choice->self, chosen(choice, option));
    else if (option != choice->usual)
        watch_answer(choice, option);
}

static void watch_sharing(const struct choice *choice, uint32_t option)
{
    if (choice->kind == CHOICE_THREAD)
        note_sharing(chosen(choice, option));
}

// What the other threads were about to do when the run ended counts too.
static void find_what_is_shared(void)
{
    follow_plan(watch_sharing);
    run_program();
    for (unsigned slot = 0; slot < thread_slots; slot++)
        if (threads[slot].state == THREAD_RUNNABLE)
            note_sharing(&threads[slot]);
}

// The thread has already been given the turn for the step that ends the set-up.
static void begin_after_set_up(void)
{
    rewind_run();
    add((struct note){.kind = NOTE_GAP, .value = set_up.steps - 1});
    watch_turn(&threads[0], &threads[0]);
}

uint64_t tell_story(struct symptom expected)
{
    symptom = expected;
    find_what_is_shared();
    if (set_up.steps <= LONGEST_SET_UP_TOLD)
        forget_set_up();
    else
        begin_after_set_up();
    follow_plan(watch);
    run_program();
    if (symptom.outcome == OUTCOME_TIMEOUT) // which strikes between two steps
        note_value();
    recent_count -= running->state != THREAD_RUNNABLE && recent_count && is_worth_telling(running);
    end_stretch(note_of(running, running->state == THREAD_RUNNABLE ? NOTE_LAST : NOTE_LEAVES),
                true);
    uint64_t left_out = note_count - min(note_count, MAX_NOTES);
    for (uint64_t index = left_out; index < note_count; index++)
        report(REPORT_NOTES, &notes[index % MAX_NOTES], 1, sizeof *notes);
    return left_out;
}
