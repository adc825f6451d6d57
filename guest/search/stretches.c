// Writes a run down as stretches, and runs a list of them that has been edited.
//
// Such a list is only a suggestion. A thread is preempted where one of its stretches says so, and
// otherwise runs until it leaves the CPU or spins. Then the thread follows whose next stretch comes
// first. A stretch waits for as long as its thread needs to get there, so any part can be removed.
#include "search/stretches.h"

#include "kernel/pages.h"
#include "search/planned.h"
#include "search/waiting.h"

#define VISIT_SLOTS 262144
#define THREAD_ITSELF UINT32_MAX // in place of a site

// Things that share a slot count as one, which costs an edit its aim and nothing more.
static struct slot {
    uint32_t run;
    uint32_t count;   // of visits. Of a thread itself: `progress` when it last waited in vain
    uint32_t stretch; // the next that ends here. Of a thread itself: its next
} *slots;
static uint32_t run;

static struct link {
    uint32_t next_of_thread, next_at_site;
} *links;

struct thread *held_back;

static const struct schedule *wanted;
static struct schedule *seen;
static bool keeps_slices;
static struct thread *running;
static uint32_t progress; // goes up whenever a thread gets to the end of a stretch

void prepare_stretches(bool are_endless)
{
    slots = allocate(VISIT_SLOTS * sizeof *slots);
    links = allocate(MAX_STRETCHES * sizeof *links);
    keeps_slices = are_endless;
}

// The kind of an answer serves as a site too: no instruction has so low an address.
static struct slot *slot_of(uint32_t thread, uint32_t site)
{
    struct slot *slot = &slots[scramble(scramble(thread) ^ site) % VISIT_SLOTS];
    if (slot->run != run)
        *slot = (struct slot){run, 0, RP_NONE};
    return slot;
}

static struct point point_of(const struct thread *thread)
{
    uint32_t site = actor_of(thread)->step.site;
    return (struct point){site, slot_of(thread->id, site)->count};
}

static bool may_give_way(const struct step *step)
{
    return step->spins || (step->is_late && keeps_slices);
}

static void watch_turn(struct thread *self, uint32_t id)
{
    bool goes_on = !self && is_yielding(running) && running->id == id;
    struct thread *next = running = ready_thread(self, usual_next(self), id);
    const struct step *step = self ? &actor_of(self)->step : NULL;
    struct stretch *last = &seen->stretches[seen->count - !!seen->count];
    if (self)
        last->end = (struct point){step->site, ++slot_of(self->id, step->site)->count};
    if (next == self) {
        if (step->spins)
            last->repeats = max(last->repeats, actor_of(self)->repeats);
        return;
    }
    if (self)
        last->ending = may_give_way(step) ? ENDS_WAITING : ENDS_PREEMPTED;
    bool is_early = next->state == THREAD_BLOCKED;
    bool preempts = is_early || (self && !may_give_way(step));
    seen->preemptions += preempts;
    seen->departures += preempts;
    struct point start = point_of(next);
    if (seen->count < MAX_STRETCHES)
        seen->stretches[seen->count++] =
            (struct stretch){next->id, start, start, .is_early = is_early, .goes_on = goes_on};
}

// Whether an access has anything to choose from depends on the schedule, so those are not counted.
static struct point point_of_choice(const struct choice *choice)
{
    if (is_of_model(choice))
        return point_of(choice->self);
    return (struct point){choice->kind, slot_of(choice->self->id, choice->kind)->count};
}

static void watch_answer(const struct choice *choice, uint32_t option)
{
    uint32_t id = choice->self->id;
    struct point point = point_of_choice(choice);
    slot_of(id, choice->kind)->count++;
    if (option == choice->usual)
        return;
    seen->departures++;
    if (seen->answer_count < MAX_ANSWERS)
        seen->answers[seen->answer_count++] = (struct answer){id, point, option};
}

static void watch(const struct choice *choice, uint32_t option)
{
    if (choice->kind == CHOICE_THREAD)
        watch_turn(choice->self, option);
    else if (choice->kind == CHOICE_PATIENCE)
        seen->patience = option;
    else
        watch_answer(choice, option);
}

static void link_stretches(void)
{
    for (unsigned index = wanted->count; index--;) {
        const struct stretch *stretch = &wanted->stretches[index];
        if (stretch->thread == RP_NONE)
            continue;
        struct slot *thread = slot_of(stretch->thread, THREAD_ITSELF);
        struct slot *site = slot_of(stretch->thread, stretch->end.site);
        links[index] = (struct link){thread->stretch, site->stretch};
        thread->stretch = site->stretch = index;
    }
}

