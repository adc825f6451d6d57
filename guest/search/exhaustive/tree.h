// The tree of all schedules, of which only the path to the current one is kept.
//
// A move is what one thread does from one point at which threads can be switched to the next. A
// node is such a point, with the move that the current schedule makes there.
#pragma once

#include "search/exhaustive/footprint.h"
#include "search/protocol.h"

#define MOST_GATES 4

typedef uint64_t thread_set; // a bit for each id
#define ONLY(id) ((thread_set)1 << (id))
#define FIRST_OF(set) ((unsigned)__builtin_ctzl(set))

// What a thread may have to wait for. Each is a bit, so that a gate can be shut to several.
enum need {
    NEED_LOCK = 1,
    NEED_READ_LOCK = 2,
    NEED_COUNT = 4,
    NEED_END = 8, // of a thread
};

struct gate {
    uint64_t address; // as in a footprint, or 0 for none
    uint32_t needs;
};

struct move {
    uint8_t thread;
    bool is_plain;  // it would touch the same places, whatever it found there
    bool is_forced; // time had to pass for it, since no thread could run
    bool is_excess; // it belongs to a round of a loop that has gone on for too long
    uint32_t pc;
    struct gate awaited;
    unsigned shut_count;
    struct gate shut[MOST_GATES]; // those that it touched, and that were shut before it
    struct footprint footprint;
};

// Nodes are numbered from 1, so that 0 means none.
struct node {
    thread_set enabled;
    thread_set asleep; // their moves were tried higher up, and nothing since conflicts with them
    thread_set wanted, tried;
    uint64_t steps;       // before it, which a repeat of the path must agree on
    uint32_t preemptions; // before it
    uint8_t running;      // the thread that it is a preemption to leave, or NOBODY
    uint8_t sleeper;      // the one whose time may be made to pass, or NOBODY
    bool is_stalled;      // no thread could run until time had passed
    uint16_t first_branch, branch;
    uint16_t stretch;  // the node at which this move's thread was last chosen over others
    uint16_t previous; // its thread's move before this one
    uint16_t clock[MAX_EXHAUSTIVE_THREADS]; // each thread's last move that happens before this
    struct move move;
};
#define NOBODY UINT8_MAX

// The simpler way to treat something holds until a run shows that it does not. The search then
// starts again, with one more of these.
enum care {
    CARE_FOR_TIME = 1, // sleeps end in order, and what reads or sets a time commutes with nothing
    CARE_FOR_EACH_TICK = 2, // nothing commutes while a thread waits for the clock
    CARE_FOR_WAITS = 4,     // a thread may start a wait that it cannot finish
    CARE_FOR_LAST_END = 8,  // the main thread ends early, so the last to end is the one that exits
    CARE_FOR_SIGNALS = 16,  // the end of any wait may claim a signal that was sent to the process
};

extern struct tree {
    struct node *nodes;
    unsigned depth; // of the path
    unsigned fresh; // the first node whose move is not that of the run before
    uint32_t bound; // on preemptions, or NO_BOUND
    bool has_met_bound;
    uint32_t cares, new_cares;
    uint32_t gaps, gap_pc;
} tree;

RP_INLINE bool is_bounded(void)
{
    return tree.bound != NO_BOUND;
}

RP_INLINE bool cares_for(enum care care)
{
    return tree.cares & care;
}

RP_INLINE void take_care(uint32_t cares)
{
    tree.new_cares |= cares & ~tree.cares;
}

void note_gap(enum gap gap, uint32_t pc);

void plant_tree(uint32_t bound); // or starts it again
bool is_tree_full(void);

// A run goes down the path, and on from its end.
void begin_descent(void);
struct node *add_node(void);
void try_thread(struct node *node, unsigned id);
void pass_node(const struct node *node);
uint32_t answer_choice(unsigned nodes_passed, uint32_t count, uint32_t usual); // not of a thread

void finish_move(const struct node *node); // a fresh one, whose footprint is now whole
thread_set asleep_after(const struct node *node);
thread_set woken_by(const struct footprint *footprint, thread_set asleep);

void want_all(struct node *node); // as far as the bound allows
bool find_next_path(void);        // false if there is none
