// Follows a Linux command's threads, and keeps their registers while they do not run.
//
// It knows none of Linux's structures, so it serves any kernel. A thread is seen when it first runs
// its own code, and its registers are taken at the kernel's first instruction.
#include "tasks.h"
#include "host_calls.h"
#include "steering.h"

#include <string.h>

enum {
    CALL_CLONE = 56,
    CALL_FORK = 57,
    CALL_EXIT = 60,
    CALL_ARCH_PRCTL = 158,
    CALL_EXIT_GROUP = 231,
    SHARES_MEMORY = 0x100,
    SET_FS = 0x1002,
    KEPT_TASKS = 256, // beyond this many, those that are gone are forgotten
};

// Offsets in the registers.
enum {
    AT_RSP = 8 * RSP,
    AT_RIP = 8 * RIP,
    AT_EFLAGS = 8 * EFLAGS,
    AT_SELECTORS = AT_EFLAGS + 4
};

struct tasks tasks;

static uint64_t space_of(vcpu *cpu)
{
    return register_get(cpu, CR3) / PAGE_SIZE;
}

static uint64_t saved_pc(const struct task *task)
{
    uint64_t pc;
    memcpy(&pc, task->registers + AT_RIP, sizeof pc);
    return pc;
}

static struct task *find(uint64_t space, uint64_t fs_base)
{
    for (struct task *each = tasks.all + tasks.count; each-- > tasks.all;)
        if (each->space == space && each->fs_base == fs_base && !each->is_gone)
            return each;
    return NULL;
}

struct task *task_find(vcpu *cpu)
{
    return find(space_of(cpu), register_get(cpu, FS_BASE));
}

static void end_process(uint64_t space)
{
    for (struct task *each = tasks.all; each < tasks.all + tasks.count; each++)
        each->is_gone |= each->space == space;
}

// A thread that a signal killed is never known to be gone, so the longest idle may have to do.
static struct task *free_slot(void)
{
    struct task *best = NULL;
    for (struct task *each = tasks.all; each < tasks.all + tasks.count; each++)
        if (!each->is_running &&
            (!best || each->is_gone > best->is_gone ||
             (each->is_gone == best->is_gone && each->last_ran < best->last_ran)))
            best = each;
    bool has_room = tasks.count < (best && best->is_gone ? KEPT_TASKS : MAX_TASKS);
    return has_room ? &tasks.all[tasks.count++] : best;
}

static struct task *add_task(vcpu *cpu, uint64_t first_stack, uint64_t count)
{
    struct task task = {.space = space_of(cpu), .first_stack = first_stack, .born = count};
    for (const struct task *each = tasks.all; each < tasks.all + tasks.count; each++)
        if (each->space == task.space && !each->is_gone)
            task = *each;
    task.process = task.process ?: ++tasks.processes;
    task.number = ++tasks.made;
    task.fs_base = register_get(cpu, FS_BASE);
    task.tid = 0;
    task.is_listed = true;
    return memcpy(free_slot(), &task, sizeof task);
}

static bool has_just_been_loaded(vcpu *cpu)
{
    for (enum reg number = RAX; number < RIP; number++)
        if (number != RSP && register_get(cpu, number))
            return false;
    return true;
}

// A new process may get the page table of a dead one.
static struct task *arrive(vcpu *cpu, unsigned block_length)
{
    uint64_t pc = register_get(cpu, RIP);
    struct task *task = task_find(cpu);
    if (task && saved_pc(task) == pc)
        return task;
    bool is_loaded = !register_get(cpu, FS_BASE) && has_just_been_loaded(cpu);
    if (is_loaded || (pc == tasks.fork_return && !register_get(cpu, RAX)))
        end_process(space_of(cpu));
    else if (task)
        return task;
    uint64_t count = block_length ? count_at_block_end(cpu) - block_length : schedule.now;
    return add_task(cpu, is_loaded ? register_get(cpu, RSP) : tasks.forked_stack, count);
}

struct task *task_in_program(vcpu *cpu, unsigned block_length)
{
    struct task **on = &tasks.on[schedule.cpu];
    if (!*on && register_get(cpu, FS_BASE) != LAUNCHER_FS_BASE) {
        *on = arrive(cpu, block_length);
        (*on)->cpu = schedule.cpu;
        (*on)->is_running = true;
    }
    return *on;
}

static struct task *leave(vcpu *cpu, unsigned number, uint64_t count)
{
    struct task *task = tasks.on[number];
    tasks.on[number] = NULL;
    task->is_running = false;
    task->last_ran = count;
    task->call = -1;
    memcpy(task->registers, registers_get(cpu)->data, REGISTER_BYTES);
    return task;
}

static void set_saved(struct task *task, uint64_t pc, uint64_t flags, uint64_t stack)
{
    static const uint32_t SELECTORS[] = {0x33, 0x2b};
    memcpy(task->registers + AT_RIP, &pc, sizeof pc);
    memcpy(task->registers + AT_EFLAGS, &flags, sizeof(uint32_t));
    memcpy(task->registers + AT_RSP, &stack, sizeof stack);
    memcpy(task->registers + AT_SELECTORS, SELECTORS, sizeof SELECTORS);
}

static void follow_call(struct task *task, vcpu *cpu)
{
    uint64_t first = register_get(cpu, RDI);
    task->call = register_get(cpu, RAX);
    if (task->call == CALL_EXIT) {
        task->is_gone = true;
    } else if (task->call == CALL_EXIT_GROUP) {
        end_process(task->space);
    } else if (task->call == CALL_ARCH_PRCTL && first == SET_FS) {
        task->fs_base = register_get(cpu, RSI);
        if (task->fs_base == LAUNCHER_FS_BASE)
            task->is_gone = true, task->is_listed = false;
    } else if (task->call == CALL_FORK || (task->call == CALL_CLONE && !(first & SHARES_MEMORY))) {
        tasks.fork_return = saved_pc(task);
        tasks.forked_stack = task->first_stack;
    }
}

// A system call leaves the stack as it was. An interrupt pushes five words onto the kernel's, from
// a multiple of 16, and perhaps an error code.
static void enter_kernel(vcpu *cpu, unsigned number, uint64_t count)
{
    struct task *task = leave(cpu, number, count);
    uint64_t stack = register_get(cpu, RSP), frame[5];
    if (!(stack >> 63)) {
        set_saved(task, register_get(cpu, RCX), register_get(cpu, R11), stack);
        follow_call(task, cpu);
    } else if (peek(cpu, stack | 8, frame, sizeof frame)) {
        set_saved(task, frame[0], frame[2], frame[3]);
    }
}

void task_in_kernel(vcpu *cpu, unsigned block_length)
{
    if (tasks.on[schedule.cpu])
        enter_kernel(cpu, schedule.cpu, count_at_block_end(cpu) - block_length);
}

void task_parks(vcpu *cpu)
{
    if (tasks.is_on && task_in_program(cpu, 0))
        leave(cpu, schedule.cpu, schedule.now);
}

void tasks_send(void)
{
    for (unsigned n = 0; n < cpu_count; n++)
        if (tasks.on[n] && register_get(cpus[n], CS) % 4 == 0)
            enter_kernel(cpus[n], n, schedule.now);
    for (const struct thread *each = steering.threads;
         each < steering.threads + steering.thread_count; each++) {
        struct task *task = each->is_gone ? NULL : find(each->space, each->fs_base);
        if (task)
            task->tid = each->tid;
    }
    link_send(MESSAGE_RESULT, 0, tasks.all, tasks.count * sizeof *tasks.all);
}
