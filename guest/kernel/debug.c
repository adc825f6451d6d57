// Pauses a replay at an event, and tells the harness's debugger where to find the threads.
#include "kernel/debug.h"

#include "kernel/launch.h"

#define IN_FRAME(name) offsetof(struct frame, name)

// The debugger has a watchpoint here, which slows every access to the page.
static volatile struct {
    struct thread *thread;
} __attribute__((aligned(PAGE_SIZE))) pause;

// harness/ringprint/debug/program.py has the same fields. A recording keeps its kernel, but no
// DWARF.
__attribute__((used, retain)) const struct {
    const volatile void *paused_thread, *pause_cpu, *pause_event;
    const volatile void *first_event_count, *threads, *thread_slots, *data_end, *tls_size;
    uint64_t cpu_size, thread_size;
    uint64_t id, state, frame, block;   // offsets in a thread
    uint64_t frame_size, registers[17]; // offsets in a frame, in gdb's order
} debug_layout = {
    &pause.thread,
    &rp_config.perturbation.cpu,
    &rp_config.perturbation.event,
    &rp_cpus[0].events,
    threads,
    &thread_slots,
    &launch.data_end,
    &launch.tls_size,
    sizeof(struct rp_cpu),
    sizeof(struct thread),
    offsetof(struct thread, id),
    offsetof(struct thread, state),
    offsetof(struct thread, frame),
    offsetof(struct thread, block),
    sizeof(struct frame),
    {IN_FRAME(rax), IN_FRAME(rbx), IN_FRAME(rcx), IN_FRAME(rdx), IN_FRAME(rsi), IN_FRAME(rdi),
     IN_FRAME(rbp), IN_FRAME(rsp), IN_FRAME(r8), IN_FRAME(r9), IN_FRAME(r10), IN_FRAME(r11),
     IN_FRAME(r12), IN_FRAME(r13), IN_FRAME(r14), IN_FRAME(r15), IN_FRAME(rip)},
};

_Static_assert(sizeof debug_layout == 256, "version 1 is frozen");
_Static_assert(THREAD_RUNNABLE == 2 && THREAD_BLOCKED == 3, "the debugger knows these numbers");

// The debugger names an event as a perturbation does, so other runs pay nothing for it.
void start_debugging(void)
{
    if (!rp_file_find("opt/ringprint/debug"))
        return;
    rp_config.perturbation = (struct rp_perturbation){.kind = RP_PERTURB_PAUSE, .cpu = RP_NONE};
    pause_for_debugger(NULL); // so that it can name the first
}

void pause_for_debugger(struct thread *thread)
{
    pause.thread = thread;
}
