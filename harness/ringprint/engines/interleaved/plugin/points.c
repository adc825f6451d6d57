// Ends a turn before each instruction at which steering has something to do: a site, a system call,
// or the first after a return from the kernel. In an image, it is the site of the next hold.
//
// A block can be left safely only at its start. For an instruction further in, it is run again
// with a budget that ends there, and the next block then begins with that instruction.
#include "holds.h"
#include "steering.h"

#include <stdlib.h>

struct watched {
    uint64_t site; // of its first instruction
    uint32_t sites_version;
    uint16_t count, next_stop; // the first after the first instruction, or 0
    bool begins_with_site, ends_with_call;
    uint16_t offsets[];
};

struct ram ram;

static const struct watched *run_up;
static uint64_t run_up_at;
static bool watches_kernel;

static bool stops_at(uint64_t site)
{
    return watches_kernel ? site == awaited_site() : is_site(site);
}

static void find_stops(struct watched *block)
{
    block->sites_version = sites_version;
    block->begins_with_site = stops_at(block->site);
    block->next_stop = block->ends_with_call ? block->count - 1 : 0;
    for (unsigned n = block->count; --n;)
        if (stops_at(block->site + block->offsets[n]))
            block->next_stop = n;
}

// Returns only if the block can be run to its end.
static void run_up_to_stop(const struct watched *block, void *return_address)
{
    // QEMU 7.2 lists an instruction that crosses a page as part of the block that ends before it.
    bool is_run_up = block == run_up && schedule.now == run_up_at;
    run_up = NULL;
    if (block->next_stop && !is_run_up) {
        run_up = block;
        turn.is_running_up = true;
        cut_block(return_address, block->next_stop);
    }
}

static void on_block(unsigned, void *argument)
{
    struct watched *block = argument;
    if (steering.has_returned[schedule.cpu]) {
        turn.is_at_point = true;
        cut_block(__builtin_return_address(0), 0);
    }
    struct thread *thread = steering.on[schedule.cpu];
    if (!thread || thread->detour || steering.is_free)
        return;
    if (block->sites_version != sites_version)
        find_stops(block);
    bool is_call = block->ends_with_call && block->count == 1;
    if (!thread->pass && (is_call || (block->begins_with_site && steering.has_branched))) {
        turn.is_at_point = true;
        turn.place = is_call ? PLACE_CALL : block->site;
        cut_block(__builtin_return_address(0), 0);
    }
    run_up_to_stop(block, __builtin_return_address(0));
    thread->pass = 0;
    if (is_call)
        call_begin(thread, cpus[schedule.cpu]);
}

static void on_kernel_block(unsigned, void *argument)
{
    struct watched *block = argument;
    struct holding *holding = &schedule.holding;
    if (!holding->is_on || holding->next == variation.hold_count)
        return;
    if (block->sites_version != sites_version)
        find_stops(block);
    if (block->begins_with_site && holding->arrivals == variation.holds[holding->next].skips) {
        turn.is_at_point = true;
        cut_block(__builtin_return_address(0), 0);
    }
    run_up_to_stop(block, __builtin_return_address(0));
    holding->arrivals += block->begins_with_site;
}

void points_end_turn(void)
{
    run_up_at = schedule.now;
    if (!turn.is_running_up)
        run_up = NULL;
}

static void on_return(unsigned, void *)
{
    steering.has_returned[schedule.cpu] = true;
}

void ram_find(void)
{
    void *memory = qemu.qemu_ram_block_by_name("ram");
    if (!memory)
        fail("This QEMU names the guest's memory in an unknown way. Use Debian's build.");
    ram = (struct ram){qemu.qemu_ram_get_host_addr(memory), qemu.qemu_ram_get_used_length(memory)};
}

static uint64_t site_of(instruction *first)
{
    uint8_t *host = qemu.qemu_plugin_insn_haddr(first);
    if (!ram.bytes)
        ram_find();
    return host && (size_t)(host - ram.bytes) < ram.size ? host - ram.bytes : 0;
}

// These touch only the top of their own stack, or jump through the loader's table.
static bool is_routine(const struct decoded *decoded)
{
    uint8_t opcode = decoded->bytes[decoded->prefixes];
    if (decoded->size - decoded->prefixes == 6 && opcode == 0xff)
        return decoded->bytes[decoded->prefixes + 1] == 0x25;
    return (opcode & 0xf0) == 0x50 || opcode == 0xe8 || opcode == 0xc3 || opcode == 0xc9;
}

static bool is_atomic(const struct decoded *decoded)
{
    for (size_t n = 0; n < decoded->prefixes; n++)
        if (decoded->bytes[n] == 0xf0)
            return true;
    return (decoded->bytes[decoded->prefixes] & 0xfe) == 0x86; // xchg
}

static void watch(block *translated, size_t count, bool ends_with_call)
{
    instruction *first = qemu.qemu_plugin_tb_get_insn(translated, 0);
    uint64_t start = qemu.qemu_plugin_insn_vaddr(first);
    // QEMU does not say when it drops a block, so this is never freed.
    struct watched *block = calloc(1, sizeof *block + count * sizeof *block->offsets);
    if (!block)
        fail("The host is out of memory. Lower --jobs or --memory.");
    block->site = site_of(first);
    block->count = count;
    block->ends_with_call = ends_with_call;
    call_before(first, watches_kernel ? on_kernel_block : on_block, (uintptr_t)block);
    for (size_t n = 0; n < count; n++) {
        instruction *each = qemu.qemu_plugin_tb_get_insn(translated, n);
        block->offsets[n] = qemu.qemu_plugin_insn_vaddr(each) - start;
        struct decoded decoded = decode(each);
        if (decoded.prefixes == decoded.size || is_routine(&decoded))
            continue;
        if (steering.is_watching)
            conflicts_watch(each, block->site + block->offsets[n], is_atomic(&decoded));
        else if (variation.watches)
            kernel_conflicts_watch(each, block->site + block->offsets[n]);
    }
    find_stops(block);
}

// A block is translated for one privilege level, which is the current one.
static bool is_kernels(instruction *first)
{
    vcpu *cpu = cpus[schedule.cpu];
    return site_of(first) &&
           (!(register_get(cpu, CR0) & CR0_PROTECTED_MODE) || register_get(cpu, CS) % 4 == 0);
}

void points_watch_kernel(void)
{
    if (!watches_kernel)
        turn_drop_translations();
    watches_kernel = true;
}

void points_watch(block *translated, size_t count)
{
    instruction *first = qemu.qemu_plugin_tb_get_insn(translated, 0);
    if (watches_kernel && is_kernels(first))
        watch(translated, count, false);
    if (!steering.is_on)
        return;
    instruction *last = qemu.qemu_plugin_tb_get_insn(translated, count - 1);
    struct decoded ending = decode(last);
    if (!(qemu.qemu_plugin_insn_vaddr(first) >> 63))
        watch(translated, count, ending.size == 2 && is_just(&ending, "\x0f\x05"));
    else if (is_just(&ending, "\xcf") || is_just(&ending, "\x0f\x07")) // iret and sysret
        call_before(last, on_return, 0);
}
