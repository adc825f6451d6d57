// Open files, and the descriptors that stand for them. All of it needs the kernel's stripe.
#pragma once

#include "calls/nodes.h"

enum open_flags {
    O_WRONLY = 01,
    O_RDWR = 02,
    O_ACCMODE = 03,
    O_CREAT = 0100,
    O_EXCL = 0200,
    O_TRUNC = 01000,
    O_APPEND = 02000,
    O_NONBLOCK = 04000,
    O_DIRECTORY = 0200000,
    O_CLOEXEC = 02000000,
    O_TMPFILE = 020000000,
};

// What one open made, and dup shares.
struct file {
    struct node *node;
    struct node *sink; // where writes go: `node`, but for a socket
    uint64_t offset;
    uint32_t flags, users;
    bool may_read, may_write;
    bool is_semaphore; // of eventfd
    uint8_t length;
    char *name; // as a policy saw it when it was opened
};

extern struct queue pollers; // woken with the waiters of any node

struct file *file_of(uint64_t descriptor); // or null
bool has_free_descriptors(unsigned count);
// Returns the descriptor, of which one must be free.
int open_node(struct node *node, struct node *sink, uint32_t flags, struct resource name);
void note_closing(struct thread *self, const struct file *file);
void release_file(struct file *file);
void shut_file(struct file *file, bool reading, bool writing);
void wake_waiters(struct node *node);
int stream_of(const struct node *node); // 0, 1 or 2, or -1 if it is no standard stream
struct resource resource_of(const struct file *file, uint64_t descriptor); // null if not open

int64_t close_descriptor(struct call *call);
int64_t duplicate(struct call *call);
int64_t duplicate_to(struct call *call);
int prepare_fcntl(struct call *call);
int64_t control_descriptor(struct call *call);
int prepare_ioctl(struct call *call);
int64_t control_device(struct call *call);
int64_t lock_whole_file(struct call *call);
