// After a rewind, a run must go on exactly as it would after a fresh boot. So all that a run
// changes and depends on is marked RUN_STATE, or is among the pages that undo.c puts back.
#include "kernel/rewind.h"

#include "kernel/dispatch.h"
#include "kernel/pages.h"
#include "kernel/switch.h"
#include "kernel/undo.h"

extern char run_state[], run_state_end[];

static const char *marked_state;

// The thread that stands at the mark. Its kernel stack cannot be protected, since faults use it.
static struct thread *marker;
static const char *marked_stack;
static void (*leave_run)(void);

static const char *copy_of(const char *start, const void *end)
{
    size_t size = (const char *)end - start;
    return memcpy(allocate(size), start, size);
}

void prepare_rewind(void)
{
    marked_state = copy_of(run_state, run_state_end);
    mark_pages();
}

void rewind_run(void)
{
    restore_pages();
    memcpy(run_state, marked_state, run_state_end - run_state);
    __asm__ volatile("fninit"); // a fault may have left values on the x87 stack
}

static void mark_and_leave(void)
{
    rp_release(marker->cpu->order, &marker->cpu->token);
    marked_stack = copy_of(marker->kernel_sp, marker->frame + 1);
    marked_state = copy_of(run_state, run_state_end);
    mark_pages();
    leave_run();
}

void move_mark(struct thread *self, void (*leave)(void))
{
    marker = self;
    leave_run = leave;
    save_vectors(&self->vectors);
    suspend_stack(&self->kernel_sp, mark_and_leave);
}

void resume_run(struct cpu *cpu)
{
    memcpy(marker->kernel_sp, marked_stack,
           (char *)(marker->frame + 1) - (char *)marker->kernel_sp);
    rp_acquire(cpu->order, &cpu->token);
    load_thread(cpu, marker);
    switch_stacks(&cpu->idle.kernel_sp, marker->kernel_sp);
}
