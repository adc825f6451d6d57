// Keeps each file's advisory locks as a list of ranges.
#include "calls/file_locks.h"

#include "kernel/dispatch.h"

static bool overlap(const struct file_lock *a, const struct file_lock *b)
{
    return a->is_of_flock == b->is_of_flock && a->start < b->end && b->start < a->end;
}

static const struct file_lock *rival_of(const struct node *node, const struct file_lock *lock)
{
    for (const struct file_lock *held = node->locks; held; held = held->next)
        if (held->owner != lock->owner && overlap(held, lock) &&
            (held->type == F_WRLCK || lock->type == F_WRLCK))
            return held;
    return NULL;
}

static struct file_lock *add(struct file_lock **link, struct file_lock lock)
{
    lock.next = *link;
    return *link = memcpy(take_cell(), &lock, sizeof lock);
}

// Cuts a range out of what its owner holds.
static void cut(struct node *node, struct file_lock range)
{
    for (struct file_lock **link = &node->locks, *held; (held = *link);) {
        if (held->owner != range.owner || !overlap(held, &range)) {
            link = &held->next;
            continue;
        }
        if (held->end > range.end)
            add(&held->next, *held)->start = range.end;
        if (held->start < range.start) {
            held->end = range.start;
        } else {
            *link = held->next;
            give_cell(held);
        }
        wake_all(&node->waiters);
    }
}

int64_t set_lock(struct call *call, struct node *node, struct file_lock lock, bool waits)
{
    if (lock.type != F_UNLCK && rival_of(node, &lock))
        return waits ? wait_in_queue(call, &node->waiters) : -EAGAIN;
    cut(node, lock);
    if (lock.type != F_UNLCK)
        add(&node->locks, lock);
    if (lock.owner)
        note_edge(call->self, KEY_NODES + node->number, lock.type == F_UNLCK);
    return 0;
}

void describe_rival(const struct node *node, const struct file_lock *lock, struct flock *answer)
{
    const struct file_lock *rival = rival_of(node, lock);
    answer->type = rival ? rival->type : F_UNLCK;
    if (!rival)
        return;
    answer->whence = 0;
    answer->start = rival->start;
    answer->length = rival->end == NEVER ? 0 : rival->end - rival->start;
    answer->process = rival->owner ? -1 : RP_PROCESS_ID;
}

void drop_locks(struct node *node, const struct file *owner)
{
    cut(node, (struct file_lock){.owner = owner, .end = NEVER});
    cut(node, (struct file_lock){.owner = owner, .end = NEVER, .is_of_flock = true});
}
