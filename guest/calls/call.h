// One call that is not synchronisation, as syscall.c hands it to the function that performs it.
#pragma once

#include "calls/errors.h"
#include "calls/observer.h"
#include "kernel/cpu.h"

// What a call reaches outside the program.
struct resource {
    const char *name; // empty for a path that cannot be read or a descriptor that is not open
    size_t length;
    bool is_file;
};

struct path {
    int folder;           // the descriptor that it starts from, or AT_FDCWD
    struct resource text; // as the program gave it
    struct resource name; // from the program's first folder, as a policy sees it
};
#define AT_FDCWD (-100)

struct span {
    uint64_t address, size;
};

struct call {
    struct thread *self;
    const struct call_type *type;
    uint32_t number;
    uint64_t arguments[6];

    // Taken from the arguments, by the letters of the type.
    uint64_t descriptor, flags, mode, offset, asked_size;
    bool has_descriptor, has_offset, moves_bytes;
    struct file *file; // of the descriptor, if that is open
    struct path paths[2];
    unsigned path_count;
    struct span in, out; // of the program's memory, both through `buffer`
    void *buffer;        // the CPU's, which serves as long as the thread does not block

    uint16_t channel;    // of the bytes that it moved
    bool cancels;        // as for CANCELS, by what `prepare` has found
    bool is_alone;       // every other CPU is stopped
    struct queue *queue; // to wait in
    uint64_t deadline;
    int wait_error; // how the latest wait ended, if not by a wake
};

// A call's function may return these, if it has had no effect. The call is then made again from
// its start, and is one event and one request in all.
enum {
    MUST_WAIT = -1000,     // after a wait in `queue`
    MUST_BE_ALONE = -1001, // with every other CPU stopped
};

enum call_traits {
    RESTARTS = 1,   // after a handler with SA_RESTART
    CANCELS = 2,    // a cancelled thread does not wait in it
    RUNS_ALONE = 4, // from the start
    ANY_FILE = 8,   // it is made even if the descriptor is not open
};

struct call_type {
    int64_t (*perform)(struct call *call); // with the kernel's stripe
    // One for each argument:
    //   d  a descriptor        a  the folder of the next path   p  a path that ends with NUL
    //   P  a path, then its length                              n  how many bytes are asked for
    //   w  bytes from the program, then n                       r  room for bytes, then n
    //   i  `in_size` bytes from the program, or null            o  room for `out_size`   O  or null
    //   f  flags               m  a mode        @  an offset    -  anything else
    const char *letters;
    uint8_t asks; // what it is to a policy: RP_SYS_READ and so on, or 0 if it needs no grant
    uint8_t traits;
    uint16_t in_size, out_size;
    int (*prepare)(struct call *call); // for what letters cannot say, before anything is fetched
};

enum edge_key {
    KEY_SIGNALS = 8,
    KEY_NAMES,                         // plus the hash of a name in a folder
    KEY_NODES = KEY_NAMES + (1 << 20), // plus a node's number
};

RP_INLINE void note_edge(struct thread *self, uint64_t key, bool is_release)
{
    if (observer.edge)
        observer.edge(self, key, is_release);
}

// These may give up the token, so they need the thread to hold no other stripe.
int fetch_arguments(struct call *call);
int copy_in(struct thread *self, void *to, struct span from);
int copy_out(struct thread *self, struct span to, const void *from);

RP_INLINE int64_t wait_in_queue(struct call *call, struct queue *queue)
{
    call->queue = queue;
    return call->wait_error ?: MUST_WAIT;
}

struct timespec {
    int64_t seconds, nanoseconds;
};
#define NS_PER_S 1000000000

int64_t nanoseconds_of(const struct timespec *time); // or -EINVAL
