// The protocol between the harness and this kernel, and what the harness tells it at boot.
//
// A recording keeps its kernel, so the harness speaks every released version of the protocol. A
// kernel gives its version in the uint32_t at the ELF symbol kernel_protocol. One without that
// symbol speaks version 1.
//
// Version 1 is frozen: nothing below changes its layout, its number or its meaning.
// - The fw_cfg files under opt/ringprint/: launch and disk (here), config and schedule (the
//   recorder's layout.h), policy (calls/policy.h), plan and search (search/protocol.h), and debug
//   and trace, which count by being there.
// - The messages, parts and entries of layout.h, and the reports of protocol.h.
// - The numbers in events: the enumerations here, in uapi.h and in policy.h.
// - What the debugger reads: the ELF symbol debug_layout and what it points to (debug.c), and the
//   numbers of THREAD_RUNNABLE and THREAD_BLOCKED.
// - What the race detector reads: the entries of races/entries.h, up to TRACE_FREE.
// - The ELF symbol rp_layout_version.
//
// Version 2 is version 1 and the file opt/ringprint/settings, where every new setting goes.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KERNEL_PROTOCOL 2

// The fw_cfg file opt/ringprint/settings. It only ever grows, at its end. The kernel reads as much
// as it knows, and takes what is missing, or an absent file, as zero. So zero must mean what the
// kernel did before it had the setting.
struct settings {
    uint32_t protocol;   // KERNEL_PROTOCOL, or 0. The kernel refuses any other
    uint32_t any_waiter; // a scheduler with `choose` may wake any waiter, and not only the longest
    uint32_t checks;     // bits of enum check
    uint32_t memory_model;
    uint32_t own_data_start, own_data_end, own_bss_start; // of the program, among libc's
    // The program starts in the folder that is its last file, and the last event lists all files.
    uint32_t is_direct;
    uint32_t lacks_stdin; // so the first read of it ends the run
};

enum check {
    CHECK_HEAP = 1,
    CHECK_SYNC = 2,
    CHECK_RACES = 4,
    CHECK_SPURIOUS = 8,
};

enum memory_model {
    MODEL_SC,
    MODEL_TSO,
    MODEL_C11,
};

// A piece of the fw_cfg file opt/ringprint/disk, which a replay does not get. From version 2, a
// name that ends with a slash is a folder's.
struct launch_file {
    uint64_t offset;
    uint64_t size;
    char name[256];
};

// The fw_cfg file opt/ringprint/launch starts with this. Then come `file_count` files (stdin
// first), `arguments_size` bytes of arguments (from version 2, with the environment after them) and
// `image_size` bytes of the program as it lies in memory from RP_PROGRAM_BASE.
struct launch {
    uint64_t memory_size;
    uint8_t context[24]; // a digest of seed, clock, arguments and files, for the first event
    uint64_t seed;
    uint64_t host_entropy; // stirred into real entropy, which a replay reads back instead
    uint64_t epoch_ns;     // the real-time clock at the start
    uint64_t timeout_ns;   // on the monotonic clock
    uint64_t step_limit;   // in place of the timeout, under the seeded scheduler
    uint32_t orders_memory;
    uint32_t seeded_scheduler;
    uint32_t seeded_entropy;
    uint32_t file_count;
    uint32_t argument_count;
    uint32_t arguments_size;

    uint64_t image_size;
    uint64_t entry, main;
    uint64_t text_start, text_end; // the program's own code, without libc
    uint64_t data_start, data_end;
    uint64_t tls_size;
};

_Static_assert(sizeof(struct launch_file) == 272, "version 1 is frozen");
_Static_assert(sizeof(struct launch) == 160, "version 1 is frozen: add to struct settings");

// How a run ended: the first argument of RP_SYS_OUTCOME. The second is the status, and the third
// the address of a fault.
enum outcome {
    OUTCOME_EXIT,
    OUTCOME_ASSERT,
    OUTCOME_FAULT,
    OUTCOME_DEADLOCK,
    OUTCOME_TIMEOUT,
    // What a check has found. See findings.h.
    OUTCOME_RACE,
    OUTCOME_HEAP,
    OUTCOME_MISUSE,
};

// The result of RP_SYS_OUTCOME.
enum cause {
    CAUSE_NONE,
    CAUSE_ABORT,
    CAUSE_NULL_POINTER,
    CAUSE_BAD_ADDRESS,
    CAUSE_STACK_OVERFLOW,
    CAUSE_KERNEL_MEMORY,
    CAUSE_READ_ONLY,
    CAUSE_DIVISION,
    CAUSE_INSTRUCTION,
    CAUSE_STEP_LIMIT,
    CAUSE_MISSING_FUNCTION, // the address is its symbol's
    CAUSE_MISSING_CALL,     // the address is Linux's number for it
    CAUSE_SIGNAL,           // the address is its number
    CAUSE_DATA_RACE,
    CAUSE_USE_AFTER_FREE,
    CAUSE_DOUBLE_FREE,
    CAUSE_INVALID_FREE,
    CAUSE_OVERFLOW,
    CAUSE_DEAD_STACK,
    CAUSE_NOT_HELD,
    CAUSE_USE_AFTER_DESTROY,
    CAUSE_DESTROY_IN_USE,
    CAUSE_FREE_IN_USE,
    CAUSE_INIT_IN_USE,
    CAUSE_NOT_JOINABLE,
};

// Why a CPU changed threads.
enum reason {
    REASON_DISPATCH, // it had been idle
    REASON_PREEMPT,
    REASON_YIELD,
    REASON_BLOCK,
    REASON_SLEEP,
    REASON_EXIT,
};

// The `channel` of an I/O entry is a descriptor, or else one of these.
#define CHANNEL_ENTROPY 0xffff
#define CHANNEL_OTHER 0xfffe // for no descriptor, or one that would pass for a standard stream
#define CHANNEL_FILES 0xfffd

extern struct launch launch;
extern struct settings settings;
extern uint64_t program_memory; // launch.memory_size, less what a search has for its copies

void read_launch(void);
void read_after_launch(uint64_t offset, void *buffer, size_t size); // what follows struct launch
