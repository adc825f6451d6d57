// Describes the step that a thread is about to take, and notices when it only spins.
#include "search/steps.h"

#include "calls/heap.h"
#include "calls/spurious.h"
#include "calls/trap.h"
#include "kernel/launch.h"
#include "kernel/objects.h"
#include "kernel/paging.h"
#include "kernel/undo.h"

#define ENDLESS_REPEATS 2048
#define LINUX_FUTEX 202
#define CONSOLE_ADDRESS 8 // stands for all that is outside the program
#define ALLOCATOR_ADDRESS 16

static RUN_STATE uint64_t changes; // steps so far that another thread could be waiting for

uint64_t peek(uint64_t address, uint32_t size)
{
    bool is_global = address >= launch.data_start && address < launch.data_end &&
                     size <= launch.data_end - address;
    if (!is_global && !program_may_access(address, size, false))
        return 0;
    return size >= 8   ? *(const uint64_t *)address
           : size >= 4 ? *(const uint32_t *)address
           : size >= 2 ? *(const uint16_t *)address
                       : *(const uint8_t *)address;
}

static bool is_update(uint32_t hook)
{
    return hook & RP_HOOK_READ && hook & RP_HOOK_WRITE;
}

static OUTLINED bool has_updated(const struct actor *actor)
{
    return peek(actor->step.address, actor->step.size) != actor->value_before;
}

RP_INLINE void count_change(const struct thread *self, uint32_t hook, uint64_t address)
{
    if (hook & RP_HOOK_WRITE && !is_on_stack_of(self, address))
        changes++;
}

// A plain access has been counted when it was taken.
RP_INLINE bool was_change(const struct actor *actor)
{
    const struct step *step = &actor->step;
    if (step->hook)
        return is_update(step->hook) && has_updated(actor);
    switch (step->call) {
    case RP_SYNC_LOCK:
    case RP_SYNC_READ_LOCK:
    case RP_SYNC_UNLOCK:
    case RP_SYNC_SEM_WAIT:
    case RP_SYNC_SEM_VALUE:
    case RP_SYS_YIELD:
    case RP_SYS_SLEEP:
    case RP_SYS_CLOCK:
        return false;
    default:
        return true;
    }
}

INLINED bool is_spinning(const struct actor *actor, uint32_t repeats)
{
    return actor->repeats >= repeats && actor->changes_seen == changes;
}

RP_INLINE uint64_t key_of(uint32_t site, uint64_t address)
{
    return address ^ (uint64_t)site << 32;
}

// Brent's way of finding a cycle. If this step closes one, it only says so.
RP_INLINE bool closes_cycle(struct actor *actor, uint64_t key)
{
    uint32_t span = 1;
    if (actor->changes_seen != changes) {
        actor->changes_seen = changes;
    } else if (key == actor->anchor) {
        return true;
    } else if (++actor->age <= (span = actor->span)) {
        actor->cycle = scramble(actor->cycle ^ key);
        return false;
    }
    actor->anchor = key;
    actor->span = 2 * span;
    actor->cycle = actor->last_cycle = actor->age = actor->repeats = 0;
    return false;
}

// A loop that only looks like a spin gives way ever more rarely.
RP_INLINE void count_cycle(struct actor *actor)
{
    actor->repeats = actor->cycle == actor->last_cycle ? actor->repeats + 1 : 0;
    actor->step.spins = actor->repeats >= 2 && !(actor->repeats & (actor->repeats - 1));
    actor->last_cycle = actor->cycle;
    actor->cycle = actor->age = 0;
}

RP_INLINE uint32_t site_in_libc(const struct thread *thread, uint64_t pc)
{
    return scramble(pc << 32 | thread->pc) | 1u << 31;
}

RP_INLINE bool is_thread_local(const struct thread *thread, uint64_t address)
{
    return address - ((uint64_t)thread->block - launch.tls_size) < launch.tls_size + LINE_SIZE;
}

RP_INLINE void describe_call(const struct actor *actor, struct step *step)
{
    const struct frame *frame = actor->thread->frame;
    uint32_t size = 0; // of the memory whose life it ends
    step->call = frame->rax;
    if (step->call >= RP_SYNC_INIT && step->call <= RP_SYNC_BARRIER) {
        step->address = frame->rdi;
    } else if (step->call == RP_LINUX_CALLS + LINUX_FUTEX) {
        step->address = frame->rdi;
    } else if ((step->call >= RP_SYS_WRITE && step->call <= RP_SYS_SEEK) ||
               step->call >= RP_LINUX_CALLS) {
        step->address = CONSOLE_ADDRESS;
    } else if (is_heap_call(step->call)) {
        step->address = step->call == RP_SYS_ALLOCATE ? ALLOCATOR_ADDRESS : frame->rdi;
        size = block_at(step->address).size;
    } else if (step->call == RP_SYNC_THREAD_EXIT && is_checking(CHECK_HEAP)) {
        size = RP_STACK_SIZE;
        step->address = stack_top(actor->thread) - size;
    }
    step->writes = step->address;
    step->size = size ?: step->writes;
}

