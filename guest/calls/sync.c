// Locks, conditions, semaphores and barriers. Each function here holds its object's stripe.
#include "calls/sync.h"

#include "calls/misuse.h"
#include "calls/signals.h"
#include "calls/spurious.h"
#include "calls/threads.h"
#include "kernel/dispatch.h"
#include "kernel/ending.h"
#include "kernel/log.h"
#include "kernel/objects.h"
#include "kernel/paging.h"
#include "kernel/perturb.h"

struct request {
    struct thread *self;
    struct object *object;
    uint32_t flags;
    uint64_t deadline;
    unsigned openness;
};

static bool is_checked(const struct request *request)
{
    return is_checking(CHECK_SYNC) && !(request->flags & RP_INTERNAL);
}

static int finish(const struct request *request, enum rp_sync operation, int result, uint32_t other)
{
    struct object *object = request->object;
    if (!(request->flags & RP_INTERNAL))
        log_sync(request->self, &object->clock, operation, object->address, result, other);
    return result;
}

// Gives up the stripe while it waits, in the queue of the request's object.
static int wait_in(const struct request *request, struct object *held)
{
    struct thread *self = request->self;
    struct object *awaited = request->object;
    unlock_object(self, held);
    self->awaited = awaited->address;
    self->awaited_object = awaited;
    bool is_of_condition = self->awaited_by == RP_SYNC_WAIT;
    int error =
        is_of_condition && wakes_spuriously(self, request->deadline)
            ? 0
            : wait_or_interrupt(self, &awaited->queue, request->deadline, request->openness);
    unlock_kernel(self);
    rp_acquire(self->cpu->order, awaited->stripe);
    awaited->waiters--;
    awaited->waking = false;
    return error;
}

static int wait(const struct request *request)
{
    struct object *object = request->object;
    if (request->flags & RP_TRY)
        return -EBUSY;
    object->waiters++;
    lock_kernel(request->self);
    rp_merge(&kernel_clock, &object->clock);
    return wait_in(request, object);
}

static void wake(const struct request *request, bool all)
{
    struct object *object = request->object;
    if (!object->waiters)
        return;
    lock_kernel(request->self);
    // What the woken thread does comes after this, and after the event just logged.
    rp_merge(&kernel_clock, &request->self->log->clock);
    bool is_open = rp_rarely(settings.any_waiter) && !all;
    object->waking = is_open ? wake_any(request->self, &object->queue) : wake_one(&object->queue);
    if (all)
        wake_all(&object->queue);
    unlock_kernel(request->self);
}

// After perturb_lock_order: stands back until another thread has had the lock.
static void let_another_go_first(const struct request *request)
{
    struct thread *self = request->self;
    struct object *object = request->object;
    wake(request, true); // the other thread may be waiting for this one's release
    while (object->overtaking || is_held(object))
        wait(&(struct request){self, object, 0, NEVER, 0});
    finish(request, RP_SYNC_LOCK, 0, object->last_cpu);
    rp_stall();
}

static int acquired(const struct request *request, enum rp_sync operation)
{
    struct object *object = request->object;
    uint32_t last_cpu = object->last_cpu;
    object->last_cpu = request->self->log->index;
    note_overtaking(object);
    if (is_checked(request))
        note_acquisition(request->self, object, operation);
    return finish(request, operation, 0, last_cpu);
}

static int lock(const struct request *request)
{
    struct object *object = request->object;
    struct thread *self = request->self;
    if (rp_rarely(object->holder == self->id) && !(request->flags & RP_FORCE)) {
        if (!(request->flags & RP_RECURSIVE))
            return finish(request, RP_SYNC_LOCK, -EDEADLK, RP_NONE);
        object->depth++;
        return acquired(request, RP_SYNC_LOCK);
    }
    while (is_held(object)) {
        int error = wait(request);
        if (error)
            return finish(request, RP_SYNC_LOCK, error, RP_NONE);
    }
    if (!(request->flags & RP_INTERNAL) && perturb_lock_order(self, object))
        let_another_go_first(request);
    object->holder = self->id;
    object->depth = 1;
    return acquired(request, RP_SYNC_LOCK);
}

static int read_lock(const struct request *request)
{
    struct object *object = request->object;
    object->had_readers = true;
    while (object->holder != RP_NONE) {
        int error = object->holder == request->self->id ? -EDEADLK : wait(request);
        if (error)
            return finish(request, RP_SYNC_READ_LOCK, error, RP_NONE);
    }
    object->readers++;
    object->readers_xor ^= request->self->id;
    return acquired(request, RP_SYNC_READ_LOCK);
}

