// How the launcher, process 1 of a Linux guest, talks to the plugin that runs the machine.
//
// A call is the instruction `cs pause`, with HOST_CALL_MAGIC in rax and the address of a
// struct host_call in rdi. The plugin answers before the next instruction. It takes no page fault
// for the guest, so the struct and the buffer must lie in pages that are present, and written to
// before if the plugin is to write to them. A machine without a launcher sees an ordinary pause.
#pragma once

#include <stdint.h>

#define HOST_CALL_MAGIC 0x6c6c616374736f68ull // "hostcall"

// The most that one call moves. `result` says how much it did.
#define HOST_CALL_MAX_SIZE (1u << 20)

// The result of a call of an unknown kind or channel, or whose buffer cannot be reached.
#define HOST_CALL_FAILED UINT64_MAX

enum host_call_kind {
    HOST_CALL_READY = 1,  // the kernel has booted, and nothing of a command has gone in yet
    HOST_CALL_INPUT = 2,  // fills the buffer with the next bytes of input; none means the end
    HOST_CALL_OUTPUT = 3, // hands over the buffer, on `channel`
    HOST_CALL_END = 4,    // the run is over
    HOST_CALL_ORDER = 5,  // fills the buffer with a struct usher_order
};

enum host_channel {
    HOST_CHANNEL_STDOUT = 1,  // of the command; of an image, the first serial port
    HOST_CHANNEL_STDERR = 2,  // of the command
    HOST_CHANNEL_CONSOLE = 3, // the kernel's messages: the serial port, if there is a launcher
    HOST_CHANNEL_ENDING = 4,  // the launcher's report of how the command ended
    HOST_CHANNEL_MAPS = 6,    // of the thread that the usher was to survey. No recording has it
};

// The launcher has this in fs_base, so that a search can tell it from the command.
#define LAUNCHER_FS_BASE 0x6c61756e6368ull

// The identifiers of a System V semaphore that wakes the usher, and of the message queue on which
// the command's threads wait for it.
#define USHER_BELL 0
#define USHER_QUEUE 0

enum usher_order_kind {
    USHER_ASK_AGAIN,
    USHER_WAKE,  // the value is the type of the message to send
    USHER_SLEEP, // until the bell rings, or for as many nanoseconds as the value if that is not 0
};

struct usher_order {
    uint32_t kind, surveyed_thread;
    uint64_t value;
};

struct host_call {
    uint32_t kind, channel;
    uint64_t buffer, size;
    uint64_t result; // the number of bytes moved
};

_Static_assert(sizeof(struct host_call) == 32, "the guest and the host must agree");

static inline uint64_t host_call(uint32_t kind, uint32_t channel, const void *buffer, uint64_t size)
{
    struct host_call call = {kind, channel, (uintptr_t)buffer, size, HOST_CALL_FAILED};
#ifdef __x86_64__ // the plugin includes this file on any host
    __asm__ volatile(".byte 0x2e, 0xf3, 0x90" : : "a"(HOST_CALL_MAGIC), "D"(&call) : "memory");
#endif
    return call.result;
}
