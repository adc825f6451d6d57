// What the files of the schedule search offer each other.
//
// A plan is a list of departures from one plain rule (plan.c). A search runs the program again and
// again under a guide, and keeps each run's plan, so whatever it finds repeats without it.
#pragma once

#include "../kernel.h"
#include "protocol.h"

#define NO_SITE 0

// What a thread is about to do.
struct step {
    uint64_t address; // of memory or of a synchronisation object, or 0
    uint32_t site;    // stands for the instruction, and inside libc for its caller too
    uint32_t hook, call;
    uint32_t size;
    bool writes;    // true of every operation on an object
    bool is_hidden; // libc's own affair, which no other thread can tell from outside
    bool spins;     // a good moment to let another thread go
    bool is_late;   // the thread has used up a time slice
};

// A thread, as the search sees it.
struct actor {
    struct thread *thread;
    struct step step;
    uint32_t steps, internal_locks;
    uint64_t value_before; // of an atomic update

    // A spin is a cycle of steps that repeats while nothing changes.
    uint64_t anchor, cycle, last_cycle, changes_seen;
    uint32_t age, span, repeats;

    bool matters; // whether the order of its step and other threads' steps is known to
    const struct object *needed; // by that step, which waits for as long as it takes to get it
    uint64_t priority;
    uint64_t watched, watched_value; // a variable that it keeps reading
    uint32_t watched_size, watched_age, stale_reads;
};

RP_INLINE uint64_t scramble(uint64_t word)
{
    word *= 0x9e3779b97f4a7c15;
    return word ^ word >> 32;
}

RP_INLINE bool conflict(const struct step *a, const struct step *b)
{
    return (a->writes || b->writes) && a->address < b->address + b->size &&
           b->address < a->address + a->size;
}

// steps.c
void describe_step(struct actor *actor, uint32_t hook, uint64_t address);
void take_step(struct actor *actor);
bool is_spinning(const struct actor *actor, uint32_t repeats);
uint64_t peek(uint64_t address, uint32_t size); // 0 if the program could not read it either

// plan.c. `self` is the running thread if it can go on, and `usual` is the plain rule's choice.
typedef struct thread *guide(struct thread *self, struct thread *usual);
typedef void watcher(struct thread *self, struct thread *next, struct thread *usual);
struct plan {
    uint64_t count;
    struct planned_switch switches[MAX_SWITCHES];
};
extern struct plan *plan;
void direct_run(guide *guide, watcher *watcher); // without a guide, the run follows `plan`
struct thread *plan_next(struct thread *self);
struct thread *early_riser(void); // the sleeper whose time may be made to pass, if there is one
struct thread *ready_thread(struct thread *self, uint64_t id); // or the early riser, or null
bool is_preemption(struct thread *self, struct thread *next, struct thread *usual);

// rerun.c
struct result {
    struct symptom symptom;
    bool has_failed;
    uint64_t steps;
};
extern struct search search;
void prepare_reruns(void);
struct result run_program(guide *guide, watcher *watcher);

RP_INLINE bool is_same(struct symptom a, struct symptom b)
{
    return a.outcome == b.outcome && a.cause == b.cause && a.status == b.status &&
           a.has_wrong_output == b.has_wrong_output && a.place == b.place;
}

// knowledge.c: what the runs of this round have shown.
struct site {
    uint64_t address; // where it last met another thread
    uint32_t key;
    uint32_t rival; // the site that it met there
    bool reads, writes, is_call;
};
struct trace_entry {
    uint64_t address;
    uint32_t thread;
    bool is_call;
};
struct knowledge {
    unsigned runs, site_count, trace_length, new_pairs;
    uint64_t decisions;        // how many steps mattered in the last run
    struct site *sites;        // those that have conflicted with another thread
    struct trace_entry *trace; // their steps in the last run
    uint32_t thread_count, parents[RP_MAX_THREADS];
};
extern struct knowledge known;
extern bool is_learning;
void forget_everything(void);
void begin_learning(void);
void learn(const struct actor *actor);
bool step_matters(const struct step *step);
bool is_contested(uint64_t address);
uint32_t last_writer(uint64_t address); // a site, or NO_SITE
bool has_seen_pair(uint32_t read, uint32_t write);

// A strategy chooses among the threads that stand before a step that matters.
struct strategy {
    void (*begin)(void); // before a run, with the last one still in `known`. May be null
    struct actor *(*choose)(struct actor **ready, unsigned count);
    void (*end)(void); // after a run. May be null
};
extern const struct strategy random_walk, pct, pos, surw, reads_from, pause;
void forget_goals(void);

// Partial-order sampling, for strategies that build on it.
struct actor *highest_priority(struct actor **ready, unsigned count);
struct actor *redraw_rivals(struct actor *chosen, struct actor **ready, unsigned count);

// steer.c
struct result run_schedule(uint64_t number, watcher *watcher);
void await_mutex(struct actor *actor);
uint64_t draw(void);

RP_INLINE uint64_t draw_below(uint64_t bound)
{
    return (unsigned __int128)draw() * bound >> 64;
}

// shrink.c, story.c
void shrink(uint64_t schedule);
uint64_t tell_story(void); // of `plan`. Returns how many notes it left out

// search.c
void report(enum report kind, const void *items, size_t count, size_t size);
