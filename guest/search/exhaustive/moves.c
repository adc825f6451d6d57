// The dependence between steps. A call that is not named here conflicts with every other such call.
#include "search/exhaustive/moves.h"

#include "calls/heap.h"
#include "calls/signals.h"
#include "calls/table.h"
#include "kernel/access.h"
#include "kernel/findings.h"
#include "kernel/objects.h"
#include "search/exhaustive/loops.h"

#define LINUX(number) (RP_LINUX_CALLS + (number))
#define FUTEX_COMMAND 0x7f
#define SIGNAL_CARES (CARE_FOR_TIME | CARE_FOR_WAITS | CARE_FOR_SIGNALS)
#define UPSETS (TOUCH_WRITE | TOUCH_UPSETTING)

struct intent intents[MAX_EXHAUSTIVE_THREADS];

// An atomic update that leaves the value as it was commutes like a load.
static struct update {
    struct touch touch; // of no size if there is none
    uint64_t before;
} update;

static uint32_t needs_unmet(uint64_t address)
{
    if (address >= AT_THREADS) {
        const struct thread *thread = find_thread(address - AT_THREADS);
        return thread && thread->state != THREAD_ENDED && !thread->detached ? NEED_END : 0;
    }
    const struct object *object = object_at(address - AT_OBJECTS);
    return (is_held(object) ? NEED_LOCK : 0) | (object->holder != RP_NONE ? NEED_READ_LOCK : 0) |
           (object->count ? 0 : NEED_COUNT);
}

bool is_shut(struct gate gate)
{
    return gate.address && needs_unmet(gate.address) & gate.needs;
}

// What a call needs in order to succeed, whether or not it would wait for that.
static struct gate gate_of_call(const struct thread *thread, uint64_t call, uint64_t subject)
{
    if (call == RP_SYNC_JOIN)
        return subject < threads_made && subject != thread->id
                   ? (struct gate){AT_THREADS + subject, NEED_END}
                   : (struct gate){0};
    uint32_t needs = call == RP_SYNC_LOCK        ? NEED_LOCK
                     : call == RP_SYNC_READ_LOCK ? NEED_READ_LOCK
                     : call == RP_SYNC_SEM_WAIT  ? NEED_COUNT
                                                 : 0;
    if (!needs || !program_may_access(subject, 1, true) || object_at(subject)->holder == thread->id)
        return (struct gate){0};
    return (struct gate){AT_OBJECTS + subject, needs};
}

struct gate gate_of(const struct thread *thread)
{
    const struct intent *intent = &intents[thread->id];
    const struct frame *frame = thread->frame;
    if (intent->stage == AT_START || intent->hook || cares_for(CARE_FOR_WAITS))
        return (struct gate){0};
    if (intent->stage == IN_CALL) {
        bool is_signalled = thread->state == THREAD_RUNNABLE && !thread->timed_out;
        return frame->rax == RP_SYNC_WAIT && is_signalled
                   ? gate_of_call(thread, RP_SYNC_LOCK, frame->rsi)
                   : (struct gate){0};
    }
    if (frame->rax != RP_SYNC_JOIN && frame->rdx & (RP_TRY | RP_TIMED))
        return (struct gate){0};
    return gate_of_call(thread, frame->rax, frame->rdi);
}

static void touch(struct move *move, uint64_t address, uint32_t kind)
{
    add_touch(&move->footprint, (struct touch){address, 1, kind});
}

static uint64_t stack_of(const struct thread *thread)
{
    return AT_STACKS + (thread - threads);
}

static void touch_memory(struct move *move, struct touch memory)
{
    if (memory.start >= RP_USER_END || memory.start + memory.size <= launch.data_start)
        return; // it faults, or never changes
    add_touch(&move->footprint, memory);
    const struct thread *owner = stack_owner(memory.start);
    if (owner && (owner->id != move->thread || owner >= threads + thread_slots))
        touch(move, stack_of(owner), TOUCH_READ);
    const struct region *region = memory.start >= RP_MAPS_BASE ? region_at(memory.start) : NULL;
    if (region && region->store) // the same bytes are in a file, and may be mapped twice
        touch(move, AT_SYSTEM, TOUCH_WRITE);
}

static void touch_access(struct move *move, struct thread *thread, const struct intent *intent)
{
    uint32_t hook = intent->hook, size = size_of_access(hook);
    if (!(hook & (RP_HOOK_READ | RP_HOOK_WRITE)) || hook & RP_HOOK_FENCE)
        return;
    const struct actor *actor = actor_of(thread);
    struct touch memory = {intent->address, size, TOUCH_READ};
    if (actor->step.is_hidden && !actor->internal_locks)
        memory.kind |= TOUCH_UNSTOPPABLE;
    if (hook & RP_HOOK_READ)
        note_load(move->thread, memory.start, size);
    if (memory.start >= launch.data_start && memory.start < RP_USER_END)
        note_use(move->thread, memory.start, size);

    // To the check of races, even an update that changes nothing passes an order on.
    if (hook & RP_HOOK_COMPARE && !will_swap(thread, hook, memory.start))
        hook &= ~RP_HOOK_WRITE;
    bool is_whole = size <= 8 && !(size & (size - 1));
    if (hook & RP_HOOK_READ && hook & RP_HOOK_WRITE && is_whole && !is_checking(CHECK_RACES))
        update = (struct update){memory, peek(memory.start, size)};
    else if (hook & RP_HOOK_WRITE)
        memory.kind |= TOUCH_WRITE;
    touch_memory(move, memory);
}