static int unlock(const struct request *request)
{
    struct object *object = request->object;
    if (object->holder == request->self->id || request->flags & RP_FORCE) {
        if (object->depth && !--object->depth)
            object->holder = RP_NONE;
    } else if (object->readers) {
        object->readers--;
        object->readers_xor ^= request->self->id;
    } else {
        return finish(request, RP_SYNC_UNLOCK, -EPERM, RP_NONE);
    }
    finish(request, RP_SYNC_UNLOCK, 0, RP_NONE);
    // A waiter that is already on its way will take the lock, or see who has.
    if (object->waiters && !is_held(object) && (!object->waking || object->had_readers))
        wake(request, object->had_readers);
    return 0;
}

// Releasing the mutex and joining the condition's queue are one step under the kernel's stripe.
// Only one object's stripe is held at a time, and on return it is the mutex's.
static int wait_for_condition(struct request *request, uint64_t mutex_address)
{
    struct thread *self = request->self;
    struct object *condition = request->object;
    condition->waiters++;
    finish(request, RP_SYNC_WAIT, 0, RP_NONE);
    unlock_object(self, condition);

    struct object *mutex = lock_object(self, mutex_address);
    struct request of_mutex = {self, mutex, request->flags & (RP_INTERNAL | RP_FORCE), NEVER, 0};
    if (is_checked(&of_mutex))
        check_operation(self, mutex, RP_SYNC_UNLOCK, of_mutex.flags);
    if (mutex->holder != self->id && !(request->flags & RP_FORCE)) {
        unlock_object(self, mutex);
        rp_acquire(self->cpu->order, condition->stripe);
        condition->waiters--;
        return finish(request, RP_SYNC_WOKEN, -EPERM, RP_NONE);
    }
    // As on Linux, a mutex that is held several times over stays held.
    if (mutex->holder == self->id && mutex->depth > 1)
        of_mutex.flags = (request->flags & RP_INTERNAL) | RP_RECURSIVE;
    unlock(&of_mutex);
    lock_kernel(self);
    int result = wait_in(request, mutex);
    finish(request, RP_SYNC_WOKEN, result, RP_NONE);
    unlock_object(self, condition);

    rp_acquire(self->cpu->order, mutex->stripe);
    self->awaited_by = RP_SYNC_LOCK;
    lock(&of_mutex);
    request->object = mutex;
    return result;
}

static int wait_for_semaphore(const struct request *request)
{
    int error = 0;
    while (!request->object->count && !error)
        error = wait(request);
    if (!error)
        request->object->count--;
    return finish(request, RP_SYNC_SEM_WAIT, error, RP_NONE);
}

static int post_semaphore(const struct request *request)
{
    if (request->object->count == INT32_MAX)
        return finish(request, RP_SYNC_SEM_POST, -EOVERFLOW, RP_NONE);
    finish(request, RP_SYNC_SEM_POST, 0, ++request->object->count);
    wake(request, false);
    return 0;
}

static int arrive(const struct request *request)
{
    struct object *barrier = request->object;
    if (!barrier->size)
        return finish(request, RP_SYNC_BARRIER, -EINVAL, RP_NONE);
    bool is_last = ++barrier->arrivals == barrier->size;
    finish(request, RP_SYNC_BARRIER, is_last, RP_NONE);
    if (is_last) {
        barrier->arrivals = 0;
        wake(request, true);
    } else {
        wait(request);
    }
    finish(request, RP_SYNC_WOKEN, 0, RP_NONE);
    return is_last;
}

static int initialise(const struct request *request, uint32_t value)
{
    reset_object(request->object, value);
    return finish(request, RP_SYNC_INIT, 0, value);
}

static int64_t operate(struct request *request, uint64_t operation, uint64_t value)
{
    struct object *object = request->object;
    switch (operation) {
    case RP_SYNC_INIT:
        return initialise(request, value);
    case RP_SYNC_DESTROY:
        return finish(request, operation, is_held(object) ? -EBUSY : 0, RP_NONE);
    case RP_SYNC_LOCK:
        return lock(request);
    case RP_SYNC_UNLOCK:
        return unlock(request);
    case RP_SYNC_READ_LOCK:
        return read_lock(request);
    case RP_SYNC_WAIT:
        return wait_for_condition(request, value);
    case RP_SYNC_SIGNAL:
    case RP_SYNC_BROADCAST:
        finish(request, operation, 0, RP_NONE);
        wake(request, operation == RP_SYNC_BROADCAST);
        return 0;
    case RP_SYNC_SEM_WAIT:
        return wait_for_semaphore(request);
    case RP_SYNC_SEM_POST:
        return post_semaphore(request);
    case RP_SYNC_SEM_VALUE:
        finish(request, operation, 0, object->count);
        return object->count;
    case RP_SYNC_BARRIER:
        return arrive(request);
    default:
        return -ENOSYS;
    }
}

