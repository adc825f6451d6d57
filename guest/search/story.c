// A note is begun when its step has its turn, and sent once its value or its result is known.
#include "search/story.h"

#include "calls/heap.h"
#include "calls/table.h"
#include "calls/trace.h"
#include "calls/trap.h"
#include "kernel/access.h"
#include "kernel/log.h"
#include "search/models/offer.h"
#include "search/planned.h"

#define TOLD_BITS 65536
#define STEPS_AFTER_NEWS 4096

bool is_telling;

static struct step_note begun;
static bool has_begun, is_endless;
static uint64_t written_at, news_at;

static void send(struct step_note note)
{
    *(struct step_note *)rp_append(&rp_cpus[0], RP_LANE_IO, sizeof note) = note;
}

static void send_frames(uint32_t stack, const uint64_t *pcs, unsigned depth)
{
    for (unsigned first = 0; first < depth; first += FRAMES_A_NOTE) {
        uint32_t some[FRAMES_A_NOTE] = {0};
        for (unsigned at = first; at < min(first + FRAMES_A_NOTE, depth); at++)
            some[at - first] = pcs[at];
        struct step_note note = {.kind = NOTE_FRAMES, .stack = stack};
        __builtin_memcpy(&note, some, sizeof some);
        send(note);
    }
}

static void locate(struct step_note *note, const struct thread *thread)
{
    const struct thread *owner = stack_owner(note->address);
    struct owning_frame frame = owner ? frame_with(owner, note->address) : (struct owning_frame){0};
    note->owner_pc = frame.pc;
    note->owner_offset = note->address - frame.base;
    note->frame_words = min(frame.size / 8, UINT16_MAX);
    note->traits |= owner == thread ? TRAIT_OWN_STACK : 0;
}

// About the step that the thread stands at.
static OUTLINED struct step_note note_of(const struct thread *thread, enum note_kind kind)
{
    const struct actor *actor = actor_of(thread);
    const struct step *step = &actor->step;
    const struct frame *frame = thread->frame;
    bool is_internal = rp_is_sync(step->call) && step->address && frame->rdx & RP_INTERNAL;
    struct step_note note = {
        .address = step->call ? frame->rdi : step->address,
        .argument = step->call == RP_SYS_FREE ? step->size : frame->rsi,
        .thread = thread->id,
        .pc = thread->pc,
        .what = step->hook ?: step->call,
        .kind = kind,
        .traits = (step->call ? 0 : TRAIT_ACCESS) | (step->is_hidden ? TRAIT_HIDDEN : 0) |
                  (is_internal ? TRAIT_INTERNAL : 0) |
                  (is_in_program(frame->rip) ? 0 : TRAIT_LIBRARY),
        .stack = number_stack(thread, send_frames),
        .own_step = actor->steps,
        .step = steps_taken(),
        .event = unlogged_events[thread->log->index] * RP_MAX_CPUS + thread->log->index,
    };
    locate(&note, thread);
    return note;
}

static void take_value(uint64_t address)
{
    uint32_t size = size_of_access(begun.what);
    if (size && size <= 8 && !(size & (size - 1)) && program_may_access(address, size, false)) {
        begun.value = peek(address, size);
        begun.traits |= TRAIT_VALUE;
    }
}

OUTLINED void finish_note(void)
{
    if (has_begun && begun.traits & TRAIT_ACCESS && begun.what & RP_HOOK_WRITE)
        take_value(written_at);
    if (has_begun)
        send(begun);
    has_begun = false;
}

// In a run that never ends, the rounds of its loops would only crowd out what led to them.
static bool is_old_news(const struct thread *thread)
{
    static uint64_t told[TOLD_BITS / 64];
    uint64_t place = scramble((uint64_t)thread->id << 32 | thread->pc);
    unsigned bit = scramble(place ^ actor_of(thread)->step.address) % TOLD_BITS;
    if (!(told[bit / 64] >> bit % 64 & 1))
        news_at = steps_taken();
    told[bit / 64] |= 1ul << bit % 64;
    return steps_taken() - news_at > STEPS_AFTER_NEWS;
}

static bool is_worth_telling(const struct thread *thread)
{
    const struct actor *actor = actor_of(thread);
    const struct step *step = &actor->step;
    if (step->call == RP_SYS_ALLOCATE || step->call == RP_SYNC_START || step->call == LINUX_MMAP)
        return true;
    bool needs_only_blocks = search.goal == GOAL_DETOUR || steps_taken() > LONGEST_SET_UP_TOLD;
    if ((set_up.is_running && needs_only_blocks) || (is_endless && is_old_news(thread)))
        return false;
    if (!step->call)
        return !step->is_hidden && (step->writes || !is_spinning(actor, 2));
    return !step->is_hidden || !rp_is_sync(step->call);
}

// Without the check of the heap, libc has its own allocator, and tells of each block as it unlocks.
static void note_block(const struct thread *self)
{
    const struct frame *frame = self->frame;
    struct step_note note = note_of(self, NOTE_STEP);
    note.what = frame->r10 ? RP_SYS_ALLOCATE : RP_SYS_FREE;
    note.address = frame->rsi;
    note.argument = frame->r10 ?: frame->rdx >> RP_FREED_SHIFT;
    send(note);
}

