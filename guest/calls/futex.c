// Waits on a word of the program's memory, and wakes those who do.
#include "calls/futex.h"

#include "calls/bounds.h"
#include "calls/signals.h"
#include "calls/spurious.h"
#include "kernel/dispatch.h"
#include "kernel/lines.h"
#include "kernel/paging.h"
#include "kernel/scheduler.h"

enum {
    FUTEX_WAIT = 0,
    FUTEX_WAKE = 1,
    FUTEX_REQUEUE = 3,
    FUTEX_CMP_REQUEUE = 4,
    FUTEX_WAIT_BITSET = 9,
    FUTEX_WAKE_BITSET = 10,
    FUTEX_COMMAND = 0x7f,
    FUTEX_CLOCK_REALTIME = 0x100,
};

static RUN_STATE struct queue sleepers; // each on the address in its `awaited`

static bool is_wait(uint32_t command)
{
    return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
}

// The word is claimed last, and under either order, since atomics change it. Nobody can then write
// it until this CPU gives up its token, which is after the thread has joined the queue.
int prepare_futex(struct call *call)
{
    uint64_t address = call->arguments[0], time = call->arguments[3];
    uint32_t command = call->flags & FUTEX_COMMAND;
    if (address % sizeof(uint32_t))
        return -EINVAL;
    if (!is_wait(command) && command != FUTEX_CMP_REQUEUE)
        return 0;
    struct span timeout = {time, is_wait(command) && time ? sizeof(struct timespec) : 0};
    int error = copy_in(call->self, call->buffer, timeout);
    if (is_checking(CHECK_HEAP))
        check_memory(call->self, DEED_ATOMIC_READ, address, sizeof(uint32_t));
    if (scheduler.is_parallel)
        claim_lines(call->self, address, sizeof(uint32_t), false);
    return error ?: program_may_access(address, sizeof(uint32_t), false) ? 0 : -EFAULT;
}

static int64_t wait(struct call *call, bool has_bits)
{
    struct thread *self = call->self;
    uint64_t deadline = NEVER;
    self->futex_bits = has_bits ? call->arguments[5] : UINT32_MAX;
    int64_t time = call->arguments[3] ? nanoseconds_of(call->buffer) : 0;
    if (time < 0 || !self->futex_bits)
        return -EINVAL;
    if (*(const uint32_t *)call->arguments[0] != (uint32_t)call->arguments[2])
        return -EAGAIN;
    if (call->arguments[3] && has_bits)
        deadline =
            time - min((uint64_t)time, call->flags & FUTEX_CLOCK_REALTIME ? launch.epoch_ns : 0);
    else if (call->arguments[3])
        deadline = scheduler.now_ns(self) + time;
    if (wakes_spuriously(self, deadline))
        return 0;
    return wait_or_interrupt(self, &sleepers, deadline, deadline == NEVER ? MAY_RESTART : MAY_FAIL);
}

static bool awaits(const struct thread *thread, const struct call *call, uint32_t bits)
{
    return thread->awaited == call->arguments[0] && thread->futex_bits & bits;
}

// Linux does not promise which of the waiters it wakes. Returns how many it has chosen.
static int wake_any_of(const struct call *call, uint32_t bits, int wanted)
{
    int count = 0;
    for (const struct thread *thread = sleepers.first; thread; thread = thread->next)
        count += awaits(thread, call, bits);
    if (count <= wanted)
        return 0;
    for (int woken = 0; woken < wanted; woken++) {
        uint32_t place = scheduler.choose(call->self, CHOICE_WAITER, count - woken, 0);
        struct thread *thread = sleepers.first;
        while (!awaits(thread, call, bits) || place--)
            thread = thread->next;
        wake_thread(thread);
    }
    return max(wanted, 0);
}

// Wakes some, and has the next ones wait at another address.
static int64_t wake(const struct call *call, uint32_t bits, int woken, int moved)
{
    int64_t count = settings.any_waiter && scheduler.choose ? wake_any_of(call, bits, woken) : 0;
    woken -= count;
    for (struct thread *thread = sleepers.first, *next; thread; thread = next) {
        next = thread->next;
        if (!awaits(thread, call, bits))
            continue;
        if (woken > 0)
            woken -= wake_thread(thread);
        else if (moved-- > 0)
            thread->awaited = call->arguments[4];
        else
            break;
        count++;
    }
    return count;
}

int64_t operate_futex(struct call *call)
{
    const uint64_t *arguments = call->arguments;
    uint32_t command = call->flags & FUTEX_COMMAND;
    switch (command) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
        return wait(call, command == FUTEX_WAIT_BITSET);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
        return wake(call, command == FUTEX_WAKE ? UINT32_MAX : arguments[5],
                    max((int)arguments[2], 1), 0);
    case FUTEX_CMP_REQUEUE:
        if (*(const uint32_t *)arguments[0] != (uint32_t)arguments[5])
            return -EAGAIN;
        __attribute__((fallthrough));
    case FUTEX_REQUEUE:
        return wake(call, UINT32_MAX, arguments[2], arguments[3]);
    default:
        return -ENOSYS;
    }
}
