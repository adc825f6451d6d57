// Lets QEMU run one vCPU for a number of instructions, or the devices for a moment.
#include "plugin.h"

struct turn turn;

// Where QEMU takes no budget, it runs a vCPU up to the next timer. This one only marks that time:
// it is in a list that nobody runs, and as an external timer it does not cut sleep short.
static uint64_t budget_timer[16];

static void ignore_timer(void *, int) {}
static void ignore_work(vcpu *, void *) {}

// Such as flushing a TLB after the memory map has changed.
static void do_queued_work(void)
{
    for (unsigned n = 0; n < cpu_count; n++)
        if (!qemu.cpu_work_list_empty(cpus[n])) {
            qemu_lock();
            *qemu.current_cpu = cpus[n];
            qemu.process_queued_cpu_work(cpus[n]);
            qemu.unlock();
        }
}

// If a device sets a timer while all vCPUs sleep, QEMU moves the clock to it at once, even though
// the device is about to raise an interrupt. A vCPU with work queued does not count as asleep.
void turn_with_clock_held(void (*action)(void))
{
    qemu_lock();
    qemu.async_run_on_cpu(cpus[0], ignore_work, NULL);
    action();
    qemu.unlock();
    do_queued_work();
}

static void drop_translations(void)
{
    qemu.drop_translations(cpus[0]);
}

void turn_drop_translations(void)
{
    turn_with_clock_held(drop_translations);
}

static void poll_devices(void)
{
    while (qemu.aio_poll(qemu.qemu_get_aio_context(), false))
        ;
}

static void start_machine(void)
{
    qemu.qemu_clock_enable(QEMU_CLOCK_REALTIME, false); // its timers would end turns
    if (!TAKES_BUDGET) {
        void *lists[] = {[QEMU_CLOCK_VIRTUAL] =
                             qemu.timerlist_new(QEMU_CLOCK_VIRTUAL, ignore_timer, NULL)};
        qemu.timer_init_full(budget_timer, lists, QEMU_CLOCK_VIRTUAL, 1, QEMU_TIMER_ATTR_EXTERNAL,
                             NULL, NULL);
    }
    if (options.has_disk) {
        qemu.aio_get_thread_pool(qemu.qemu_get_aio_context());
        poll_devices(); // which starts the pool's worker
        preload_await_worker();
    }
    qemu.vm_start();
}

void turn_set_up(void)
{
    turn_with_clock_held(start_machine);
}

int turn_run(vcpu *cpu, uint64_t budget)
{
    turn = (struct turn){};
    *qemu.current_cpu = cpu;
    if (KEEPS_EXIT_REQUEST) {
        qemu_lock();
        qemu.clear_exit_request(cpu); // which would wait for a vCPU that sleeps
        qemu.unlock();
    }
    if (!TAKES_BUDGET)
        qemu.timer_mod_ns(budget_timer, qemu.icount_get() + qemu.icount_to_ns(budget));
    // If a timer is due, this runs it, and leaves the turn no instructions.
    qemu.icount_prepare_for_run(cpu, budget);
    qemu.cpu_exec_start(cpu);
    int exit = qemu.cpu_exec(cpu);
    qemu.cpu_exec_end(cpu);
    qemu.icount_process_data(cpu);
    schedule.now = qemu.icount_get_raw();
    do_queued_work();
    return exit;
}

void turn_poll_devices(void)
{
    turn_with_clock_held(poll_devices);
}

static void run_timers(void)
{
    qemu.qemu_clock_run_timers(QEMU_CLOCK_VIRTUAL);
}

// Skips to the next timer, unless a device has something to finish first that wakes a vCPU.
void turn_sleep(void)
{
    turn_poll_devices();
    qemu_lock();
    qemu.icount_start_warp_timer();
    qemu.unlock();
    turn_with_clock_held(run_timers);
}

bool is_halted_for_good(vcpu *cpu)
{
    return qemu.cpu_thread_is_idle(cpu) && !(register_get(cpu, EFLAGS) & FLAG_INTERRUPTS);
}
