// Threads, CPUs, and what the kernel's files offer each other.
//
// Stripes are taken in this order: the directory (lines.c), CPUs' tokens, one object's stripe
// (objects.c), the kernel's. A CPU holds its own token whenever it has a thread. The kernel runs
// with interrupts off, except while it halts.
#pragma once

#include "launch.h"
#include "recorder.h"
#include "uapi.h"
#include "x86.h"

#define PAGE_SIZE 4096ul
#define LINE_SIZE 64ul
#define SWEEPS 4
#define NEVER UINT64_MAX

// Marks a variable that a seeded run changes and depends on. A search restores it between runs.
#define RUN_STATE __attribute__((section(".run_state")))

// Stacks are 8 MiB apart, and staggered so that their tops do not share entries of QEMU's TLB.
#define STACK_STRIDE (2 * RP_STACK_SIZE + 3 * PAGE_SIZE)
#define PERMITS_BASE (1ul << 40)
#define PERMITS_STRIDE (1ul << 32)
#define DIRECTORY_BASE (1ul << 41)
#define PHYSICAL_BASE 0xffff800000000000ul

enum {
    EPERM = 1,
    ENOENT = 2,
    ESRCH = 3,
    EBADF = 9,
    EAGAIN = 11,
    ENOMEM = 12,
    EACCES = 13,
    EFAULT = 14,
    EBUSY = 16,
    EINVAL = 22,
    EMFILE = 24,
    ESPIPE = 29,
    EROFS = 30,
    EDEADLK = 35,
    ENAMETOOLONG = 36,
    ENOSYS = 38,
    EOVERFLOW = 75,
    ETIMEDOUT = 110,
};

// What can strike a CPU at a safepoint.
enum signal {
    SIGNAL_STOP = 1,
    SIGNAL_PREEMPT = 2,
    SIGNAL_TIMER = 4,
    SIGNAL_TIMEOUT = 8,
    SIGNAL_LEND_TOKEN = 16,
};

// Under the kernel's stripe.
struct queue {
    struct thread *first, *last;
};

struct vector_state {
    uint8_t xmm[16][16];
    uint32_t mxcsr;
    uint16_t x87_control;
};

enum thread_state {
    THREAD_FREE,
    THREAD_NEW,
    THREAD_RUNNABLE,
    THREAD_BLOCKED,
    THREAD_ENDED
};

struct thread {
    struct cpu *cpu;     // where it runs, or last ran
    struct rp_cpu *log;  // whose events its events are
    struct frame *frame; // at the top of its kernel stack
    struct rp_thread_block *block;
    uint64_t pc;       // the program's own instruction behind this kernel entry
    uint64_t checksum; // as of this kernel entry
    uint32_t id;
    enum thread_state state;

    // Whether other threads hold lines of its stack, and which. See lines.c.
    bool lent;
    uint64_t lent_low, lent_high;

    struct queue *queue; // the one that it is in
    struct thread *next;
    uint64_t deadline;
    struct thread *next_timer;
    bool timed_out;
    uint64_t awaited; // an object's address or a thread's id, for the report of a deadlock
    enum rp_sync awaited_by;
    struct object *awaited_object;

    struct queue joiner;
    bool detached, joined;
    uint64_t value;

    struct actor *actor; // in a planned run
    void *kernel_sp;
    struct vector_state vectors;
};

struct entry_page {
    void *kernel_stack;
    uint64_t user_stack;
    struct thread *thread;
    struct cpu *cpu;
};

struct __attribute__((packed)) task_state {
    uint32_t reserved;
    void *kernel_stack;
    uint8_t unused[90];
    uint16_t io_map;
};

struct cpu {
    struct rp_cpu *order;
    uint32_t index;
    uint32_t requests;   // SIGNAL_STOP, or SIGNAL_TIMER after a tick; no part of the run
    uint32_t jitters[2]; // how many more hooks, and calls, begin with a short nap
    struct rp_stripe token;
    struct entry_page *entry;
    uint8_t (*permits)[2];

