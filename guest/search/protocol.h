// What passes between the harness and a search. engines/rings/search_protocol.py repeats it.
#pragma once

#include <stdint.h>

#define PLAN_FILE "opt/ringprint/plan"
#define SEARCH_FILE "opt/ringprint/search"
#define PHRASES_FILE "opt/ringprint/phrases"
#define BOUND_FILE "opt/ringprint/bound"
#define SHARE_FILE "opt/ringprint/share"
#define DETOURS_FILE "opt/ringprint/detours"

#define MAX_SWITCHES 65536
#define ROUND_SCHEDULES 500 // in version 1, and else the least that rounds grow to
#define ANY_OUTPUT UINT32_MAX
#define NO_STATUS UINT32_MAX

// The fw_cfg file PLAN_FILE is a count, as a uint64_t, and that many of these by turn. A turn is
// one choice of a run (choice.h), and these are the ones that did not go the usual way.
struct planned_switch {
    uint64_t turn;
    uint64_t thread; // the option taken: for CHOICE_THREAD, a thread's id
};

enum strategy_name {
    STRATEGY_MIX,
    STRATEGY_RANDOM,
    STRATEGY_PCT,
    STRATEGY_POS,
    STRATEGY_SURW,
    STRATEGY_READS_FROM,
    STRATEGY_PAUSE,
    // Since version 2:
    STRATEGY_VALUES,
    STRATEGY_EXHAUSTIVE,
};

enum search_goal {
    GOAL_FIND_FIRST,
    GOAL_FIND_ALL,
    GOAL_SHRINK, // the last of the schedules
    // Since version 2:
    GOAL_DETOUR, // from the boot's plan. `end` counts the detours
};

// The fw_cfg file SEARCH_FILE. The expected output follows it.
struct search {
    uint64_t first, end; // schedules, from 0. The first starts a round
    uint64_t step_limit; // for a shrink: a run this long counts as endless, if it is not 0
    uint32_t goal;
    uint32_t strategy;
    uint32_t good_status; // the one exit status that is no failure, or NO_STATUS
    uint32_t output_size; // or ANY_OUTPUT
};

// The fw_cfg file SHARE_FILE, since version 2. A boot that looks for failures runs every
// `round_step`th round, as far as `round_end` or the search's `end`.
struct share {
    uint64_t first_round, round_end, round_step;
    uint64_t step_ceiling;   // if not 0, the first run's limit, which that of the others follows
    uint64_t program_memory; // if not 0, the part of the machine's that the program is told of
    uint64_t is_hurried;     // for a shrink
};

// The fw_cfg file PHRASES_FILE, since version 2: text that the output must have, or must not.
// Carriage returns are left out of both.
#define MAX_PHRASES 64

struct phrase {
    uint8_t is_wanted, size;
    char text[255];
};

struct phrases {
    uint8_t count;
    struct phrase each[MAX_PHRASES];
};

// The value of an RP_MESSAGE_REPORT.
enum report {
    REPORT_PROGRESS, // struct progress, now and then and at the end
    REPORT_FAILURE,  // struct failure, one for each cause: at the end, or when they change
    REPORT_SWITCHES, // some of the shrunk plan
    REPORT_NOTES,    // some of the story, in version 1
    REPORT_SHRUNK,   // struct shrunk
    // Since version 2:
    REPORT_ROUND,       // struct round. Progress and failures are those of this round from here on
    REPORT_FIRST_STEPS, // a uint64_t: how far the first run has come
    REPORT_COVERAGE,    // struct coverage, after the failures that it counts
    REPORT_PLANNED,     // struct symptom: the switches since the last of these lead to it
    REPORT_DETOURED,    // struct detoured, after the switches of the run that passed
};

struct round {
    uint64_t number, first; // and its first schedule
    uint64_t step_limit, set_up_steps;
};

struct progress {
    uint64_t schedules, steps;
    uint64_t most_threads;
};

// Two runs fail the same way if these are equal.
struct symptom {
    uint8_t outcome, cause, status, has_wrong_output;
    // A pc. For a deadlock, a digest of where threads wait. For a timeout, ENDLESS_SPIN or 0.
    uint32_t place;
};

struct failure {
    struct symptom symptom;
    uint64_t schedule, count;
    uint64_t longest_pass; // in steps, of the runs before it in its round
};

// An exhaustive search reads a uint32_t from the fw_cfg file BOUND_FILE: the most preemptions.
#define NO_BOUND UINT32_MAX
#define MAX_EXHAUSTIVE_THREADS 64
#define MAX_EXHAUSTIVE_MOVES 16384

