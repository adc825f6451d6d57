// The life of a thread: creation, start, exit, join and detach.
#include "kernel.h"

#define KERNEL_STACK_SIZE (2 * PAGE_SIZE)
#define THREAD_BLOCK_ROOM 256 // and so the most that a thread-local variable can be aligned to
#define INTERRUPTS_ON 0x202

_Static_assert(sizeof(struct rp_thread_block) <= THREAD_BLOCK_ROOM, "the block outgrew its room");

extern const char return_to_program[];

struct thread threads[RP_MAX_THREADS];
RUN_STATE unsigned live_threads, thread_slots;

static RUN_STATE uint32_t next_id;

static _Noreturn void begin_thread(void)
{
    struct thread *self = this_cpu()->entry->thread;
    unlock_kernel(self);
    if (self->lent) // from an earlier thread on this stack
        claim_lines(self, 0, 0, false);
    *self->block = (struct rp_thread_block){.self = self->block, .id = self->id};
    set_budget(self);
    __asm__ volatile("mov %0, %%rsp; jmp return_to_program" : : "r"(self->frame) : "memory");
    __builtin_unreachable();
}

static struct thread *free_slot(void)
{
    for (unsigned slot = 0; slot < thread_slots; slot++)
        if (threads[slot].state == THREAD_FREE)
            return &threads[slot];
    if (thread_slots == RP_MAX_THREADS)
        return NULL;
    struct thread *thread = &threads[thread_slots++];
    if (thread->frame) { // from an earlier run of a search
        thread->queue = NULL;
        thread->joiner.first = NULL;
        thread->joined = false;
        thread->awaited_object = NULL;
        return thread;
    }
    thread->frame = (struct frame *)((char *)allocate(KERNEL_STACK_SIZE) + KERNEL_STACK_SIZE) - 1;
    thread->block = (void *)(stack_top(thread) - THREAD_BLOCK_ROOM);
    return thread;
}

struct thread *create_thread(uint64_t entry, uint64_t a, uint64_t b)
{
    struct thread *thread = next_id == RP_NONE ? NULL : free_slot();
    if (!thread)
        return NULL;
    thread->id = next_id++;
    thread->state = THREAD_NEW;
    thread->cpu = &cpus[0];
    thread->log = launch.seeded_scheduler ? seeded_placement() : NULL;
    thread->pc = launch.main;
    thread->checksum = 0;
    thread->deadline = NEVER;
    thread->detached = false;
    thread->vectors = (struct vector_state){.mxcsr = 0x1f80, .x87_control = 0x37f};
    uint64_t sp = (((uint64_t)thread->block - launch.tls_size) & -16ul) - 8;
    *thread->frame = (struct frame){.rip = entry, .rdi = a, .rsi = b, .rsp = sp};
    thread->frame->rflags = INTERRUPTS_ON;

    // What switch_stacks pops: six registers and a return address, above which a call would be.
    uint64_t *stack = (uint64_t *)thread->frame - 8;
    stack[6] = (uint64_t)begin_thread;
    thread->kernel_sp = stack;
    live_threads++;
    if (is_planned)
        enlist(thread);
    return thread;
}

static struct thread *find_thread(uint64_t id)
{
    if (id < thread_slots && threads[id].id == id && threads[id].state != THREAD_FREE)
        return &threads[id];
    for (unsigned slot = 0; slot < thread_slots; slot++)
        if (threads[slot].id == id && threads[slot].state != THREAD_FREE)
            return &threads[slot];
    return NULL;
}

static int join(struct thread *self, struct thread *thread)
{
    if (thread == self)
        return -EDEADLK;
    if (thread->detached || thread->joined)
        return -EINVAL;
    thread->joined = true;
    self->awaited_object = NULL;
    if (thread->state != THREAD_ENDED)
        block(self, &thread->joiner, NEVER);
    self->frame->rdx = thread->value;
    thread->state = THREAD_FREE;
    thread->joined = false;
    if (is_searching)
        note_join();
    return 0;
}

static int operate(struct thread *self, enum rp_sync operation, struct thread *thread)
{
    if (!thread)
        return -ESRCH;
    if (operation == RP_SYNC_JOIN)
        return join(self, thread);
    if (operation == RP_SYNC_START ? thread->state != THREAD_NEW
                                   : thread->detached || thread->joined)
        return -EINVAL;
    if (operation == RP_SYNC_START)
        make_runnable(thread);
    else if (thread->state == THREAD_ENDED)
        thread->state = THREAD_FREE;
    else
        thread->detached = true;
    return 0;
}

// Nobody can reuse the slot, and with it this kernel stack, before the switch releases the kernel.
static void exit_thread(struct thread *self, uint64_t value)
{
    log_sync(self, &kernel_clock, RP_SYNC_THREAD_EXIT, self->id, 0, RP_NONE);
    if (live_threads == 1)
        return;
    live_threads--;
    self->value = value;
    self->state = self->detached ? THREAD_FREE : THREAD_ENDED;
    wake_one(&self->joiner);
    leave_cpu(self, REASON_EXIT);
    panic("thread # ran after its end", self->id);
}

int64_t thread_operation(struct thread *self, enum rp_sync operation, uint64_t id, uint64_t value)
{
    int result = 0;
    lock_kernel(self);
    if (operation == RP_SYNC_THREAD_EXIT) {
        exit_thread(self, value);
    } else {
        result = operate(self, operation, find_thread(id));
        log_sync(self, &kernel_clock, operation, id, result, RP_NONE);
    }
    unlock_kernel(self);
    return result;
}