    uint64_t random;
    uint32_t polls, claims, sweeps;
    uint64_t sweep_ends[SWEEPS]; // the lines after the latest claims
    struct thread *stack_owner;  // whose own stack the permits cover, and how much of it
    uint64_t stack_low, stack_high;
    uint8_t *spare_objects, *spare_objects_end;

    struct thread *assigned; // to this idle CPU, under the kernel's stripe
    bool napping;            // so it needs an interrupt to notice
    struct thread idle;

    int64_t position_at_tick;
    uint32_t ticks, ticks_without_step;
    uint64_t gdt[7];
    struct task_state task;
    uint8_t transfer[RP_MAX_TRANSFER];
} __attribute__((aligned(4096)));

extern struct launch launch;
extern struct settings settings;
extern struct cpu cpus[RP_MAX_CPUS];
extern unsigned cpu_count; // that really run: one, under the seeded scheduler
extern struct thread threads[RP_MAX_THREADS];

// Shared kernel state is under this stripe, and events about it share this clock.
extern struct rp_stripe kernel_stripe;
extern union rp_clock kernel_clock;

RP_INLINE void lock_kernel(const struct thread *self)
{
    rp_acquire(self->cpu->order, &kernel_stripe);
}

RP_INLINE void unlock_kernel(const struct thread *self)
{
    rp_release(self->cpu->order, &kernel_stripe);
}

RP_INLINE struct cpu *this_cpu(void)
{
    struct cpu *cpu;
    __asm__ volatile("mov %%gs:%c1, %0" : "=r"(cpu) : "i"(GS_CPU));
    return cpu;
}

// SplitMix64.
RP_INLINE uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

// TCG chains jumps only within a page, and looks every return up in a table. So a lock operation
// is one function, in the same page as the entry, with all that is rare kept out of it.
#define HOT __attribute__((section(".text.hot")))
#define INLINED __attribute__((always_inline))
#define OUTLINED __attribute__((noinline))

#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define panic(text, value) rp_fail(RP_MESSAGE_PANIC, text, value)

// string.c
void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);

// cpu.c
void prepare_interrupts(void);
void set_up_cpu(struct cpu *cpu);

// apic.c
void start_apic(void);
void start_other_cpus(void);
void start_clock(void);
uint64_t host_clock_ns(void); // since start_clock
void on_apic_interrupt(struct cpu *cpu, const struct frame *frame);
void nap(uint64_t most_ns);

// paging.c
void set_up_paging(void);
void *allocate(size_t size); // zeroed whole pages, contiguous, never freed
void map_page(uint64_t address, const void *page, bool for_program, bool writable);
void *mapped_page(uint64_t address);
bool map_on_demand(uint64_t address);
bool program_may_access(uint64_t address, uint64_t size, bool write);
uint64_t heap_limit(void);
uint64_t stack_top(const struct thread *thread);
struct thread *stack_owner(uint64_t address); // also for the gap below a stack

// program.c
void read_launch(void);
void load_program(void);
void start_program(struct thread *idle);

// lines.c
void claim_lines(struct thread *self, uint64_t address, uint64_t size, bool write);
void lend_token(struct thread *self);
void drop_stack_permits(struct cpu *cpu, struct thread *next);
bool copy_from_program(struct thread *self, void *to, uint64_t from, size_t size);
void copy_to_program(struct thread *self, uint64_t to, const void *from, size_t size);

// trap.c
bool on_syscall(struct thread *self);
_Noreturn void fault_at(struct thread *self, uint64_t address);

// trace.c
void start_tracing(struct cpu *cpu);      // on CPU 0 before the others start
bool on_traced_trap(struct thread *self); // false if the trap is not the tracer's

// debug.c
void start_debugging(void);
void pause_for_debugger(struct thread *thread);

