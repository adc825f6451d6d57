// The advisory locks of fcntl and flock. All of it needs the kernel's stripe.
#pragma once

#include "calls/nodes.h"

enum {
    F_RDLCK,
    F_WRLCK,
    F_UNLCK,
};

struct flock {
    uint16_t type, whence;
    int64_t start, length;
    int32_t process;
};

struct file_lock {
    const struct file *owner; // or null for the process, whose threads never hinder each other
    uint64_t start, end;
    uint16_t type;
    bool is_of_flock; // the two kinds do not see each other
    struct file_lock *next;
};

int64_t set_lock(struct call *call, struct node *node, struct file_lock lock, bool waits);
void describe_rival(const struct node *node, const struct file_lock *lock, struct flock *answer);
void drop_locks(struct node *node, const struct file *owner);
