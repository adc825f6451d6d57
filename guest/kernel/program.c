// Loads the program, and makes its threads.
#include "kernel/program.h"

#include "kernel/dispatch.h"
#include "kernel/findings.h"
#include "kernel/lines.h"
#include "kernel/log.h"
#include "kernel/paging.h"
#include "kernel/scheduler.h"
#include "kernel/switch.h"

#define KERNEL_STACK_SIZE (2 * PAGE_SIZE)
#define THREAD_BLOCK_ROOM 256 // and so the most that a thread-local variable can be aligned to
#define HELD_STACKS 8
#define INTERRUPTS_ON 0x202

_Static_assert(sizeof(struct rp_thread_block) <= THREAD_BLOCK_ROOM, "the block outgrew its room");

static char *arguments;
static char *kernel_stacks[RP_MAX_THREADS]; // which outlast a rewind

void load_program(void)
{
    uint64_t offset = launch.file_count * sizeof(struct launch_file);
    arguments = allocate(launch.arguments_size);
    read_after_launch(offset, arguments, launch.arguments_size);
    offset += launch.arguments_size;

    char *image = allocate(launch.image_size);
    read_after_launch(offset, image, launch.image_size);
    for (uint64_t done = 0; done < launch.image_size; done += PAGE_SIZE) {
        uint64_t address = RP_PROGRAM_BASE + done;
        map_page(address, image + done, true, address >= launch.data_start);
    }
}

static _Noreturn void begin_thread(void)
{
    struct thread *self = this_cpu()->entry->thread;
    unlock_kernel(self);
    recall_stack(self); // an earlier thread on it may have lent some
    *self->block = (struct rp_thread_block){.self = self->block, .id = self->id};
    self->block->checks_heap = is_checking(CHECK_HEAP);
    self->block->budget = scheduler.first_budget(self->cpu);
    enter_program(self->frame);
}

// Under the check of the heap, a pointer into an ended thread's stack must not at once lead into a
// new thread's. So a few slots stay free, and the oldest is taken.
static struct thread *used_slot(void)
{
    struct thread *oldest = NULL;
    unsigned spare = 0;
    for (struct thread *thread = threads; thread < threads + thread_slots; thread++) {
        if (thread->state != THREAD_FREE)
            continue;
        if (!is_checking(CHECK_HEAP))
            return thread;
        oldest = !spare++ || thread->id < oldest->id ? thread : oldest;
    }
    most_threads = max(most_threads, min(thread_slots - spare + 1, RP_MAX_THREADS));
    return spare > HELD_STACKS || thread_slots == RP_MAX_THREADS ? oldest : NULL;
}

static struct thread *free_slot(void)
{
    struct thread *used = used_slot();
    if (used || thread_slots == RP_MAX_THREADS)
        return used;
    char **stack = &kernel_stacks[thread_slots];
    *stack = *stack ?: allocate(KERNEL_STACK_SIZE);
    struct thread *thread = &threads[thread_slots++];
    thread->frame = (struct frame *)(*stack + KERNEL_STACK_SIZE) - 1;
    thread->block = (void *)(stack_top(thread) - THREAD_BLOCK_ROOM);
    return thread;
}

struct thread *create_thread(uint64_t entry, uint64_t a, uint64_t b)
{
    struct thread *thread = threads_made == RP_NONE ? NULL : free_slot();
    if (!thread)
        return NULL;
    thread->id = threads_made++;
    thread->state = THREAD_NEW;
    thread->cpu = &cpus[0];
    thread->pc = launch.main;
    thread->checksum = 0;
    thread->deadline = NEVER;
    thread->detached = false;
    thread->wanted_lock = NULL;
    thread->read_hold_count = thread->unlisted_reads = thread->spurious_count = 0;
    thread->signals = (struct signal_state){.blocked = 1ul << (RP_CANCEL_SIGNAL - 1)};
    thread->vectors = (struct vector_state){.mxcsr = 0x1f80, .x87_control = 0x37f};
    uint64_t sp = (((uint64_t)thread->block - launch.tls_size) & -16ul) - 8;
    *thread->frame = (struct frame){.rip = entry, .rdi = a, .rsi = b, .rsp = sp};
    thread->frame->rflags = INTERRUPTS_ON;

    // What switch_stacks pops: six registers and a return address, above which a call would be.
    uint64_t *stack = (uint64_t *)thread->frame - 8;
    stack[6] = (uint64_t)begin_thread;
    thread->kernel_sp = stack;
    live_threads++;
    if (scheduler.admit)
        scheduler.admit(thread);
    return thread;
}

void start_program(struct thread *idle)
{
    lock_kernel(idle);
    struct thread *main = create_thread(launch.entry, launch.argument_count, 0);
    struct frame *frame = main->frame;
    frame->rsi = (frame->rsp - launch.arguments_size) & -16ul;
    frame->rsp = frame->rsi - 8;
    frame->rdx = launch.arguments_size;
    memcpy((void *)frame->rsi, arguments, launch.arguments_size);

    struct rp_syscall_entry start = {.number = RP_SYS_START};
    memcpy(start.arguments, launch.context, sizeof launch.context);
    log_syscall(idle->log, main, start);
    make_runnable(main);
    unlock_kernel(idle);
}
