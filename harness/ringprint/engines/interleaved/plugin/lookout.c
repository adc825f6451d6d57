// Notes the instructions that a debugger asks about: at breakpoints, at watchpoints, or of a
// thread.
//
// An instruction that matters is run as a block of its own, so no code has to be translated anew
// for a breakpoint. The run is not stopped before it: the harness goes back to what was noted.
#include "steering.h"
#include "tasks.h"

enum {
    MAX_POINTS = 1024,
    KEPT_SIGHTINGS = 1024, // the latest
};

enum scope {
    SCOPE_NONE,
    SCOPE_CPUS,    // all code. A thread is a vCPU's number plus 1
    SCOPE_PROGRAM, // ring 3. A thread is its thread pointer
    SCOPE_COMMAND, // ring 3 of one Linux process. A thread is a task's number
};

enum point_kind {
    POINT_BREAK,
    POINT_WRITE,
    POINT_READ,
    POINT_ACCESS
};

static struct {
    uint64_t process;
    uint64_t thread, low, high; // whose instructions in this range are wanted, unless it is 0
    uint64_t from;              // the first position that counts
    uint8_t is_coarse;          // of that thread, only each block's first instruction is wanted
    uint8_t stops;              // soon after the first sighting
    uint8_t settles;            // stops just before the first instruction in scope
    uint32_t point_count;
} asked;

static struct {
    uint64_t kind, address, size;
} points[MAX_POINTS];

// The position is twice the count, plus 1.
static struct sighting {
    uint64_t position, thread, pc;
    int64_t point; // or -1
} sightings[KEPT_SIGHTINGS];

union shape { // of a block
    struct {
        uint16_t offset, bytes; // in its page
        uint16_t length;        // in instructions, from this one on
        bool is_in_kernel;
    };
    uintptr_t word;
};

static enum scope scope;
static uint64_t sighting_count;
static bool watches_memory, has_settled;

void lookout_start(uint64_t wanted)
{
    scope = wanted;
    tasks.is_on = scope == SCOPE_COMMAND;
    turn_drop_translations();
}

static void receive_question(void)
{
    link_read(&asked, sizeof asked);
    if (asked.point_count > MAX_POINTS)
        fail("There are more than %d breakpoints and watchpoints. Delete some.", MAX_POINTS);
    link_read(points, asked.point_count * sizeof *points);
    for (unsigned n = 0; n < asked.point_count && !watches_memory; n++)
        if ((watches_memory = points[n].kind != POINT_BREAK))
            turn_drop_translations();
}

bool lookout_wants_stop(void)
{
    return has_settled || (asked.stops && sighting_count);
}

enum stop lookout_run(uint64_t until)
{
    receive_question();
    enum stop stop = schedule_run(until, NULL);
    uint64_t kept = sighting_count < KEPT_SIGHTINGS ? sighting_count : KEPT_SIGHTINGS;
    for (uint64_t n = sighting_count - kept; n < sighting_count; n++)
        link_send(MESSAGE_RESULT, 0, &sightings[n % KEPT_SIGHTINGS], sizeof *sightings);
    asked = (typeof(asked)){};
    sighting_count = 0;
    has_settled = false;
    return stop;
}

static void note(vcpu *cpu, union shape shape, uint64_t thread, uint64_t pc, int64_t point)
{
    uint64_t position = 2 * (count_at_block_end(cpu) - shape.length) + 1;
    if (position < asked.from || (asked.stops && sighting_count == KEPT_SIGHTINGS))
        return;
    sightings[sighting_count++ % KEPT_SIGHTINGS] = (struct sighting){position, thread, pc, point};
    if (asked.stops)
        qemu.cpu_exit(cpu);
}

// Or 0 for one that is not being debugged.
static uint64_t thread_of(vcpu *cpu, const struct task *task)
{
    if (scope == SCOPE_COMMAND)
        return task && task->process == asked.process ? task->number : 0;
    return scope == SCOPE_PROGRAM ? register_get(cpu, FS_BASE) : schedule.cpu + 1;
}

// Whether steering has yet to look at the vCPU, or has put other registers into it.
static bool is_being_steered(void)
{
    const struct thread *thread = steering.on[schedule.cpu];
    return scope == SCOPE_COMMAND &&
           (steering.has_returned[schedule.cpu] || (thread && thread->detour));
}

static bool has_breakpoint(vcpu *cpu, union shape shape)
{
    for (unsigned n = 0; n < asked.point_count; n++)
        if (points[n].kind == POINT_BREAK &&
            (points[n].address - shape.offset) % PAGE_SIZE < shape.bytes &&
            points[n].address - register_get(cpu, RIP) < shape.bytes)
            return true;
    return false;
}