static void finish_stretch(uint32_t index)
{
    struct slot *thread = slot_of(wanted->stretches[index].thread, THREAD_ITSELF);
    thread->stretch = max(thread->stretch, links[index].next_of_thread);
    progress++;
}

// True if the thread is to be preempted here.
static bool arrive(const struct thread *thread, struct point point)
{
    struct slot *site = slot_of(thread->id, point.site);
    while (site->stretch != RP_NONE && wanted->stretches[site->stretch].end.visit <= point.visit) {
        uint32_t index = site->stretch;
        site->stretch = links[index].next_at_site;
        finish_stretch(index);
        if (wanted->stretches[index].ending == ENDS_PREEMPTED)
            return true;
    }
    return false;
}

static const struct stretch *next_stretch(const struct thread *thread)
{
    uint32_t index = slot_of(thread->id, THREAD_ITSELF)->stretch;
    return index == RP_NONE ? NULL : &wanted->stretches[index];
}

struct thread *first_in_line(void)
{
    struct thread *first = NULL;
    uint32_t first_index = RP_NONE;
    for (struct thread *thread = run_queue.first; thread; thread = thread->next) {
        const struct slot *slot = slot_of(thread->id, THREAD_ITSELF);
        if (thread != held_back && slot->count != progress &&
            (!first || slot->stretch < first_index))
            first = thread, first_index = slot->stretch;
    }
    struct thread *sleeper = wakeable_sleeper();
    const struct stretch *stretch = sleeper ? next_stretch(sleeper) : NULL;
    if (!stretch || !stretch->is_early || stretch - wanted->stretches > first_index)
        return first;
    struct point point = point_of(sleeper);
    return point.site == stretch->start.site && point.visit >= stretch->start.visit ? sleeper
                                                                                    : first;
}

static void note_waiting(const struct thread *thread)
{
    slot_of(thread->id, THREAD_ITSELF)->count = progress;
}

static bool goes_on_after_yield(const struct thread *thread)
{
    const struct stretch *own = next_stretch(thread);
    struct point point = point_of(thread);
    return own && own->goes_on && point.site == own->start.site && point.visit == own->start.visit;
}

static struct thread *follow_stretches(struct thread *self)
{
    if (!self) {
        if (running)
            arrive(running, point_of(running));
        if (is_yielding(running) && goes_on_after_yield(running))
            return running;
        if (is_yielding(running))
            note_waiting(running);
        return first_in_line() ?: usual_next(NULL);
    }
    const struct actor *actor = actor_of(self);
    const struct stretch *stretch = may_give_way(&actor->step) ? next_stretch(self) : NULL;
    struct point point = point_of(self);
    point.visit++; // this one has not been counted yet
    if (arrive(self, point))
        return first_in_line() ?: run_queue.first ?: self;
    if (!may_give_way(&actor->step))
        return self;
    if (waiting.is_jump_due || (actor->step.is_late && keeps_slices))
        return usual_next(self);
    if (stretch && actor->repeats <= stretch->repeats)
        return self;
    if (stretch && stretch->ending == ENDS_WAITING)
        finish_stretch(stretch - wanted->stretches);
    note_waiting(self);
    return first_in_line() ?: usual_next(self);
}

static uint32_t follow_answers(const struct choice *choice)
{
    struct point point = point_of_choice(choice);
    for (unsigned index = 0; index < wanted->answer_count; index++) {
        const struct answer *answer = &wanted->answers[index];
        if (answer->thread == choice->self->id && answer->point.site == point.site &&
            answer->point.visit == point.visit)
            return min(answer->option, choice->count - 1);
    }
    return choice->usual;
}

uint32_t follow_schedule(const struct choice *choice)
{
    return choice->kind == CHOICE_THREAD     ? follow_stretches(choice->self)->id
           : choice->kind == CHOICE_PATIENCE ? wanted->patience
                                             : follow_answers(choice);
}

static struct result watch_run(struct schedule *into)
{
    seen = into;
    seen->count = seen->answer_count = seen->departures = seen->preemptions = 0;
    running = set_up.steps ? &threads[0] : NULL;
    if (running)
        seen->stretches[seen->count++] = (struct stretch){.thread = 0};
    progress = 1;
    struct result result = run_again();
    seen->steps = result.steps;
    return result;
}

struct result watch_plan(struct schedule *into)
{
    run++;
    follow_plan(watch);
    return watch_run(into);
}

struct result try_guide(guide *guide, const struct schedule *schedule, struct schedule *into)
{
    run++;
    wanted = schedule;
    link_stretches();
    write_plan(guide, watch);
    return watch_run(into);
}
