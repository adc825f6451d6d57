// The order in which the kernel starts, and the one place that chooses its scheduler.
#include "calls/entry.h"
#include "calls/leavings.h"
#include "calls/nodes.h"
#include "calls/observe.h"
#include "calls/policy.h"
#include "kernel/apic.h"
#include "kernel/console.h"
#include "kernel/debug.h"
#include "kernel/ending.h"
#include "kernel/paging.h"
#include "kernel/parallel.h"
#include "kernel/program.h"
#include "search/planned.h"
#include "search/search.h"
#include "search/seeded.h"

static const struct scheduler *choose_scheduler(void)
{
    if (!launch.seeded_scheduler)
        return &parallel_scheduler;
    if (rp_file_find(SEARCH_FILE))
        return &searching_scheduler;
    return rp_file_find(PLAN_FILE) ? &planned_scheduler : &seeded_scheduler;
}

static void start_machine(void)
{
    rp_configure();
    read_launch();
    scheduler = *choose_scheduler();
    cpu_count = scheduler.is_parallel ? rp_config.cpus : 1;
    set_up_paging();
    prepare_interrupts(interrupt_entries);
    rp_prepare(allocate((size_t)rp_config.cpus * rp_config.ring_size), cpu_count);
}

_Noreturn void kernel_main(unsigned index)
{
    struct cpu *cpu = &cpus[index];
    cpu->index = index;
    cpu->order = &rp_cpus[index];
    if (index == 0)
        start_machine();
    set_up_cpu(cpu);
    set_syscall_entry(start_observing(cpu) ? observed_entry : scheduler.entry ?: syscall_entry);
    if (index == 0) {
        start_debugging();
        start_clock();
        start_other_cpus();
        wake_on_acknowledgements();
        load_files();
        add_to_outcome = settings.is_direct ? log_files_left : NULL;
        load_program();
        load_policy();
        if (!rp_replaying())
            start_console();
    }
    start_apic();
    rp_begin(cpu->order);
    scheduler.run(cpu);
    panic("the scheduler returned on CPU #", index);
}
