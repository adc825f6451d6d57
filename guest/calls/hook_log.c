// The program is shown no permits, so every hook enters the kernel. An access that the true permits
// allow is traced and returns at once, with no step.
//
// That is slow, so a hook that has run often is rewritten in its place. It then writes its access
// to a log, and looks at the true permits. It enters the kernel when it did in the recording, at
// the same instruction, and leaves the same registers. The log has no stacks: if the harness finds
// a race in it, it replays again and names the hooks that are to be slow for a while.
#include "calls/hook_log.h"

#include "calls/trace.h"
#include "kernel/paging.h"
#include "kernel/scheduler.h"
#include "races/map.h"
#include "races/pool.h"

#define LINE_MASK (RP_USER_END / LINE_SIZE - 1)
#define TRUE_PERMITS (UINT32_MAX - LINE_MASK) // in lines, past all that a hook can look at
#define GS_LOG (GS_KERNEL_STACK - 4096)       // where the log's next word goes

#define LOG_BASE (1ul << 42)
#define LOG_WORDS 8192
#define LOG_END (LOG_BASE + LOG_WORDS * 8)
// A hook's second store reaches a byte past its word. From here, its first is the one that faults.
#define LOG_START ((uint64_t *)(LOG_BASE + 4))

#define SLOW_ACCESSES 20000 // so that a short run is replayed only once
#define SLOW_RUNS 16        // of each hook, after those

_Static_assert(PERMITS_STRIDE > 2 * (1ul << 32), "the true permits must be this CPU's");

struct site {
    uint32_t pc, hook; // of the `syscall` in it
    uint8_t manner, runs, address_register, budget_register;
    bool is_rewritten, sees_true_permits;
    uint64_t slow_until; // so many accesses have been traced
};

struct code {
    uint8_t bytes[128];
    size_t size;
};

static struct map sites;
static uint64_t **next_word;
static uint64_t all_slow_until = SLOW_ACCESSES;
static const struct window *next_window;
static uint64_t next_window_due = NEVER;

static struct site *site_at(uint32_t pc)
{
    void **place = place_in(&sites, pc / SITE_SPACING);
    if (!*place)
        ((struct site *)(*place = take_bytes(sizeof(struct site))))->pc = pc;
    return *place;
}

// The kernel may not be entered again until the log is full.
static void await_window(const struct window *window)
{
    uint64_t start = (uint64_t)window->number * WINDOW_ACCESSES;
    next_window = window;
    next_window_due = window->pc ? start - min(start, LOG_WORDS + 1) : NEVER;
}

static void read_windows(void)
{
    uint16_t key = rp_file_find(TRACE_FILE);
    uint32_t count;
    rp_file_read(key, 0, &count, sizeof count);
    if (count == ALL_HOOKS) {
        all_slow_until = NEVER;
    } else if (count) {
        struct window *windows = allocate((count + 1ul) * sizeof *windows);
        rp_file_read(key, sizeof count, windows, count * sizeof *windows);
        await_window(windows);
    }
}

void start_logging(struct cpu *cpu)
{
    if (cpu->index == 0) {
        read_windows();
        next_word = allocate(PAGE_SIZE);
        *next_word = LOG_START;
    }
    if (!scheduler.is_parallel) // there are no permits, so every hook enters the kernel anyway
        return;
    for (uint64_t page = LOG_BASE; page < LOG_END; page += PAGE_SIZE)
        map_page(page, NULL, true, true);
    map_page((uint64_t)cpu->permits + GS_LOG, next_word, true, true);
    cpu->permits += TRUE_PERMITS;
}

bool suspend_logging(const struct frame *frame)
{
    bool is_full = frame->vector == VECTOR_PAGE_FAULT && frame->rcx == LOG_END - 4 &&
                   (uint64_t)*next_word == LOG_END + 4;
    *next_word -= is_full;
    return is_full;
}

void resume_logging(struct frame *frame)
{
    frame->rcx = (uint64_t)(*next_word)++;
}

