// The order in which the kernel starts.
#include "kernel.h"
#include "policy.h"

struct cpu cpus[RP_MAX_CPUS];
unsigned cpu_count;

static void start_machine(void)
{
    rp_configure();
    read_launch();
    cpu_count = launch.seeded_scheduler ? 1 : rp_config.cpus;
    set_up_paging();
    prepare_interrupts();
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
    start_tracing(cpu);
    if (index == 0) {
        start_debugging();
        start_clock();
        start_other_cpus();
        load_program();
        load_policy();
        if (!rp_replaying())
            start_console();
    }
    start_apic();
    rp_begin(cpu->order);
    if (is_searching)
        run_search(cpu);
    run_idle(cpu);
}
