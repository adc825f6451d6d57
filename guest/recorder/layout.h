// Every layout that passes between the recorder and the harness. All integers are little-endian.
#pragma once

#include <stdint.h>

#define RP_LAYOUT_VERSION 1 // the uint32_t at the ELF symbol rp_layout_version
#define RP_MAX_CPUS 16
#define RP_BLOCK_ENTRIES 1024 // entries under one leaf of a stream's Merkle tree
#define RP_NONE 0xffffffffu   // no thread, or no CPU

// Each CPU writes one stream for each lane. The first seven are the fingerprint's components.
enum rp_lane {
    RP_LANE_EVENT,
    RP_LANE_SYSCALL,
    RP_LANE_LOCK,
    RP_LANE_CONTEXT,
    RP_LANE_MEMORY,
    RP_LANE_REGISTERS,
    RP_LANE_IO,
    RP_LANE_SCHEDULE,
    RP_LANE_INPUT,
    RP_LANES,
};
#define RP_STATE_LANES 4

// An event is one entry each in the event and registers lanes, one or more in the memory lane, and
// one or more in the lane that its kind names. Entries that are not one to an event say whose
// they are in their first field.

struct rp_event_entry {
    uint16_t kind; // RP_LANE_SYSCALL, RP_LANE_LOCK or RP_LANE_CONTEXT
    uint16_t cpu;
    uint32_t id;
    uint32_t lamport;
    uint32_t vector[]; // one for each CPU, and a zero if that makes the entry a multiple of 8 bytes
};

struct rp_syscall_entry {
    uint32_t event;
    uint32_t thread;
    uint32_t number;
    uint32_t decision; // 0 without a policy
    uint64_t arguments[3];
    int64_t result;
    uint64_t clock; // when a policy decided, in nanoseconds since 1970
    uint64_t grant; // which of its grants it used
};

struct rp_lock_entry {
    uint32_t event;
    uint32_t thread;
    uint64_t address;
    uint16_t operation;
    int16_t result;
    uint32_t other; // an acquisition: the CPU of the one before; a deadlock: the holder
};

struct rp_context_entry {
    uint32_t event;
    uint32_t previous;
    uint32_t next;
    uint32_t reason;
};

struct rp_memory_entry {
    uint32_t event;
    uint32_t word; // 0: the thread's checksum of loads; 1 to 4: the final digest of memory
    uint64_t value;
};

struct rp_registers_entry {
    uint64_t pc, sp, rbx, rbp, r12, r13, r14, r15;
};

struct rp_io_entry {
    uint32_t event;
    uint16_t channel; // a file descriptor
    uint16_t size;
    uint8_t data[56]; // zero past `size`
};

// A CPU's position counts the stripes it has taken and released and the signals it has looked for.
struct rp_schedule_entry {
    uint32_t steps; // this entry's position, less that of the entry before it
    uint32_t what;  // below: a CPU to wait for, or enum rp_schedule_kind; above: its operand
};
#define RP_SCHEDULE_SHIFT 5

// An edge's operand is the awaited position, less the one last awaited from the same CPU.
enum rp_schedule_kind {
    RP_SCHEDULE_SIGNAL = RP_MAX_CPUS, // operand: the kernel's signal bits
    RP_SCHEDULE_SKIP,                 // only carries steps
    RP_SCHEDULE_END,                  // the first position that the CPU did not reach
};

// A ring is two parts. A part starts with this header, which says where its lanes' bytes are.
struct rp_part {
    uint32_t offset[RP_LANES];
    uint32_t used[RP_LANES];
};

// The guest speaks on the second serial port. The harness answers each RP_MESSAGE_PART with one
// byte, the CPU's number, once it has copied the part.
struct rp_message {
    uint8_t kind;
    uint8_t cpu;
    uint16_t size; // of the payload that follows
    uint32_t value;
};

enum rp_message_kind {
    RP_MESSAGE_PART = 1, // value: its physical address. With `serial`, header and used bytes follow
    RP_MESSAGE_ALIVE,
    RP_MESSAGE_END,    // payload: struct rp_end
    RP_MESSAGE_PANIC,  // payload: text
    RP_MESSAGE_LIMIT,  // payload: text
    RP_MESSAGE_STUCK,  // value: the pc of a CPU that reaches no safepoint
    RP_MESSAGE_REPORT, // value and payload: agreed between a kernel and the command that booted it
};

struct rp_end {
    uint64_t elapsed_ns;
    uint32_t stalled;   // the replay could not go on
    uint32_t perturbed; // the perturbation took effect
    uint8_t state[32];  // with guest_hash
};

enum rp_mode {
    RP_MODE_RECORD,
    RP_MODE_REPLAY,
    RP_MODE_REPLAY_PARALLEL,
};

enum rp_algorithm {
    RP_HASH_NONE,
    RP_HASH_BLAKE3,
    RP_HASH_SHA256,
    RP_HASH_FNV1A256,
};

enum rp_perturbation_kind {
    RP_PERTURB_NONE,
    RP_PERTURB_SWAP_EVENTS,
    RP_PERTURB_SWAP_ORDER,
    RP_PERTURB_LOCK_ADDRESS,   // `address` moves by `value`, for the whole run
    RP_PERTURB_SYSCALL_RESULT, // to `value`
    RP_PERTURB_CONTEXT_SWITCH, // `value` 0: for another reason; 1: to another thread
    RP_PERTURB_MEMORY,         // the byte at `address` is XORed with `value`
    RP_PERTURB_REGISTERS,      // word `address` of struct rp_registers_entry is XORed with `value`
    RP_PERTURB_IO,             // the first byte is XORed with `value`
    RP_PERTURB_PAUSE,          // changes nothing: a debugger waits for the event
};

struct rp_perturbation {
    uint32_t kind;
    uint32_t cpu;
    uint32_t event;
    uint32_t lasting; // memory, registers: the change stays, for the program to run into
    uint64_t address;
    uint64_t value;
};

struct rp_extent {
    uint64_t offset;
    uint64_t size;
};

// The fw_cfg file opt/ringprint/config. For a replay, the extents lie in opt/ringprint/schedule.
struct rp_config {
    uint32_t version;
    uint32_t mode;
    uint32_t cpus;
    uint32_t ring_size;
    uint32_t serial_transport;
    uint32_t guest_hash;
    struct rp_perturbation perturbation;
    struct rp_extent schedule[RP_MAX_CPUS];
    struct rp_extent input[RP_MAX_CPUS];
};

_Static_assert(sizeof(struct rp_syscall_entry) == 64, "a layout changed");
_Static_assert(sizeof(struct rp_lock_entry) == 24, "a layout changed");
_Static_assert(sizeof(struct rp_io_entry) == 64, "a layout changed");
_Static_assert(sizeof(struct rp_config) == 568, "a layout changed");