OUTLINED void note_step(struct thread *self, uint32_t hook, uint64_t address)
{
    const struct frame *frame = self->frame;
    if (!hook && frame->rax == RP_SYNC_UNLOCK && frame->rdx & RP_INTERNAL && frame->rsi)
        note_block(self);
    if (!is_worth_telling(self))
        return;
    begun = note_of(self, NOTE_STEP);
    has_begun = true;
    if (!hook)
        return;
    begun.address = address;
    begun.what = hook_as_done(self, hook);
    written_at = self->block->address; // a weak access goes to a stand-in
    if (hook & RP_HOOK_READ)
        take_value(written_at);
    begun.argument = begun.value;
}

static void note_result(struct thread *self)
{
    if (!is_telling || (!has_begun && !is_worth_telling(self)))
        return;
    if (!has_begun) {
        begun = note_of(self, NOTE_RETURNS);
        begun.event -= RP_MAX_CPUS; // the call's own, which it has just logged
    }
    begun.value = self->frame->rax;
    begun.traits |= TRAIT_VALUE;
    if (begun.what == RP_SYS_ALLOCATE) {
        begun.argument = begun.address;
        begun.address = begun.value;
    }
    has_begun = true;
    finish_note();
}

// It comes before the note on its call.
static void note_copy(struct thread *self, uint64_t address, uint64_t size, bool write)
{
    if (!is_telling || actor_of(self)->step.is_hidden || !is_worth_telling(self))
        return;
    struct step_note note = note_of(self, NOTE_COPIES);
    note.address = address;
    note.what = (write ? RP_HOOK_WRITE : RP_HOOK_READ) | size << RP_HOOK_SIZE_SHIFT;
    note.traits = TRAIT_ACCESS | TRAIT_LIBRARY;
    locate(&note, self);
    send(note);
}

// This too comes before the note on its step.
static void watch_answer(const struct choice *choice, uint32_t option)
{
    struct step_note note = note_of(choice->self, NOTE_SPURIOUS);
    note.value = option;
    if (is_of_model(choice)) {
        note.kind = offer.options[option].writes ? NOTE_OVERTAKEN : NOTE_STALE;
        note.argument = offer.rival;
        __builtin_memcpy(&note.value, &offer.options[0].value, sizeof note.value);
    } else if (choice->kind != CHOICE_SPURIOUS) {
        note.kind = choice->kind == CHOICE_REUSE ? NOTE_REUSES : NOTE_SKIPS;
    }
    send(note);
}

static void watch_turn(struct thread *self, struct thread *next)
{
    if (has_begun && !(begun.traits & TRAIT_ACCESS) && !self)
        begun.kind = NOTE_LEAVES;
    finish_note();
    const struct step *step = self ? &actor_of(self)->step : NULL;
    if (self && next != self && !step->spins && !(step->is_late && is_endless))
        send(note_of(self, next == usual_next(self) ? NOTE_SLICE : NOTE_PREEMPTED));
    if (next->state == THREAD_BLOCKED)
        send(note_of(next, NOTE_OVERDUE));
}

static void watch(const struct choice *choice, uint32_t option)
{
    if (choice->kind == CHOICE_THREAD) {
        struct thread *usual = usual_next(choice->self);
        watch_turn(choice->self, ready_thread(choice->self, usual, option) ?: usual);
    } else if (option != choice->usual && choice->kind != CHOICE_PATIENCE) {
        watch_answer(choice, option);
    }
}

static void set_telling(bool tells)
{
    is_telling = tells;
    has_begun = false;
    scheduler.after_call = tells ? note_result : NULL;
    scheduler.before_copy = tells ? note_copy : NULL;
}

void tell_set_up(void)
{
    prepare_stacks();
    set_telling(true);
    run_set_up();
    set_telling(false);
}

// Where every thread stands. The one that ended the run comes last.
static void note_end(void)
{
    for (const struct thread *thread = threads; thread < threads + thread_slots; thread++) {
        bool is_blocked = thread->state == THREAD_BLOCKED;
        if (thread == last_subject || (!is_blocked && thread->state != THREAD_RUNNABLE) ||
            !actor_of(thread)->steps)
            continue;
        struct step_note note = note_of(thread, is_blocked ? NOTE_STUCK : NOTE_PENDING);
        if (is_blocked && note.what == RP_SYNC_WAIT && thread->awaited_by == RP_SYNC_LOCK) {
            note.what = RP_SYNC_LOCK;
            note.address = note.argument;
            locate(&note, thread);
        }
        send(note);
    }
    if (last_subject)
        send(note_of(last_subject, NOTE_LAST));
}

void tell_story(struct symptom symptom)
{
    is_endless = symptom.outcome == OUTCOME_TIMEOUT;
    send((struct step_note){.kind = NOTE_BEGINS, .value = set_up.steps});
    set_telling(true);
    follow_plan(watch);
    run_again();
    if (symptom.outcome == OUTCOME_DEADLOCK) // the last to wait had nobody to make way for
        begun.kind = NOTE_LEAVES;
    if (has_begun)
        send(begun); // it may never have been made, so a write has no value
    set_telling(false);
    note_end();
}
