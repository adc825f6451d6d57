// What the c11 model remembers: each atomic variable's stores, and which of them threads know of.
//
// All of it can be dropped at any time, whereupon every thread knows of every store. That is what
// happens when a table is full.
#pragma once

#include "search/models/offer.h"

#define LANES 16
#define SEQ_CST_LANE 0 // in which all seq_cst stores take place, besides their threads' lanes

// For each lane, the latest time that is known. Threads that share a lane know more than they have
// to, which can only take weak outcomes away. These are not the race check's clocks, which must not
// know of libc's locks, and can forget nothing.
struct view {
    uint32_t times[LANES];
};

struct viewer {
    struct view view;
    struct view at_fence; // its view at its latest release fence
    struct view loaded;   // what its relaxed loads leave for an acquire fence
    uint32_t lane, era;
};

struct stored {
    struct stored *older; // in the variable's modification order
    struct value value;
    struct view released; // to whoever acquires it
    struct view met;      // when each lane first wrote or read it, or 0
    uint32_t thread, lane, time, passes;
    bool is_update; // so nothing can come between it and the older one
};

struct variable {
    uint64_t address;
    uint32_t size;
    struct stored *newest;
    struct variable *next;
};

void forget_history(void);
void make_room(void); // for all that one step can add. It may forget

// Null if another variable overlaps it.
struct variable *variable_at(uint64_t address, uint32_t size);
void forget_variables(uint64_t address, uint32_t size);
struct stored *new_store(void);

struct viewer *viewer_of(const struct thread *thread);
struct view *view_under(uint64_t key); // empty at first
uint32_t tick(struct viewer *viewer);
void merge_view(struct view *into, const struct view *from);
bool knows_of(const struct view *view, const struct stored *store);