static uint64_t monotonic_deadline(uint64_t deadline, uint32_t flags)
{
    uint64_t epoch = flags & RP_MONOTONIC ? 0 : launch.epoch_ns;
    return min(max(deadline, epoch) - epoch, NEVER - 1);
}

// A wait on a condition that a signal ends is a spurious wake-up.
static unsigned openness_of(const struct frame *frame)
{
    if (frame->rdx & RP_INTERNAL || frame->rax == RP_SYNC_BARRIER)
        return 0;
    if (frame->rax == RP_SYNC_SEM_WAIT && !(frame->rdx & RP_TIMED))
        return MAY_RESTART | MAY_CANCEL;
    return frame->rax == RP_SYNC_WAIT || frame->rax == RP_SYNC_SEM_WAIT ? MAY_FAIL | MAY_CANCEL
                                                                        : MUST_RESTART;
}

static OUTLINED int64_t operate_slowly(struct thread *self, struct object *object)
{
    const struct frame *frame = self->frame;
    struct request request = {self, object, frame->rdx, NEVER, openness_of(frame)};
    if (request.flags & RP_TIMED)
        request.deadline = monotonic_deadline(frame->r10, request.flags);
    self->awaited_by = frame->rax;
    if (is_checked(&request))
        check_operation(self, object, frame->rax, request.flags);
    int64_t result = operate(&request, frame->rax, frame->rsi);
    self->wanted_lock = NULL;
    unlock_object(self, request.object);
    if (frame->rax == RP_SYNC_UNLOCK && request.flags & RP_INTERNAL && frame->r10)
        renew_objects(self, frame->rsi, frame->r10); // a new block, from unlock_heap
    if (is_checking(CHECK_SYNC) && frame->rdx >> RP_FREED_SHIFT)
        check_unused(self, frame->rsi, frame->rdx >> RP_FREED_SHIFT);
    return result;
}

INLINED int64_t synchronise(struct thread *self, bool expects_checks)
{
    const struct frame *frame = self->frame;
    uint64_t operation = frame->rax, address = frame->rdi;
    if (rp_rarely(operation >= RP_SYNC_START && operation <= RP_SYNC_THREAD_EXIT)) {
        self->awaited_by = operation;
        self->awaited = address;
        return thread_operation(self, operation, address, frame->rsi);
    }
    // A native lock operation would touch the object.
    if (rp_rarely(address - launch.data_start >= launch.data_end - launch.data_start) &&
        !program_may_access(address, 1, true))
        fault_at(self, address);
    if (rp_rarely(operation == RP_SYNC_WAIT) && !program_may_access(frame->rsi, 1, true))
        fault_at(self, frame->rsi);

    struct object *object = lock_object(self, address);
    uint32_t other = RP_NONE;
    bool has_to_check = expects_checks ? object->is_destroyed : settings.checks & CHECK_SYNC;
    if (rp_rarely(frame->rdx | has_to_check || has_perturbation()))
        return operate_slowly(self, object);
    // What `lock` and `unlock` come to when nobody has to wait or be woken.
    if (operation == RP_SYNC_LOCK && !is_held(object)) {
        object->holder = self->id;
        object->depth = 1;
        other = object->last_cpu;
        object->last_cpu = self->log->index;
    } else if (operation == RP_SYNC_UNLOCK && object->holder == self->id && object->depth == 1 &&
               (!object->waiters || (object->waking && !object->had_readers))) {
        object->holder = RP_NONE;
        object->depth = 0;
    } else {
        return operate_slowly(self, object);
    }
    if (expects_checks && is_checking(CHECK_SYNC)) {
        object->is_checked = true;
        object->locked_at = operation == RP_SYNC_LOCK ? self->pc : object->locked_at;
    }
    log_sync(self, &object->clock, operation, address, 0, other);
    unlock_object(self, object);
    return 0;
}