// Leaves rcx and r11 as the hooks of guest/runtime/hooks.inc would: a program can spill them.
bool pass_if_permitted(struct thread *self)
{
    if (!scheduler.is_parallel)
        return false;
    uint64_t address = self->block->address, hook = self->block->hook;
    uint64_t permit = self->cpu->permits[address / LINE_SIZE & LINE_MASK][!!(hook & RP_HOOK_WRITE)];
    uint64_t reach = address % LINE_SIZE + (hook >> RP_HOOK_SIZE_SHIFT);
    if (reach > permit)
        return false;
    self->block->hook = 0;
    self->frame->rcx = self->block->manner & RP_MANNER_ASSEMBLY ? reach : address;
    self->frame->r11 = permit;
    return true;
}

static uint64_t register_in(const struct frame *frame, unsigned number)
{
#define AT(name) offsetof(struct frame, name)
    static const uint8_t offsets[] = {
        AT(rax), AT(rcx), AT(rdx), AT(rbx), AT(rsp), AT(rbp), AT(rsi), AT(rdi),
        AT(r8),  AT(r9),  AT(r10), AT(r11), AT(r12), AT(r13), AT(r14), AT(r15),
    };
    return *(const uint64_t *)((const char *)frame + offsets[number]);
}

// Does what the log's instructions have taken the place of. The access is traced after its step.
void complete_rewritten_hook(struct thread *self)
{
    if (*next_word == LOG_START)
        return;
    uint32_t pc = self->frame->rip - 2;
    const struct site *site = site_at(pc);
    if (site->pc != pc || !site->is_rewritten)
        return;
    --*next_word;
    self->block->address = register_in(self->frame, site->address_register);
    self->block->budget = register_in(self->frame, site->budget_register);
    self->block->manner = site->manner;
}

static void put_bytes(struct code *code, const void *bytes, size_t size)
{
    memcpy(code->bytes + code->size, bytes, size);
    code->size += size;
}

#define PUT(code, ...) put_bytes(code, (uint8_t[]){__VA_ARGS__}, sizeof (uint8_t[]){__VA_ARGS__})
#define WORD(value) \
    (uint8_t)(value), (uint8_t)((value) >> 8), (uint8_t)((value) >> 16), (uint8_t)((value) >> 24)
// A `mov` from a register, with the other operand's bits of the prefix and of the ModR/M byte.
#define MOVE(from, rex, other) 0x48 | (from) / 8 << 2 | (rex), 0x89, (from) % 8 << 3 | (other)
#define FIELD(name) 0x25, WORD(offsetof(struct rp_thread_block, name))

#define STORES_SIZE 30 // of the first three after the `jbe`, whose room the log's instructions take
#define HOOK_STORE_SIZE 12
#define ENTRY_SIZE (HOOK_STORE_SIZE + 20) // with the `syscall`, and the two loads after it
#define RCX 1

// rp_access, as far as its `jbe`.
static void put_comparison(struct code *code, const struct site *site, bool sees_true_permits)
{
    uint32_t size = site->hook >> RP_HOOK_SIZE_SHIFT;
    PUT(code, MOVE(site->address_register, 1, 0xc3), 0x49, 0xc1, 0xeb, 6); // mov, shr
    if (sees_true_permits)
        PUT(code, 0x41, 0x81, 0xcb, WORD(TRUE_PERMITS)); // or
    else
        PUT(code, 0x41, 0x81, 0xe3, WORD(LINE_MASK)); // and
    if (site->hook & RP_HOOK_WRITE)
        PUT(code, 0x65, 0x47, 0x0f, 0xb6, 0x5c, 0x1b, 1); // movzbl
    else
        PUT(code, 0x65, 0x47, 0x0f, 0xb6, 0x1c, 0x1b);
    PUT(code, MOVE(site->address_register, 0, 0xc1), 0x83, 0xe1, 63); // mov, and
    if (size <= INT8_MAX)
        PUT(code, 0x83, 0xc1, size); // add
    else
        PUT(code, 0x81, 0xc1, WORD(size));
    PUT(code, 0x44, 0x39, 0xd9, MOVE(site->address_register, 0, 0xc1)); // cmp, mov
}