void touch_results(struct move *move)
{
    if (update.touch.size && peek(update.touch.start, update.touch.size) != update.before) {
        update.touch.kind |= TOUCH_WRITE;
        touch_memory(move, update.touch);
    }
    update.touch.size = 0;
    note_results(move->thread);
}

// Memory that is handed out or taken back loses the locks that were in it.
static void touch_block(struct move *move, uint64_t address, uint64_t size)
{
    move->footprint.is_global |= size > INT32_MAX;
    touch_memory(move, (struct touch){address, size, TOUCH_WRITE});
    add_touch(&move->footprint, (struct touch){AT_OBJECTS + address % RP_USER_END, size, UPSETS});
}

void touch_slot(struct move *move, uint64_t address)
{
    struct block block = block_at(address);
    touch_block(move, block.slot, block.slot_end - block.slot);
}

void touch_copy(struct move *move, uint64_t address, uint64_t size, bool write)
{
    if (size == 1 && !write) // a string, of which the kernel tells once for each line
        size = LINE_SIZE - address % LINE_SIZE;
    move->footprint.is_global |= size > INT32_MAX;
    touch_memory(move, (struct touch){address, size, write ? TOUCH_WRITE : TOUCH_READ});
}

// `needs` are those that a thread can have of this kind of thing.
static void touch_gate(struct move *move, uint64_t address, uint32_t needs, uint32_t kind)
{
    bool is_first_write =
        kind & TOUCH_WRITE && !(kinds_at(&move->footprint, address) & TOUCH_WRITE);
    uint32_t unmet = is_first_write ? needs_unmet(address) & needs : 0;
    if (unmet && move->shut_count == MOST_GATES)
        take_care(CARE_FOR_WAITS);
    else if (unmet)
        move->shut[move->shut_count++] = (struct gate){address, unmet};
    touch(move, address, kind);
}

// The checks look at the memory that an object lies in, and mark it when the object is destroyed.
static void touch_object(struct move *move, const struct thread *thread, uint64_t address,
                         uint32_t kind)
{
    if (!program_may_access(address, 1, true))
        return;
    uint64_t call = thread->frame->rax;
    bool counts = call == RP_SYNC_SEM_WAIT || call == RP_SYNC_SEM_POST;
    note_use(move->thread, AT_OBJECTS + address, 1);
    touch_gate(move, AT_OBJECTS + address, counts ? NEED_COUNT : NEED_LOCK | NEED_READ_LOCK, kind);
    bool marks = call == RP_SYNC_DESTROY;
    if (!(thread->frame->rdx & RP_INTERNAL))
        touch_memory(move, (struct touch){address, 4, marks ? TOUCH_WRITE : TOUCH_READ});
}

static void touch_thread(struct move *move, uint64_t id, uint32_t kind)
{
    if (id < MAX_EXHAUSTIVE_THREADS)
        touch_gate(move, AT_THREADS + id, NEED_END, kind);
}

void touch_new_thread(struct move *move, const struct thread *thread)
{
    touch(move, AT_THREADS + thread->id, UPSETS);
    touch(move, stack_of(thread), TOUCH_WRITE);
}

static void touch_end(struct move *move, const struct thread *thread)
{
    if (!thread->id)
        take_care(CARE_FOR_LAST_END);
    touch_thread(move, thread->id, TOUCH_WRITE);
    touch(move, stack_of(thread), TOUCH_WRITE);
    if (thread->detached || cares_for(CARE_FOR_LAST_END))
        touch(move, AT_THREAD_TABLE, cares_for(CARE_FOR_LAST_END) ? TOUCH_WRITE : TOUCH_READ);
}

static void touch_futex(struct move *move, const struct frame *frame)
{
    uint32_t command = frame->rsi & FUTEX_COMMAND;
    touch(move, AT_OBJECTS + frame->rdi % RP_USER_END, TOUCH_WRITE);
    touch_memory(move, (struct touch){frame->rdi, sizeof(uint32_t), TOUCH_READ});
    if (command == 3 || command == 4) // these move waiters to a second address
        touch(move, AT_OBJECTS + frame->r8 % RP_USER_END, TOUCH_WRITE);
}

