// Tells a Linux command's threads apart, and makes one wait without holding a vCPU.
//
// A thread waits by a detour: its registers are put aside, and it makes system calls that the
// program never asked for. None of them touches its memory or needs a descriptor.
#include "host_calls.h"
#include "steering.h"
#include "tasks.h"

enum {
    CALL_SEMCTL = 66,
    CALL_MSGRCV = 70,
    CALL_GETTID = 186,
    SEMCTL_SET_VALUE = 16,
    BAD_ADDRESS = -14,
    SYSCALL_SIZE = 2,
    SYSCALL_BYTES = 0x050f,
    MAX_NESTED_SIGNALS = 64,
};

// Each with its word in the ucontext_t that Linux gives a signal handler.
enum {
    WORD_R9 = 6,
    WORD_RDX = 17,
    WORD_RIP = 21,
    CONTEXT_WORDS
};
static const struct {
    enum reg number;
    unsigned word;
} SAVED[SAVED_REGISTERS] = {
    {R8, 5},   {R9, WORD_R9},   {R10, 7},  {R11, 8},  {RDI, 13},
    {RSI, 14}, {RDX, WORD_RDX}, {RAX, 18}, {RCX, 19}, {RIP, WORD_RIP},
};

// In r9 throughout a detour, since a killed thread's successor may look just like it otherwise.
static uint64_t badge(const struct thread *thread)
{
    return scramble(thread->ticket);
}

static void insert_call(struct thread *thread, vcpu *cpu, enum detour detour, uint64_t number,
                        const uint64_t arguments[5])
{
    static const enum reg ARGUMENTS[] = {RDI, RSI, RDX, R10, R8};
    for (unsigned n = 0; n < 5; n++)
        register_set(cpu, ARGUMENTS[n], arguments[n]);
    register_set(cpu, RAX, number);
    register_set(cpu, R9, badge(thread));
    register_set(cpu, RIP, thread->gadget);
    thread->detour = detour;
}

static void continue_detour(struct thread *thread, vcpu *cpu)
{
    if (thread->detour < DETOUR_ASK_ID && !thread->tid)
        insert_call(thread, cpu, DETOUR_ASK_ID, CALL_GETTID, (uint64_t[5]){});
    else if (thread->detour < DETOUR_RING && steering.usher_sleeps)
        insert_call(thread, cpu, DETOUR_RING, CALL_SEMCTL,
                    (uint64_t[5]){USHER_BELL, 0, SEMCTL_SET_VALUE, 1});
    else // Linux takes the message off the queue, and only then finds that it cannot store it.
        insert_call(thread, cpu, DETOUR_WAIT, CALL_MSGRCV,
                    (uint64_t[5]){USHER_QUEUE, UINT64_MAX << 12, 0, thread->ticket});
}

void thread_park(struct thread *thread, vcpu *cpu)
{
    task_parks(cpu);
    for (unsigned n = 0; n < SAVED_REGISTERS; n++)
        thread->saved[n] = register_get(cpu, SAVED[n].number);
    thread->ticket = ++steering.tickets;
    continue_detour(thread, cpu);
}

static void end_inserted_call(struct thread *thread, vcpu *cpu)
{
    int64_t result = register_get(cpu, RAX);
    if (thread->detour == DETOUR_ASK_ID) {
        thread->tid = result;
        tell(NOTE_ID, thread, result, 0, 0);
    }
    // As in an IPC namespace of its own, or under a filter of system calls.
    thread->cannot_wait |= thread->detour == DETOUR_WAIT ? result != BAD_ADDRESS : result < 0;
    steering.has_loose_thread |= thread->cannot_wait;
    if (thread->detour != DETOUR_WAIT && !thread->cannot_wait)
        return continue_detour(thread, cpu);
    for (unsigned n = 0; n < SAVED_REGISTERS; n++)
        register_set(cpu, SAVED[n].number, thread->saved[n]);
    thread->detour = DETOUR_NONE;
    if (!steering.runner) // it was slow to come, and was given up for dead
        steering.runner = thread;
    stop_waiting(thread);
    go_on(thread, cpu);
}

// At the first instruction of a handler: makes it look as if the signal had come before the detour.
// Linux has just written the frame, so its page is present and this process's own.
static bool mend_signal_frame(struct thread *thread, vcpu *cpu)
{
    uint64_t address = register_get(cpu, RDX), context[CONTEXT_WORDS];
    for (unsigned depth = 0; depth < MAX_NESTED_SIGNALS; depth++, address = context[WORD_RDX]) {
        if (!peek(cpu, address, context, sizeof context))
            return false;
        if (context[WORD_R9] != badge(thread) || context[WORD_RIP] - thread->gadget > SYSCALL_SIZE)
            continue;
        for (unsigned n = 0; n < SAVED_REGISTERS; n++)
            context[SAVED[n].word] = thread->saved[n];
        return !qemu.cpu_memory_rw_debug(cpu, address, context, sizeof context, true);
    }
    return false;
}

// False if it is not this thread after all.
static bool follow_detour(struct thread *thread, vcpu *cpu)
{
    if (register_get(cpu, R9) != badge(thread))
        return false;
    uint64_t pc = register_get(cpu, RIP);
    if (pc == thread->gadget + SYSCALL_SIZE) {
        end_inserted_call(thread, cpu);
    } else if (pc != thread->gadget) {
        if (!mend_signal_frame(thread, cpu))
            return false;
        thread->detour = DETOUR_NONE;
        thread->point = POINT_ANYWHERE;
        stop_waiting(thread);
    }
    return true;
}

void thread_retire(struct thread *thread)
{
    steering.live_count -= !thread->is_gone;
    steering.sleepers -= thread->is_in_timed_call;
    thread->is_in_timed_call = false;
    thread->is_gone = true;
    thread->died = ++steering.accesses;
    stop_waiting(thread);
}

static struct thread *add_thread(vcpu *cpu, uint64_t space, uint64_t fs_base)
{
    if (steering.thread_count == MAX_THREADS)
        set_free();
    if (steering.is_free)
        return NULL;
    struct thread *thread = &steering.threads[steering.thread_count];
    *thread = (struct thread){
        .space = space,
        .fs_base = fs_base,
        .number = steering.thread_count++,
        .point = POINT_START,
        .creator = steering.creator,
        .born = steering.created_at,
    };
    if (++steering.live_count > steering.most_live)
        steering.most_live = steering.live_count;
    uint16_t before;
    uint64_t address = register_get(cpu, RIP) - SYSCALL_SIZE;
    if (peek(cpu, address, &before, sizeof before) && before == SYSCALL_BYTES)
        thread->gadget = address;
    return thread;
}

struct thread *thread_arrive(vcpu *cpu)
{
    uint64_t space = register_get(cpu, CR3) / PAGE_SIZE, fs_base = register_get(cpu, FS_BASE);
    if (fs_base == LAUNCHER_FS_BASE)
        return NULL;
    for (struct thread *each = steering.threads + steering.thread_count;
         each-- > steering.threads;) {
        if (each->is_gone || each->space != space || each->fs_base != fs_base)
            continue;
        if (!each->detour || follow_detour(each, cpu))
            return each;
        thread_retire(each);
    }
    return add_thread(cpu, space, fs_base);
}