INLINED void describe_step(struct actor *actor, uint32_t hook, uint64_t address)
{
    const struct thread *thread = actor->thread;
    struct step *step = &actor->step;
    if (!step->is_hidden && was_change(actor))
        changes++;

    // A livelock has millions of steps to go, and there is nothing more to learn from its reads.
    bool is_late = ++actor->steps % SLICE_STEPS == 0;
    if (rp_rarely(is_spinning(actor, ENDLESS_REPEATS)) && hook && !(hook & RP_HOOK_WRITE)) {
        *step = (struct step){.is_hidden = true, .spins = is_late, .is_late = is_late};
        actor->repeats += is_late;
        return;
    }

    uint64_t pc = thread->frame->rip;
    bool is_in_libc = !is_in_program(pc);
    *step = (struct step){
        .site = is_in_libc ? site_in_libc(thread, pc) : pc,
        .hook = hook,
        .is_hidden = hook == RP_HOOK_POLL || (is_in_libc && actor->internal_locks),
        .is_late = is_late,
    };
    if (!hook) {
        describe_call(actor, step);
    } else if (hook != RP_HOOK_POLL) {
        step->address = address;
        step->size = hook >> RP_HOOK_SIZE_SHIFT;
        step->writes = hook & RP_HOOK_WRITE;
        step->is_hidden |= is_in_libc && is_thread_local(thread, address);
    }
    if (!step->is_hidden && closes_cycle(actor, key_of(step->site, step->address)))
        count_cycle(actor);
}

INLINED bool take_plain_step(struct thread *self, uint64_t pc, uint32_t hook, uint64_t address)
{
    struct actor *actor = actor_of(self);
    uint32_t site = pc;
    if (is_in_program(pc)) {
        self->pc = pc - 2;
    } else {
        note_entry(self, pc - 2);
        if (is_thread_local(self, address))
            return false;
        site = site_in_libc(self, pc);
    }
    if (closes_cycle(actor, key_of(site, address)))
        return false;
    count_change(self, hook, address);
    return true;
}

INLINED uint32_t plain_steps_ahead(const struct actor *actor)
{
    if (!is_plain_access(actor->step.hook) || actor->repeats || actor->internal_locks)
        return 0;
    return SLICE_STEPS - 1 - actor->steps % SLICE_STEPS;
}

// A lock that is refused is never released. So it goes when `puts` calls `fputs`.
static OUTLINED void count_internal_locks(struct actor *actor)
{
    struct thread *thread = actor->thread;
    if (actor->step.call == RP_SYNC_UNLOCK) {
        actor->internal_locks -= !!actor->internal_locks;
        return;
    }
    struct object *object = lock_object(thread, actor->step.address);
    unlock_object(thread, object);
    uint64_t flags = thread->frame->rdx;
    actor->internal_locks += object->holder == thread->id ? !!(flags & RP_RECURSIVE)
                                                          : !(flags & RP_TRY && is_held(object));
}

INLINED void take_step(struct actor *actor, uint32_t hook, uint64_t address)
{
    const struct step *step = &actor->step;
    if (rp_rarely(is_update(hook)))
        actor->value_before = peek(step->address, step->size);
    else if (!hook && (step->call == RP_SYNC_LOCK || step->call == RP_SYNC_UNLOCK) &&
             actor->thread->frame->rdx & RP_INTERNAL)
        count_internal_locks(actor);
    else if (!step->is_hidden)
        count_change(actor->thread, hook, address);
    if (hook & RP_HOOK_COMPARE && is_checking(CHECK_SPURIOUS))
        tempt_swap(actor->thread, hook, address);
}

void make_actor(struct thread *thread)
{
    static struct actor *actors;
    actors = actors ?: allocate_run_table(RP_MAX_THREADS * sizeof *actors);
    thread->for_scheduler = &actors[thread - threads];
    *actor_of(thread) = (struct actor){.thread = thread, .step.is_hidden = true, .span = 1};
}
