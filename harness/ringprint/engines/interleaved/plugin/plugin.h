// A QEMU plugin that runs all vCPUs on one host thread, in slices drawn from a seed, as the harness
// tells it over a socket. docs/internals/interleaving.md has the design, and link.py the other end.
#pragma once

#include "qemu.h"

#define EXPORTED __attribute__((visibility("default")))
#define RUN_STATE __attribute__((section("run_state"))) // a variable that a rewind restores

enum {
    MAX_CPUS = 16,
    PAGE_SIZE = 4096
};

// control.c: starts the plugin, and serves requests.

extern struct options {
    int socket;
    int serial; // the file that QEMU writes the serial port to
    int input;  // the file that the launcher reads
    int state;  // the file that a snapshot goes through
    int has_launcher, has_disk, has_split_ram;
    int stops_at_serial; // after each byte that the serial port sends
} options;

extern vcpu *cpus[MAX_CPUS];
extern unsigned cpu_count;

// link.c: the socket. The process exits when that closes.

enum message {
    MESSAGE_DONE,    // ends every answer, with a struct status
    MESSAGE_FAILED,  // the text of an error, and then the process exits
    MESSAGE_RESULT,  // what a request asked for
    MESSAGE_ENTRIES, // the subject is 256 times a vCPU, plus a lane
    MESSAGE_OUTPUT,  // the subject is a channel. Begins with a u64: the serial file's size
    MESSAGE_ALIVE,   // a long run is still getting on
    MESSAGE_NOTE,    // on a steered run. The subject is an enum note
};

void link_read(void *data, size_t size);
void link_write(const void *data, size_t size);
void link_begin(enum message kind, uint32_t subject, size_t size); // `size` bytes must follow
void link_send(enum message kind, uint32_t subject, const void *data, size_t size);
void link_flush(void);
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char *format, ...);

// schedule.c: decides which vCPU runs, and for how long.

enum stop {
    STOP_NONE,
    STOP_COUNT,
    STOP_READY,
    STOP_END,
    STOP_BREAKPOINT,
    STOP_POWER_OFF,
    STOP_RESET,
    STOP_HALTED,
    STOP_BRANCH,
    STOP_SIGHTING,
    STOP_SERIAL,
};

enum {
    POLL_PERIOD = 50000
}; // every turn ends at a multiple of this count, if not before

enum ending {
    ENDING_NONE,
    ENDING_USED_UP,
    ENDING_PAUSE,
    ENDING_HALT,
    ENDING_HELD
};

// All that the plugin adds to the state of the machine, so a snapshot holds it.
extern struct schedule {
    uint64_t random, mean_slice;
    uint64_t lone_slices;     // in a row, that began with the other vCPUs asleep
    uint64_t now;             // instructions since power-on, as of the last turn's end
    uint64_t slice_end;       // a count, as is the next
    uint64_t poll_at;         // when devices get their next turn
    uint32_t cpu;             // whose slice it is
    enum ending ending;       // why that slice is over, if it is
    uint32_t stalls;          // attempts to go on since the last instruction
    enum stop last_stop;      // once the machine cannot go on
    bool is_asleep[MAX_CPUS]; // since its last instruction
    struct holding {
        uint64_t begins_at, ends_at; // counts, or 0: of the variation, and of the current hold
        uint64_t arrivals;           // at the site of the next hold
        uint32_t next, cpu, pauses;
        uint32_t goes_first; // the bit of a vCPU that has just been released
        bool is_on;
    } holding;
} schedule;

void schedule_interleave(uint64_t seed, uint64_t mean_slice);
enum stop schedule_run(uint64_t until, const uint64_t *breakpoint);

// turn.c: lets QEMU run one vCPU or the devices. Callers do not hold the big lock.

// What the vCPU did in its last turn, beyond using up instructions.
extern struct turn {
    bool paused, called_host, used_port, used_disk;
    uint32_t next_budget;            // or 0 for any
    bool is_at_point, is_running_up; // to one
    uint64_t place;                  // of the point
} turn;

void turn_set_up(void);
int turn_run(vcpu *cpu, uint64_t budget); // returns what cpu_exec did
void turn_poll_devices(void);
void turn_sleep(void);
void turn_drop_translations(void);
void turn_with_clock_held(void (*action)(void)); // calls it with the big lock
bool is_halted_for_good(vcpu *cpu);

// instructions.c: watches the few instructions that matter.

enum {
    MAX_INSTRUCTION_SIZE = 15
};

struct decoded {
    uint8_t bytes[MAX_INSTRUCTION_SIZE];
    size_t size, prefixes;
};

struct decoded decode(instruction *from);
bool is_just(const struct decoded *decoded, const char *bytes); // after its prefixes

void instructions_watch(uint64_t plugin_id);
void call_before(instruction *at, void (*callback)(unsigned, void *), uintptr_t argument);

// From such a call before a block's first instruction: ends the turn there, and lets the next turn
// have only that many instructions, unless that is 0. Does not return.
void cut_block(void *return_address, uint32_t instructions);

// counter.c: tunes the block that is being translated.

void counter_widen_store(void);
unsigned counter_block_length(void); // QEMU 7.2 may list one more instruction than a block runs

// breakpoint.c: stops a run at an address.

void breakpoint_set(const uint64_t *address); // or none
void breakpoint_watch(block *translated, size_t count);
bool breakpoint_begin_turn(void); // whether the turn is to step over the last one
bool breakpoint_was_hit(void);

// events.c: logs switches and system calls.

void events_start(void);
void events_log_running(enum ending previous_ending); // if it is another vCPU than before
void events_log_syscall(uint64_t offset_in_page);
void events_flush(void);
uint64_t count_at_block_end(vcpu *cpu); // from a call within the block

// host_calls.c: answers the launcher.

enum stop host_call_answer(vcpu *cpu);

// snapshot.c: all of the machine but its RAM, to and from options.state.

void snapshot_save(void);
void snapshot_load(void);

// steering.h has the rest of these files, which choose among a Linux command's threads.

void steering_start(bool watches); // for conflicts
enum stop steering_end_turn(vcpu *cpu);
struct usher_order steering_next_order(void);
void points_watch(block *translated, size_t count);
void points_end_turn(void);
void guide_receive(void);
void guide_send_account(void);
void tell_maps(const char *text, size_t size);

// rewind.c: marks are numbered from 0, in the order of time.

void rewind_mark(void);
void rewind_forget(uint64_t number);
void rewind_to_mark(uint64_t number); // and forgets the later ones

// holds.h has the rest of these files, which vary an image's interleaving.

void holds_receive(void);
void holds_begin(void);
void holds_end_turn(vcpu *cpu);
uint32_t holds_narrow(uint32_t awake); // to those who may have the next slice, a bit for each
void kernel_conflicts_send(void);

// preload.c: keeps the host's clock and threads out of the run.

bool preload_start(void); // whether this library was preloaded
void preload_await_worker(void);
