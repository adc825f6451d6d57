// Looks at each block as QEMU translates it, and asks for a call before the few instructions that
// matter. The calls are told a vCPU's index, which is wrong on some releases.
#include "tasks.h"

#include <string.h>

static bool is_prefix(uint8_t byte)
{
    // Outside 64-bit code a REX byte is an instruction, and then nothing follows it.
    return (byte & 0xf0) == 0x40 ||
           memchr("\xf0\xf2\xf3\x26\x2e\x36\x3e\x64\x65\x66\x67", byte, 11);
}

struct decoded decode(instruction *from)
{
    struct decoded decoded = {.size = qemu.qemu_plugin_insn_size(from)};
    if (decoded.size > MAX_INSTRUCTION_SIZE)
        return (struct decoded){};
    const uint8_t *bytes = qemu.qemu_plugin_insn_data(from, decoded.bytes, decoded.size);
    if (!COPIES_INSTRUCTION)
        memcpy(decoded.bytes, bytes, decoded.size);
    while (decoded.prefixes < decoded.size && is_prefix(decoded.bytes[decoded.prefixes]))
        decoded.prefixes++;
    return decoded;
}

static bool ends_with(const struct decoded *decoded, const char *bytes)
{
    size_t size = strlen(bytes);
    return decoded->size >= size && !memcmp(decoded->bytes + decoded->size - size, bytes, size);
}

bool is_just(const struct decoded *decoded, const char *bytes)
{
    return decoded->size - decoded->prefixes == strlen(bytes) && ends_with(decoded, bytes);
}

void call_before(instruction *at, void (*callback)(unsigned, void *), uintptr_t argument)
{
    qemu.qemu_plugin_register_vcpu_insn_exec_cb(at, callback, QEMU_PLUGIN_CB_R_REGS,
                                                (void *)argument);
}

// A pause leaves cpu_exec by itself.
static void on_pause(unsigned, void *is_host_call)
{
    turn.paused = true;
    turn.called_host = is_host_call;
}

// It may turn the power off, which QEMU only notes while the vCPU runs on.
static void on_port_output(unsigned, void *)
{
    turn.used_port = true;
    qemu.cpu_exit(cpus[schedule.cpu]);
}

static void on_syscall(unsigned, void *offset_in_page)
{
    events_log_syscall((uintptr_t)offset_in_page);
}

// Each of these ends its block.
static void watch_last(instruction *last)
{
    struct decoded decoded = decode(last);
    const uint8_t *opcode = decoded.bytes + decoded.prefixes;
    size_t size = decoded.size - decoded.prefixes;
    if (size == 1 && ends_with(&decoded, "\xf3\x90"))
        call_before(last, on_pause, options.has_launcher && ends_with(&decoded, "\x2e\xf3\x90"));
    else if (size == 2 && ends_with(&decoded, "\x0f\x05"))
        // A block may be run at several virtual addresses, so only the offset is known now.
        call_before(last, on_syscall, qemu.qemu_plugin_insn_vaddr(last) % PAGE_SIZE);
    else if (size && memchr("\xe6\xe7\xee\xef\x6e\x6f", *opcode, 6))
        call_before(last, on_port_output, 0);
}

// Goes back from a call to its instruction: stores rip and the lazy flags, and takes the rest of
// the block off the count.
static void unwind(vcpu *cpu, void *return_address)
{
    if (!qemu.cpu_restore_state(cpu, (uintptr_t)return_address))
        fail("This QEMU calls its plugins in an unknown way. Use Debian's build.");
}

void cut_block(void *return_address, uint32_t instructions)
{
    vcpu *cpu = cpus[schedule.cpu];
    turn.next_budget = instructions;
    unwind(cpu, return_address);
    qemu.cpu_exit(cpu);
    qemu.cpu_loop_exit_noexc(cpu);
}

static void begin_block_here(unsigned, void *)
{
    unwind(cpus[schedule.cpu], __builtin_return_address(0));
    qemu.cpu_loop_exit_noexc(cpus[schedule.cpu]);
}

// The helpers of cmpxchg8b and cmpxchg16b read the kind of the lazy flags from memory, where it is
// current only at the start of a block.
static void isolate_wide_exchange(block *translated, size_t count)
{
    for (size_t n = 1; n < count; n++) {
        instruction *each = qemu.qemu_plugin_tb_get_insn(translated, n);
        struct decoded decoded = decode(each);
        const uint8_t *opcode = decoded.bytes + decoded.prefixes;
        if (decoded.size - decoded.prefixes >= 3 && opcode[0] == 0x0f && opcode[1] == 0xc7 &&
            (opcode[2] >> 3 & 7) == 1)
            return call_before(each, begin_block_here, 0);
    }
}

// A processor clears the resume flag after one instruction, and QEMU at the end of the block, which
// it then leaves by another way. A stop within that block would show.
static void run_one_instruction(unsigned, void *)
{
    cut_block(__builtin_return_address(0), 1);
}

static void watch_block(block *translated)
{
    size_t count = qemu.qemu_plugin_tb_n_insns(translated);
    counter_widen_store();
    breakpoint_watch(translated, count); // first, so that its calls come before any others
    lookout_watch_first(translated);
    if (SETS_RESUME_FLAG && count > 1 && register_get(cpus[schedule.cpu], EFLAGS) & FLAG_RESUME)
        return call_before(qemu.qemu_plugin_tb_get_insn(translated, 0), run_one_instruction, 0);
    points_watch(translated, count);
    lookout_watch_last(translated);
    if (HAS_WIDE_EXCHANGE_BUG)
        isolate_wide_exchange(translated, count);
    watch_last(qemu.qemu_plugin_tb_get_insn(translated, count - 1));
}

static void watch_block_of_plugin(uint64_t, block *translated)
{
    watch_block(translated);
}

void instructions_watch(uint64_t plugin_id)
{
    void *callback = PASSES_PLUGIN_ID ? (void *)watch_block_of_plugin : (void *)watch_block;
    qemu.qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, callback, NULL);
}