static bool is_traced(vcpu *cpu, union shape shape)
{
    if (!asked.thread || thread_of(cpu, tasks.on[schedule.cpu]) != asked.thread)
        return false;
    uint64_t pc = register_get(cpu, RIP);
    return pc <= asked.high && pc + (shape.bytes - 1) >= asked.low;
}

static void on_kernel_block(unsigned, void *length)
{
    task_in_kernel(cpus[schedule.cpu], (uintptr_t)length);
}

static void on_block(unsigned, void *argument)
{
    vcpu *cpu = cpus[schedule.cpu];
    union shape shape = {.word = (uintptr_t)argument};
    if (scope == SCOPE_COMMAND && (is_being_steered() || !task_in_program(cpu, shape.length)))
        return;
    if (asked.settles) {
        has_settled = true;
        cut_block(__builtin_return_address(0), 0);
    }
    bool traced = is_traced(cpu, shape);
    if (traced && asked.is_coarse)
        note(cpu, shape, asked.thread, register_get(cpu, RIP), -1);
    else if (shape.length > 1 && (traced || has_breakpoint(cpu, shape)))
        cut_block(__builtin_return_address(0), 1);
}

// After steering's own call, which may yet make the thread wait.
static void on_lone_instruction(unsigned, void *argument)
{
    vcpu *cpu = cpus[schedule.cpu];
    union shape shape = {.word = (uintptr_t)argument};
    bool traced = !asked.is_coarse && is_traced(cpu, shape);
    if (!traced && !has_breakpoint(cpu, shape))
        return;
    uint64_t pc = register_get(cpu, RIP), thread = thread_of(cpu, tasks.on[schedule.cpu]);
    for (unsigned n = 0; thread && n < asked.point_count; n++)
        if (points[n].kind == POINT_BREAK && points[n].address == pc)
            note(cpu, shape, thread, pc, n);
    if (traced)
        note(cpu, shape, thread, pc, -1);
}

static void on_access(unsigned, uint32_t info, uint64_t address, void *argument)
{
    for (unsigned n = 0; n < asked.point_count; n++) {
        if (points[n].kind == POINT_BREAK || address >= points[n].address + points[n].size ||
            address + (1 << qemu.qemu_plugin_mem_size_shift(info)) <= points[n].address ||
            points[n].kind == (qemu.qemu_plugin_mem_is_store(info) ? POINT_READ : POINT_WRITE))
            continue;
        vcpu *cpu = cpus[schedule.cpu];
        uint64_t thread = thread_of(cpu, scope == SCOPE_COMMAND ? task_find(cpu) : NULL);
        if (thread)
            note(cpu, (union shape){.word = (uintptr_t)argument}, thread, 0, n);
    }
}

static union shape shape_of(block *translated)
{
    union shape shape = {.word = 0};
    shape.length = counter_block_length();
    uint64_t start = qemu.qemu_plugin_insn_vaddr(qemu.qemu_plugin_tb_get_insn(translated, 0));
    instruction *last = qemu.qemu_plugin_tb_get_insn(translated, shape.length - 1);
    shape.offset = start % PAGE_SIZE;
    shape.bytes = qemu.qemu_plugin_insn_vaddr(last) + 1 - start;
    shape.is_in_kernel = scope != SCOPE_CPUS && register_get(cpus[schedule.cpu], CS) % 4 != 3;
    return shape;
}

void lookout_watch_first(block *translated)
{
    if (!scope)
        return;
    union shape shape = shape_of(translated);
    instruction *first = qemu.qemu_plugin_tb_get_insn(translated, 0);
    if (!shape.is_in_kernel)
        call_before(first, on_block, shape.word);
    else if (scope == SCOPE_COMMAND)
        call_before(first, on_kernel_block, shape.length);
    for (size_t n = 0; watches_memory && shape.length; n++, shape.length--)
        qemu.qemu_plugin_register_vcpu_mem_cb(qemu.qemu_plugin_tb_get_insn(translated, n),
                                              on_access, 0, LOADS_AND_STORES, (void *)shape.word);
}

void lookout_watch_last(block *translated)
{
    if (!scope)
        return;
    union shape shape = shape_of(translated);
    if (shape.length == 1 && !shape.is_in_kernel)
        call_before(qemu.qemu_plugin_tb_get_insn(translated, 0), on_lone_instruction, shape.word);
}