// Why an exhaustive search may have left schedules out.
enum gap {
    GAP_LENGTH = 1,
    GAP_THREADS = 2,
    GAP_LOOP = 4,
    GAP_CLOCK = 8,
    GAP_UNSTOPPABLE = 16,
    GAP_SET_UP = 32,
};

struct coverage {
    uint64_t schedules, repeats; // the last are runs that another stands for
    uint64_t steps, most_threads, step_limit, set_up_steps;
    uint32_t causes, gaps, gap_pc;
    uint16_t is_finished, has_met_bound;
};

struct shrunk {
    uint64_t preemptions_before, preemptions;
    uint64_t notes_left_out; // at the start of the story, in version 1
};

enum note_kind {
    NOTE_STEP,
    NOTE_GAP, // `value` steps of this thread are left out. Only in version 1, like NOTE_SPINS
    NOTE_PREEMPTED,
    NOTE_SPINS,
    NOTE_LEAVES,  // the CPU of its own accord
    NOTE_OVERDUE, // its sleep ended while others were held up
    NOTE_LAST,    // the run ends in this thread
    // Since version 2:
    NOTE_SLICE, // it has used up a time slice
    // These five come before the note on their step:
    NOTE_SPURIOUS,  // a wait returns, or a weak compare-and-swap fails, for no reason
    NOTE_SKIPS,     // it wakes a thread that `value` others have waited longer than
    NOTE_REUSES,    // malloc gives it a block that has just been freed, as it will from now on
    NOTE_STALE,     // it reads, and passes over the store of `value` by the thread `argument`
    NOTE_OVERTAKEN, // likewise, and it writes
    NOTE_COPIES,    // the kernel accesses its memory, for a call whose note follows
    NOTE_RETURNS,   // from the call in which it left the CPU
    NOTE_PENDING,   // at the end, it could have taken this step
    NOTE_STUCK,     // at the end, it is still in this call
    NOTE_FRAMES,    // the note starts with the next pcs of `stack`, each a uint32_t
    NOTE_BEGINS, // a run. The notes so far are of its set-up if that has `value` steps, and not 0
};

// Of version 1, whose kernel chose a story's steps itself.
struct note {
    uint64_t address, value;
    uint32_t thread, pc;
    uint32_t what; // an access's hook, or a call's number
    uint16_t kind;
    uint8_t is_access, has_value;
};

#define FRAMES_A_NOTE 6
#define LONGEST_SET_UP_TOLD 1000000 // steps, after which only its blocks are

enum trait {
    TRAIT_ACCESS = 1, // and no call
    TRAIT_VALUE = 2,
    TRAIT_HIDDEN = 4,   // there is no choice of a thread before it
    TRAIT_INTERNAL = 8, // on one of libc's own locks
    TRAIT_LIBRARY = 16,
    TRAIT_OWN_STACK = 32,
};

// Since version 2. They are many, so they go through the ring, as CPU 0's RP_LANE_IO.
struct step_note {
    uint64_t address;  // or a call's first argument, or the block that it allocates
    uint64_t value;    // that an access reads or leaves, or a call's result
    uint64_t argument; // a call's second, or the size of its block. What an update found
    uint32_t thread, pc;
    uint32_t what; // an access's hook, or a call's number
    uint8_t kind, traits;
    uint16_t frame_words; // between the stack pointer and the frame pointer of `owner_pc`
    uint32_t stack, own_step, step;
    uint32_t event;       // the next of its CPU in a recording, times RP_MAX_CPUS, plus that CPU
    uint32_t owner_pc;    // in the frame that `address` lies in, or 0
    int32_t owner_offset; // from its frame pointer
};

// The fw_cfg file DETOURS_FILE is a list of these.
struct detour {
    uint64_t address;
    uint32_t size, writes;
    uint32_t call;             // if not 0, the other's step is such a call, at any address
    uint32_t other;            // the thread that is to come first, or RP_NONE for any
    uint32_t thread, own_step; // where it is held back
    uint64_t is_answer;        // nobody is held back: its unusual choice there goes the usual way
};

struct detoured {
    uint32_t tried, passing; // its number, or RP_NONE
    uint32_t other, other_step;
};

_Static_assert(sizeof(struct planned_switch) == 16, "version 1 is frozen");
_Static_assert(sizeof(struct search) == 40, "version 1 is frozen");
_Static_assert(sizeof(struct progress) == 24, "version 1 is frozen");
_Static_assert(sizeof(struct failure) == 32, "version 1 is frozen");
_Static_assert(sizeof(struct shrunk) == 24, "version 1 is frozen");
_Static_assert(sizeof(struct note) == 32, "version 1 is frozen");