static struct code as_built(const struct site *site)
{
    struct code code = {.size = 0};
    put_comparison(&code, site, false);
    PUT(&code, 0x76, STORES_SIZE + ENTRY_SIZE); // jbe
    PUT(&code, 0x64, MOVE(RCX, 0, 4), FIELD(address));
    PUT(&code, 0x64, 0xc7, 4, FIELD(manner), WORD(site->manner));
    PUT(&code, 0x64, MOVE(site->budget_register, 0, 4), FIELD(budget));
    return code;
}

static struct code with_logging(const struct site *site)
{
    struct code code = {.size = 0};
    PUT(&code, 0xb9, WORD(8));                                    // mov $8, %ecx
    PUT(&code, 0x65, 0x48, 0x0f, 0xc1, 0x0c, 0x25, WORD(GS_LOG)); // xadd %rcx, %gs:GS_LOG
    PUT(&code, MOVE(site->address_register, 0, 1));               // mov address, (%rcx)
    PUT(&code, 0xc7, 0x41, LOGGED_ADDRESS_BITS / 8, WORD(site->pc / SITE_SPACING)); // movl
    PUT(&code, 0x0f, 0x1f, 0x44, 0, 0);                                             // nop
    put_comparison(&code, site, site->sees_true_permits);
    PUT(&code, 0x76, ENTRY_SIZE); // jbe
    return code;
}

// Changes one instruction of a rewritten hook for another as long, so a thread may be amid them.
static void show_true_permits(struct site *site, bool shows)
{
    if (!site->is_rewritten || site->sees_true_permits == shows)
        return;
    site->sees_true_permits = shows;
    struct code code = with_logging(site);
    memcpy((char *)(uint64_t)site->pc - HOOK_STORE_SIZE - code.size, code.bytes, code.size);
}

static unsigned source_of(const uint8_t *move)
{
    return (move[0] & 4) << 1 | (move[2] >> 3 & 7);
}

// Leaves alone what is not rp_access byte for byte, such as a hook inside assembly. Every other
// thread is in the kernel, so none is amid these instructions.
static OUTLINED void rewrite(struct site *site, uint32_t hook, uint8_t manner)
{
    uint8_t *end = (uint8_t *)(uint64_t)site->pc - HOOK_STORE_SIZE;
    if (site->pc - RP_PROGRAM_BASE < sizeof(struct code) || site->pc / SITE_SPACING >= MAX_SITES)
        return;
    site->hook = hook;
    site->manner = manner;
    site->address_register = source_of(end - STORES_SIZE - 5);
    site->budget_register = source_of(end - 8);
    struct code old = as_built(site);
    for (size_t at = 0; at < old.size; at++)
        if ((end - old.size)[at] != old.bytes[at])
            return;
    site->is_rewritten = true;
    append_to_trace((struct trace_entry){site->pc, hook, .kind = TRACE_SITE});
}

// The kernel has to see each compare-and-swap, to know its result.
bool hasten_hook(const struct thread *self, uint32_t hook)
{
    if (traced_accesses < all_slow_until)
        return false;
    uint32_t pc = self->frame->rip - 2;
    struct site *site = site_at(pc);
    if (site->pc != pc || traced_accesses < site->slow_until)
        return false;
    bool is_quick = site->runs == SLOW_RUNS;
    if (!is_quick && ++site->runs == SLOW_RUNS && scheduler.is_parallel &&
        !(hook & RP_HOOK_COMPARE))
        rewrite(site, hook, self->block->manner);
    show_true_permits(site, true);
    return is_quick;
}

static OUTLINED void open_window(void)
{
    struct site *site = site_at(next_window->pc);
    site->slow_until = (next_window->number + 1ul) * WINDOW_ACCESSES;
    show_true_permits(site, false);
    await_window(next_window + 1);
}

void empty_log(void)
{
    append_log(LOG_START, *next_word - LOG_START);
    *next_word = LOG_START;
    while (rp_rarely(traced_accesses >= next_window_due))
        open_window();
}
