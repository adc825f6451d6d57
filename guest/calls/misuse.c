// Holds each operation against who has the object, who waits for it, and whether it still exists.
#include "calls/misuse.h"

#include "kernel/paging.h"

// Destroying an object writes this over its first bytes. A program may then put a new one there
// with no call, as a static initialiser or std::mutex does, and that wipes the mark out.
#define DESTROYED 0xdead0b1e

// The latest join or detach of each thread. Only reports read it, so it may forget.
static struct claim {
    uint32_t id, operation, thread, pc;
} claims[RP_MAX_THREADS];

static _Noreturn void blame(struct thread *self, struct object *object, enum cause cause,
                            struct act act, struct act other)
{
    if (object)
        unlock_object(self, object);
    end_with_finding(self, &(struct finding){OUTCOME_MISUSE, cause, {act, other}});
}

static struct read_hold *read_hold_of(struct thread *thread, const struct object *object)
{
    for (unsigned index = thread->read_hold_count; index--;)
        if (thread->read_holds[index].object == object)
            return &thread->read_holds[index];
    return NULL;
}

void note_acquisition(struct thread *self, struct object *object, enum rp_sync operation)
{
    if (operation == RP_SYNC_LOCK)
        object->locked_at = object->depth == 1 ? self->pc : object->locked_at;
    else if (self->read_hold_count < MAX_READ_HOLDS)
        self->read_holds[self->read_hold_count++] = (struct read_hold){object, self->pc};
    else
        self->unlisted_reads++;
}

static bool end_read_hold(struct thread *self, const struct object *object)
{
    struct read_hold *hold = read_hold_of(self, object);
    if (hold)
        *hold = self->read_holds[--self->read_hold_count];
    return hold || (self->unlisted_reads && self->unlisted_reads--);
}

// These three return an act with no deed if there is no such thread.
static struct act holding(const struct object *object)
{
    if (object->holder != RP_NONE)
        return (struct act){RP_SYNC_LOCK, object->holder, object->locked_at, object->address, 0};
    for (struct thread *thread = threads; object->readers && thread < threads + thread_slots;
         thread++) {
        const struct read_hold *hold = read_hold_of(thread, object);
        if (hold)
            return (struct act){RP_SYNC_READ_LOCK, thread->id, hold->pc, object->address, 0};
    }
    return (struct act){0};
}

// One that has been woken is done with a condition, a semaphore or a barrier, but not with a lock.
// And a wait on a condition uses the mutex until it returns.
static struct act waiting(const struct object *object)
{
    for (const struct thread *thread = threads; thread < threads + thread_slots; thread++)
        if (thread->queue == &object->queue || thread->wanted_lock == object)
            return act_of(thread, DEED_AWAIT, object->address, 0);
    return (struct act){0};
}

static struct act using(const struct object *object)
{
    struct act act = holding(object);
    return act.deed ? act : waiting(object);
}

static uint32_t *mark_of(const struct object *object)
{
    bool is_there = program_may_access(object->address, sizeof(uint32_t), true);
    return is_there ? (uint32_t *)object->address : NULL;
}

static OUTLINED void check_exists(struct thread *self, struct object *object, struct act act)
{
    struct act end = {RP_SYNC_DESTROY, object->destroyer, object->destroyed_at, object->address, 0};
    if (act.deed != RP_SYNC_INIT && mark_of(object) && *mark_of(object) == DESTROYED)
        blame(self, object, CAUSE_USE_AFTER_DESTROY, act, end);
    object->is_destroyed = false;
}

// A lock that its holder has left behind, as in an old frame, is no longer in use.
static OUTLINED void check_initialisation(struct thread *self, struct object *object,
                                          struct act act)
{
    const struct thread *holder = object->holder == self->id ? NULL : find_thread(object->holder);
    struct act user = holder && holder->state != THREAD_ENDED ? holding(object) : waiting(object);
    if (user.deed)
        blame(self, object, CAUSE_INIT_IN_USE, act, user);
}

static OUTLINED void destroy(struct thread *self, struct object *object, struct act act)
{
    struct act user = using(object);
    if (user.deed || is_held(object))
        blame(self, object, CAUSE_DESTROY_IN_USE, act, user);
    object->is_destroyed = true;
    object->destroyer = self->id;
    object->destroyed_at = self->pc;
    if (mark_of(object))
        *mark_of(object) = DESTROYED;
}

// libc forces an unlock only once it knows that the mutex is not of a kind that returns EPERM.
static bool may_unlock(struct thread *self, const struct object *object, uint32_t flags)
{
    if (object->holder == self->id)
        return true;
    if (object->readers)
        return end_read_hold(self, object);
    return !(flags & RP_FORCE) && self->frame->rsi != RP_OF_RWLOCK;
}

void check_operation(struct thread *self, struct object *object, enum rp_sync operation,
                     uint32_t flags)
{
    struct act act = act_of(self, operation, object->address, 0);
    if (object->is_destroyed)
        check_exists(self, object, act);
    object->is_checked = true;
    if (operation == RP_SYNC_LOCK || operation == RP_SYNC_READ_LOCK ||
        self->frame->rax == RP_SYNC_WAIT)
        self->wanted_lock = object; // of a wait's two objects, the mutex comes last
    if (operation == RP_SYNC_UNLOCK && !may_unlock(self, object, flags)) {
        act.deed = self->frame->rax == RP_SYNC_WAIT ? DEED_WAIT_WITH : act.deed;
        blame(self, object, CAUSE_NOT_HELD, act, holding(object));
    } else if (operation == RP_SYNC_INIT) {
        check_initialisation(self, object, act);
    } else if (operation == RP_SYNC_DESTROY) {
        destroy(self, object, act);
    }
}

static void check_freed(struct thread *self, struct object *object)
{
    uint64_t block = self->frame->rax == RP_SYS_FREE ? self->frame->rdi : self->frame->rsi;
    struct act user = using(object);
    if (object->is_checked && (user.deed || is_held(object)))
        blame(self, object, CAUSE_FREE_IN_USE, act_of(self, DEED_FREE, block, 0), user);
}

void check_unused(struct thread *self, uint64_t start, uint64_t size)
{
    visit_objects(self, start, size, check_freed);
}

void check_joinable(struct thread *self, enum rp_sync operation, uint64_t id)
{
    if (id >= threads_made || (operation == RP_SYNC_JOIN && id == self->id))
        return;
    const struct thread *thread = find_thread(id);
    struct claim *claim = &claims[id % RP_MAX_THREADS];
    if (!thread || thread->detached || thread->joined) {
        uint32_t earlier = claim->id == id ? claim->operation : DEED_NONE;
        blame(self, NULL, CAUSE_NOT_JOINABLE, act_of(self, operation, id, 0),
              (struct act){earlier, claim->thread, claim->pc, id, 0});
    }
    *claim = (struct claim){id, operation, self->id, self->pc};
}
