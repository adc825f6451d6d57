// Describes the step that a thread is about to take, and notices when it only spins.
#include "search/steps.h"

#include "calls/heap.h"
#include "kernel/launch.h"
#include "kernel/objects.h"
#include "kernel/paging.h"

#define ENDLESS_REPEATS 2048
#define LINUX_FUTEX 202
#define CONSOLE_ADDRESS 8 // stands for all that is outside the program
#define ALLOCATOR_ADDRESS 16

static RUN_STATE uint64_t changes; // steps so far that another thread could be waiting for

uint64_t peek(uint64_t address, uint32_t size)
{
    if (!program_may_access(address, size, false))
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

static bool is_change(const struct actor *actor)
{
    const struct step *step = &actor->step;
    if (is_update(step->hook))
        return peek(step->address, step->size) != actor->value_before;
    if (step->hook)
        return step->writes && stack_owner(step->address) != actor->thread;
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

bool is_spinning(const struct actor *actor, uint32_t repeats)
{
    return actor->repeats >= repeats && actor->changes_seen == changes;
}

// Brent's way of finding a cycle. A loop that only looks like a spin gives way ever more rarely.
static void watch_for_spin(struct actor *actor)
{
    uint64_t key = actor->step.address ^ (uint64_t)actor->step.site << 32;
    if (actor->changes_seen != changes) {
        actor->changes_seen = changes;
        actor->span = 1;
    } else if (key == actor->anchor) {
        actor->repeats = actor->cycle == actor->last_cycle ? actor->repeats + 1 : 0;
        actor->step.spins = actor->repeats >= 2 && !(actor->repeats & (actor->repeats - 1));
        actor->last_cycle = actor->cycle;
        actor->cycle = actor->age = 0;
        return;
    } else if (++actor->age <= actor->span) {
        actor->cycle = scramble(actor->cycle ^ key);
        return;
    }
    actor->anchor = key;
    actor->span *= 2;
    actor->cycle = actor->last_cycle = actor->age = actor->repeats = 0;
}

static void describe_call(const struct actor *actor, struct step *step)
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

void describe_step(struct actor *actor, uint32_t hook, uint64_t address)
{
    const struct thread *thread = actor->thread;
    struct step *step = &actor->step;
    changes += !step->is_hidden && is_change(actor);

    // A livelock has millions of steps to go, and there is nothing more to learn from its reads.
    bool is_late = ++actor->steps % SLICE_STEPS == 0;
    if (is_spinning(actor, ENDLESS_REPEATS) && hook && !(hook & RP_HOOK_WRITE)) {
        *step = (struct step){.is_hidden = true, .spins = is_late, .is_late = is_late};
        actor->repeats += is_late;
        return;
    }

    uint64_t pc = thread->frame->rip;
    bool is_in_libc = pc - launch.text_start >= launch.text_end - launch.text_start;
    *step = (struct step){
        .site = (is_in_libc ? scramble(pc << 32 | thread->pc) | 1u << 31 : pc),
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
        uint64_t thread_locals = (uint64_t)thread->block - launch.tls_size;
        step->is_hidden |= is_in_libc && address - thread_locals < launch.tls_size + LINE_SIZE;
    }
    if (!step->is_hidden)
        watch_for_spin(actor);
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

INLINED void take_step(struct actor *actor)
{
    const struct step *step = &actor->step;
    if (is_update(step->hook))
        actor->value_before = peek(step->address, step->size);
    else if ((step->call == RP_SYNC_LOCK || step->call == RP_SYNC_UNLOCK) &&
             actor->thread->frame->rdx & RP_INTERNAL)
        count_internal_locks(actor);
}

void make_actor(struct thread *thread)
{
    static RUN_TABLE struct actor actors[RP_MAX_THREADS];
    thread->for_scheduler = &actors[thread - threads];
    *actor_of(thread) = (struct actor){.thread = thread, .step.is_hidden = true, .span = 1};
}
