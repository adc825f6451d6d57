// Steering lets one thread of a Linux command run at a time, and chooses which at each point.
// docs/internals/interleaving.md has the design, and steering.py the other end.
#pragma once

#include "plugin.h"

enum {
    MAX_THREADS = 4096, // that ever were. A run with more goes on unsteered
    MAX_SITES = 4096,
    MAX_SWITCHES = 1000,
    REMEMBERED_STATES = 16,
    SAVED_REGISTERS = 10,
    CELL_BYTES = 4,     // in which conflicts are found
    CLOCK = MAX_THREADS // stands for a thread in a choice: all wait while time passes
};

// A place is a site, which is an instruction's offset in RAM, or one of these plus a call's number.
#define PLACE_CALL (1ull << 62)
#define PLACE_ELSEWHERE (1ull << 61)
// In an account, a place may have these marks.
#define IS_ATOMIC (1ull << 60)
#define IN_LIBRARY (1ull << 59)
#define WAS_PREEMPTED (1ull << 58)
#define WITHIN_THREAD (1ull << 63) // a conflict between two of its goroutines
// Between them and the site, a conflict has the low bits of its instruction's virtual page.
#define SITE_BITS 32
#define PAGE_NUMBER_BITS 26

enum point {
    POINT_NONE,
    POINT_SITE,
    POINT_CALL,
    POINT_START,
    POINT_RETURN, // from a call in which it had to wait
    POINT_ANYWHERE,
};

// The system calls that a thread is made to insert, in this order, to wait for its turn.
enum detour {
    DETOUR_NONE,
    DETOUR_ASK_ID,
    DETOUR_RING,
    DETOUR_WAIT
};

struct thread {
    uint64_t space, fs_base; // these two tell it from the others
    uint32_t number, tid;
    bool is_gone, cannot_wait, is_in_call, is_in_timed_call, is_waiting, gives_way;
    uint64_t call, shared_size; // its latest call, and how much shared memory that maps
    uint64_t gadget;            // the address of some syscall instruction, or 0
    uint64_t pass;              // the address of an instruction that it may execute, or 0

    enum point point;
    uint64_t place;
    uint32_t steps, wakings;

    enum detour detour;
    uint64_t ticket, saved[SAVED_REGISTERS];

    uint64_t states[REMEMBERED_STATES];
    uint32_t state_count, repeats;

    int64_t priority;
    const struct thread *creator;
    uint64_t born, died; // on the clock of conflicts.c
};

// guide.c: what the harness asks of one run, and what it is told afterwards.

enum manner {
    MANNER_PLAN,
    MANNER_RANDOM,
    MANNER_POS,
    MANNER_PRIORITIES,
    MANNER_USUAL // but for those who are held
};

extern struct guide {
    uint64_t seed;
    uint64_t free_at;    // the count from which nothing is steered
    uint64_t held_place; // of those who come to it, `held_count` are held after `held_skips`
    uint32_t held_skips, held_count;
    uint32_t victim, victim_step; // this thread is held at this step of its own
    uint32_t changes[3];          // whoever comes to one of these steps of the run is held
    uint32_t manner, naps;
    uint32_t tells, surveys;
    uint32_t site_count, switch_count;
    uint32_t has_goroutines; // which r14 tells apart
} guide;

extern uint32_t sites_version; // changes whenever the sites do

// Each has a thread, three words as listed here, the running vCPU and the count.
enum note {
    NOTE_POINT,   // the kind of point, and the call. Registers, texts and the stack follow
    NOTE_STEP,    // the thread goes past its point
    NOTE_ACCESS,  // the address, twice the size plus 1 for a store, and the value
    NOTE_PREEMPT, // the thread that is chosen instead
    NOTE_YIELD,   // likewise
    NOTE_ID,      // the thread's tid
    NOTE_SURVEY,  // the next list of mappings is this thread's
    NOTE_FREE,    // nothing is steered from here on
    NOTE_MAPS,    // only the text of /proc/PID/maps
    NOTE_RETURN,  // a call's result, the address space and the call. Its texts follow
};

bool is_site(uint64_t place);
uint64_t variable_at(uint64_t place); // the same for places that were seen to conflict
bool planned_choice(uint64_t turn, uint32_t *thread);
bool log_switch(uint64_t turn, uint32_t thread, bool is_preemption); // false if there is no room
void log_place(uint64_t place, uint64_t variable);
void tell(enum note kind, const struct thread *thread, uint64_t a, uint64_t b, uint64_t c);
void tell_point(const struct thread *thread, vcpu *cpu);
void tell_return(const struct thread *thread, vcpu *cpu);

// steering.c: decides who runs.

// All that a rewind has to restore.
extern struct steering {
    bool is_on, is_watching; // for conflicts
    bool has_branched, is_free, has_loose_thread, is_unsettled, usher_sleeps;
    struct thread *runner;  // who may run, if anyone
    struct thread *last;    // who was chosen last
    struct thread *called;  // chosen, and yet to be woken
    struct thread *creator; // who last made a thread, or a program in place of its own
    uint64_t created_at;    // and when, on the clock of conflicts.c
    struct thread *on[MAX_CPUS];
    bool has_returned[MAX_CPUS]; // from the kernel, so `on` is out of date
    uint64_t tickets, steps, stint_steps, stint_start, stepped_at, nap_ns, accesses;
    uint32_t sleepers, idle_spins, spin_naps, quiet_asks;
    uint32_t thread_count, waiting_count, live_count, most_live, shared_count;
    struct range {
        uint64_t start, size;
    } shared[64];
    struct thread clock, *waiting[MAX_THREADS]; // the longest first
    struct thread threads[MAX_THREADS];
} steering;

void stop_waiting(struct thread *thread);
void go_on(struct thread *thread, vcpu *cpu);
void set_free(void);

// threads.c: tells threads apart, and makes them wait.

struct thread *thread_arrive(vcpu *cpu); // NULL for the launcher
void thread_retire(struct thread *thread);
void thread_park(struct thread *thread, vcpu *cpu);

// calls.c: what Linux's system calls mean for a schedule.

bool call_is_point(uint64_t number);
bool call_may_wake(uint64_t number);
bool call_makes_thread(uint64_t number);
void call_begin(struct thread *thread, vcpu *cpu);
void call_end(struct thread *thread, vcpu *cpu);

// points.c: ends a turn before each instruction at which steering has something to do.

extern struct ram {
    uint8_t *bytes;
    size_t size;
} ram;

void ram_find(void);
void points_watch_kernel(void); // from here on, for holds.c

// conflicts.c: finds the instructions at which threads touch the same memory.

void conflicts_watch(instruction *each, uint64_t site, bool is_atomic);
void conflicts_forget(void);

// strategy.c: chooses as the guide's manner says.

void strategy_begin(void);
void strategy_arrive(struct thread *thread);
struct thread *strategy_choose(struct thread *usual);

static inline uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline bool peek(vcpu *cpu, uint64_t address, void *data, size_t size)
{
    return qemu.cpu_memory_rw_debug(cpu, address, data, size, false) == 0;
}