// Returns whether a round of a loop may yet be idle with this in it.
static bool touch_sync(struct move *move, const struct thread *thread, bool is_back)
{
    const struct frame *frame = thread->frame;
    uint64_t call = frame->rax, subject = frame->rdi;
    switch (call) {
    case RP_SYNC_LOCK:
    case RP_SYNC_READ_LOCK:
    case RP_SYNC_SEM_WAIT: {
        bool is_refused = frame->rdx & RP_TRY && is_shut(gate_of_call(thread, call, subject));
        touch_object(move, thread, subject, is_refused ? TOUCH_READ : TOUCH_WRITE);
        return true;
    }
    case RP_SYNC_UNLOCK:
        note_release(move->thread, AT_OBJECTS + subject);
        touch_object(move, thread, subject, TOUCH_WRITE);
        if (frame->rdx & RP_INTERNAL && frame->rsi) // from unlock_heap
            touch_block(move, frame->rsi, frame->r10 ?: frame->rdx >> RP_FREED_SHIFT);
        return !(frame->rdx & RP_INTERNAL && frame->rsi);
    case RP_SYNC_SEM_POST:
    case RP_SYNC_SEM_VALUE:
        touch_object(move, thread, subject, call == RP_SYNC_SEM_POST ? TOUCH_WRITE : TOUCH_READ);
        return true;
    case RP_SYNC_WAIT:
        if (!is_back || thread->timed_out || thread->state == THREAD_BLOCKED)
            touch_object(move, thread, subject, TOUCH_WRITE);
        touch_object(move, thread, frame->rsi, TOUCH_WRITE);
        return false;
    case RP_SYNC_INIT: // which is a misuse unless the holder has ended
        if (program_may_access(subject, 1, true))
            touch_thread(move, object_at(subject)->holder, TOUCH_READ);
        __attribute__((fallthrough));
    case RP_SYNC_DESTROY:
        touch_object(move, thread, subject, UPSETS);
        return false;
    case RP_SYNC_JOIN:
    case RP_SYNC_DETACH:
        touch(move, AT_THREAD_TABLE, TOUCH_READ); // those that free slots commute
        __attribute__((fallthrough));
    case RP_SYNC_START:
        touch_thread(move, subject, UPSETS);
        return false;
    case RP_SYNC_THREAD_EXIT:
        touch_end(move, thread);
        return false;
    default:
        if (!is_back)
            touch_object(move, thread, subject, TOUCH_WRITE);
        return false;
    }
}

// Likewise.
static bool touch_call(struct move *move, const struct thread *thread, bool is_back)
{
    uint64_t call = thread->frame->rax;
    if (rp_is_sync(call))
        return touch_sync(move, thread, is_back);
    move->is_plain = false;
    switch (call) {
    case RP_SYS_SLEEP:
        return !cares_for(CARE_FOR_TIME);
    case RP_SYS_YIELD:
    case RP_SYS_GETPID:
    case RP_SYS_CPUS:
    case RP_SYS_ABORT:
    case LINUX(309): // getcpu
    case LINUX(324): // membarrier
        return true;
    case RP_SYS_CANCELLING: // which only the sender of a signal looks at
        return false;
    case RP_SYS_SPAWN:
        touch(move, AT_THREAD_TABLE, TOUCH_WRITE);
        return false;
    case RP_SYS_RESIZE:
    case RP_SYS_FREE:
        touch_slot(move, thread->frame->rdi);
        __attribute__((fallthrough));
    case RP_SYS_ALLOCATE:
    case RP_SYS_BLOCK_SIZE:
        touch(move, AT_ALLOCATOR, call == RP_SYS_BLOCK_SIZE ? TOUCH_READ : TOUCH_WRITE);
        return false;
    case LINUX(202):
        if (!is_back)
            touch_futex(move, thread->frame);
        return false;
    case LINUX(62):  // kill
    case LINUX(129): // rt_sigqueueinfo
        take_care(SIGNAL_CARES);
        __attribute__((fallthrough));
    case LINUX(200): // tkill
    case LINUX(234): // tgkill
    case LINUX(297): // rt_tgsigqueueinfo
        take_care(CARE_FOR_TIME | CARE_FOR_WAITS);
        __attribute__((fallthrough));
    case LINUX(99): // sysinfo
        move->footprint.is_global = true;
        return false;
    default:
        move->footprint.is_global |= type_of(call)->traits & RUNS_ALONE;
        touch(move, AT_SYSTEM, TOUCH_WRITE);
        return false;
    }
}

void touch_step(struct move *move, struct thread *thread)
{
    const struct intent *intent = &intents[thread->id];
    if (thread->signals.pending & thread->signals.of_process)
        take_care(SIGNAL_CARES); // it may pass that on to another thread
    bool may_claim = intent->stage == IN_CALL || thread->signals.pending;
    move->footprint.is_global |= may_claim && cares_for(CARE_FOR_SIGNALS);
    if (thread->signals.pending) {
        touch(move, AT_SYSTEM, TOUCH_WRITE);
        spoil_round(move->thread);
    }
    if (intent->hook)
        touch_access(move, thread, intent);
    else if (intent->stage != AT_START && !touch_call(move, thread, intent->stage == IN_CALL))
        spoil_round(move->thread);
}
