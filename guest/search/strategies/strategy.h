// What a strategy is, and what strategies share. A new one is a file in this folder, which is named
// here, in steer.c and in protocol.h.
#pragma once

#include "search/choice.h"
#include "search/knowledge.h"

// A strategy picks among the threads that stand before a step that matters. The rest may be null.
struct strategy {
    struct actor *(*pick)(struct actor **ready, unsigned count);
    void (*begin_round)(void);
    void (*begin)(void); // before a run, with the last one still in `known`
    void (*end)(void);   // after a run
    // These have the last word on each choice of a thread, and on each other choice.
    struct thread *(*overrule_thread)(struct thread *self, struct thread *usual,
                                      struct thread *next);
    uint32_t (*overrule)(const struct choice *choice, uint32_t answer);
};

extern const struct strategy random_walk, pct, pos, surw, reads_from, pause, values;

extern uint64_t dictated_turns; // the first of a run, which are overruled, and need no pick

// The random numbers of one schedule.
void seed_draws(uint64_t schedule);
uint64_t draw(void);

RP_INLINE uint64_t draw_below(uint64_t bound)
{
    return (unsigned __int128)draw() * bound >> 64;
}

// Partial-order sampling, for strategies that build on it.
struct actor *highest_priority(struct actor **ready, unsigned count);
struct actor *redraw_rivals(struct actor *chosen, struct actor **ready, unsigned count);