// safepoint.c
void jitter(void);
void set_budget(struct thread *self);
uint32_t live_signals(struct cpu *cpu, bool at_call);
void obey_signals(struct thread *self, uint32_t signals);

// sched.c. All but run_idle need the kernel's stripe, and return with it, maybe on another CPU.
extern struct queue run_queue;
void enqueue(struct queue *queue, struct thread *thread);
void dequeue(struct thread *thread);
void make_runnable(struct thread *thread);
bool wake_one(struct queue *queue);
void wake_all(struct queue *queue);
bool block(struct thread *self, struct queue *queue, uint64_t deadline); // false on a timeout
void give_way(struct thread *self, enum reason reason);
void switch_to(struct thread *self, struct thread *next, enum reason reason);
void leave_cpu(struct thread *self, enum reason reason);
bool all_cpus_idle(void);
_Noreturn void run_idle(struct cpu *cpu);

// timers.c. All but next_deadline need the kernel's stripe.
uint64_t monotonic_ns(struct thread *self);
uint64_t next_deadline(void);
struct thread *first_timer(void);
void add_timer(struct thread *thread, uint64_t deadline);
void cancel_timer(struct thread *thread);
void expire_timers(uint64_t now_ns);

// seeded.c
extern bool is_planned;
void start_seeded(void);
void seeded_step(struct thread *self, uint32_t hook, uint64_t address);
uint64_t seeded_steps(void);
struct thread *seeded_pick(void);
struct rp_cpu *seeded_placement(void);
uint64_t virtual_clock_ns(void);

// search/. The functions after enlist are only for a boot that is searching.
extern bool is_searching;
void load_search(void);
void load_plan(void);
void enlist(struct thread *thread);
void note_join(void);
void note_program_page(uint64_t address, const uint64_t *entry);
void compare_output(uint64_t descriptor, const char *bytes, size_t size);
_Noreturn void run_search(struct cpu *cpu);
_Noreturn void end_searched_run(const struct thread *subject, enum outcome outcome, uint64_t status,
                                enum cause cause);

// thread.c
extern unsigned live_threads, thread_slots;
struct thread *create_thread(uint64_t entry, uint64_t a, uint64_t b);
int64_t thread_operation(struct thread *self, enum rp_sync operation, uint64_t id, uint64_t value);

// sync.c
int64_t synchronise(struct thread *self);

// objects.c
uint32_t holder_of(const struct object *object);
void forget_objects(void); // between the runs of a search

// syscall.c
int64_t system_call(struct thread *self);
void emulate_rdtsc(struct thread *self);

// files.c. All but load_files need the kernel's stripe.
void load_files(uint16_t key, uint64_t offset);
int64_t open_file(const char *path, size_t length, uint64_t flags);
int64_t close_file(uint64_t descriptor);
int64_t seek_file(uint64_t descriptor, int64_t offset, uint64_t whence);
int64_t read_file(struct cpu *cpu, uint64_t descriptor, size_t size); // into cpu->transfer

// console.c
void start_console(void);
void write_console(const void *bytes, size_t size);

// ending.c. end_run takes over the kernel's stripe, park the token.
extern bool run_ended;
extern uint64_t heap_end;
_Noreturn void end_run(struct thread *self, struct thread *subject, enum outcome outcome,
                       uint64_t status, enum cause cause, uint64_t address);
_Noreturn void time_out(struct thread *self, enum cause cause);
_Noreturn void park(struct thread *self);

// log.c
RP_INLINE bool is_logging(void)
{
    return RP_RECORDING && !is_searching;
}

void log_syscall(struct rp_cpu *log, struct thread *thread, struct rp_syscall_entry entry);
void log_text(struct thread *thread, const char *text, size_t size);
void log_sync(struct thread *thread, union rp_clock *clock, enum rp_sync operation,
              uint64_t address, int result, uint32_t other);
void log_switch(struct rp_cpu *log, struct thread *previous, struct thread *next,
                enum reason reason);
