// What the runs of this round have shown.
#pragma once

#include "calls/heap.h"
#include "search/steps.h"

struct site {
    uint64_t address; // where it last met another thread
    uint32_t key;
    uint32_t rival; // the site that it met there
    bool reads, writes, is_call;
};

struct conflicting_step {
    uint64_t address;
    uint32_t thread;
    bool is_call;
};

struct knowledge {
    unsigned runs, site_count, trace_length, new_pairs;
    unsigned last_new_site;         // as a count of runs
    uint64_t decisions;             // how many steps mattered in the last run
    struct site *sites;             // those that have conflicted with another thread
    struct conflicting_step *trace; // their steps in the last run
    uint32_t thread_count, parents[RP_MAX_THREADS];
};

extern struct knowledge known;
extern bool is_learning;

void forget_everything(void);
void keep_knowledge(void);   // as it is after the first schedule
void recall_knowledge(void); // and forget what came after
void begin_learning(void);   // before each run
void learn(const struct actor *actor, uint32_t hook, struct block block); // at its step's address
void note_join(void);

bool step_matters(const struct step *step);
uint32_t last_writer(uint64_t address); // a site, or NO_SITE
bool has_seen_pair(uint32_t read, uint32_t write);
