// Stops a run before the instruction at an address.
//
// QEMU's own breakpoints change how it compiles jumps in their page, which moves a fault on the
// jump's target to the other side of a slice's end. So this one is a call at the start of each
// block that may hold the address. It leaves the block, and runs up to the address with a budget.
#include "plugin.h"

// Where a watched instruction is in its block.
union place {
    struct {
        uint16_t instructions, bytes;
    };
    uintptr_t word;
};

// A block may be run at several addresses, so only its offset in the page is known beforehand.
static bool is_watched[PAGE_SIZE];

static const uint64_t *address;
static RUN_STATE uint64_t last_hit = UINT64_MAX; // a count
static bool is_armed, was_found;
static union place found, run_up;

void breakpoint_set(const uint64_t *wanted)
{
    address = wanted;
    if (address && !is_watched[*address % PAGE_SIZE]) {
        is_watched[*address % PAGE_SIZE] = true;
        turn_drop_translations();
    }
}

// Takes it that only real mode has a code segment with a base.
static uint64_t program_counter(vcpu *cpu)
{
    uint64_t base = register_get(cpu, CR0) & CR0_PROTECTED_MODE ? 0 : register_get(cpu, CS) << 4;
    return base + register_get(cpu, RIP);
}

static void on_block(unsigned, void *argument)
{
    vcpu *cpu = cpus[schedule.cpu];
    union place place = {.word = (uintptr_t)argument};
    // QEMU 7.2 lists an instruction that crosses a page as part of the block that ends before it.
    bool is_run_up = place.instructions && place.word == run_up.word;
    if (!is_armed || is_run_up || program_counter(cpu) + place.bytes != *address)
        return;
    was_found = true;
    found = place;
    cut_block(__builtin_return_address(0), place.instructions);
}

void breakpoint_watch(block *translated, size_t count)
{
    instruction *first = qemu.qemu_plugin_tb_get_insn(translated, 0);
    uint64_t start = qemu.qemu_plugin_insn_vaddr(first);
    for (size_t n = 0; n < count; n++) {
        uint64_t at = qemu.qemu_plugin_insn_vaddr(qemu.qemu_plugin_tb_get_insn(translated, n));
        union place place = {.word = 0};
        place.instructions = n, place.bytes = at - start;
        if (is_watched[at % PAGE_SIZE])
            call_before(first, on_block, place.word);
    }
}

bool breakpoint_begin_turn(void)
{
    run_up.word = was_found ? found.word : 0;
    was_found = false;
    is_armed = address && schedule.now != last_hit;
    return address && !is_armed;
}

bool breakpoint_was_hit(void)
{
    if (!was_found || found.instructions)
        return false;
    last_hit = schedule.now;
    return true;
}
