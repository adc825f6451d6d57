// The parts of QEMU that the plugin uses. Most are internal, and are looked up by name. Their
// structures stay opaque, and what differs between releases comes as macros from releases.py.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct vcpu vcpu;               // CPUState
typedef struct block block;             // qemu_plugin_tb: a translation block
typedef struct instruction instruction; // qemu_plugin_insn
typedef struct stream stream;           // QEMUFile

struct byte_array { // GByteArray
    uint8_t *data;
    unsigned size;
};

struct notifier {
    void (*notify)(struct notifier *, void *);
    void *links[2];
};

enum {
    QEMU_CLOCK_REALTIME,
    QEMU_CLOCK_VIRTUAL
};
enum {
    EXCP_HLT = 0x10001,
    EXCP_HALTED = 0x10003
};
enum {
    QEMU_TIMER_ATTR_EXTERNAL = 1,
    QEMU_PLUGIN_CB_R_REGS = 1,
    LOADS_AND_STORES = 3
};

// An argument that only later releases have is passed to all, and the others do not look at it.
// clang-format off
#define QEMU_FUNCTIONS(F)                                                                          \
    F(void, qemu_plugin_register_vcpu_tb_trans_cb, uint64_t id, void *callback, void *data)        \
    F(void, qemu_plugin_register_vcpu_insn_exec_cb, instruction *, void (*)(unsigned, void *),     \
      int flags, void *data)                                                                       \
    F(size_t, qemu_plugin_tb_n_insns, block *)                                                     \
    F(instruction *, qemu_plugin_tb_get_insn, block *, size_t)                                     \
    F(size_t, qemu_plugin_insn_size, instruction *)                                                \
    F(uint64_t, qemu_plugin_insn_vaddr, instruction *)                                             \
    F(const uint8_t *, qemu_plugin_insn_data, instruction *, void *copy, size_t)                   \
    F(void *, qemu_plugin_insn_haddr, instruction *)                                               \
    F(void, qemu_plugin_register_vcpu_mem_cb, instruction *,                                       \
      void (*)(unsigned, uint32_t info, uint64_t address, void *), int flags, int kinds, void *)   \
    F(bool, qemu_plugin_mem_is_store, uint32_t info)                                               \
    F(unsigned, qemu_plugin_mem_size_shift, uint32_t info)                                         \
    F(void *, qemu_plugin_get_hwaddr, uint32_t info, uint64_t address)                             \
    F(uint64_t, qemu_plugin_hwaddr_phys_addr, void *)                                              \
    F(bool, qemu_plugin_hwaddr_is_io, void *)                                                      \
    F(uint64_t, qemu_ram_get_used_length, void *memory)                                            \
    F(void *, qemu_ram_block_by_name, const char *)                                                \
    F(uint8_t *, qemu_ram_get_host_addr, void *memory)                                             \
    F(void *, qemu_chr_find, const char *)                                                         \
    F(void, qemu_chr_be_write, void *device, const uint8_t *, int size)                            \
    F(void, qemu_system_reset_request, int reason)                                                 \
    F(void, qemu_system_shutdown_request, int reason)                                              \
    F(void, cpu_reset, vcpu *)                                                                     \
    F(void, cpu_resume, vcpu *)                                                                    \
    F(void, main_loop_poll_add_notifier, struct notifier *)                                        \
    F(void, vm_start, void)                                                                        \
    F(int, qemu_shutdown_requested_get, void)                                                      \
    F(int, qemu_reset_requested_get, void)                                                         \
    F(vcpu *, qemu_get_cpu, int)                                                                   \
    F(void, async_run_on_cpu, vcpu *, void (*)(vcpu *, void *), void *)                            \
    F(bool, cpu_work_list_empty, vcpu *)                                                           \
    F(void, process_queued_cpu_work, vcpu *)                                                       \
    F(bool, cpu_thread_is_idle, vcpu *)                                                            \
    F(void, cpu_exec_start, vcpu *)                                                                \
    F(int, cpu_exec, vcpu *)                                                                       \
    F(void, cpu_exec_end, vcpu *)                                                                  \
    F(void, cpu_exit, vcpu *)                                                                      \
    F(void, tlb_flush, vcpu *)                                                                     \
    F(void, memory_region_transaction_begin, void)                                                 \
    F(void, memory_region_transaction_commit, void)                                                \
    F(bool, cpu_restore_state, vcpu *, uintptr_t host_pc)                                          \
    F(void, cpu_loop_exit_noexc, vcpu *)                                                           \
    F(int, cpu_memory_rw_debug, vcpu *, uint64_t address, void *, size_t, bool is_write)           \
    F(unsigned, address_space_rw, void *space, uint64_t address, uint64_t attributes, void *,      \
      uint64_t size, bool is_write)                                                                \
    F(int, x86_cpu_gdb_read_register, vcpu *, struct byte_array *, int number)                     \
    F(int, x86_cpu_gdb_write_register, vcpu *, void *value, int number)                            \
    F(struct byte_array *, g_byte_array_new, void)                                                 \
    F(void *, tcg_emit_op, int opcode, unsigned arguments)                                         \
    F(void, tcg_remove_ops_after, void *operation)                                                 \
    F(void, icount_prepare_for_run, vcpu *, int64_t budget)                                        \
    F(void, icount_process_data, vcpu *)                                                           \
    F(void, icount_update, vcpu *)                                                                 \
    F(int64_t, icount_get_raw, void)                                                               \
    F(int64_t, icount_get, void)                                                                   \
    F(int64_t, icount_to_ns, int64_t)                                                              \
    F(void, icount_start_warp_timer, void)                                                         \
    F(void, qemu_clock_enable, int clock, bool)                                                    \
    F(bool, qemu_clock_run_timers, int clock)                                                      \
    F(void *, timerlist_new, int clock, void (*notify)(void *, int), void *)                       \
    F(void, timer_init_full, void *timer, void *lists, int clock, int scale, int attributes,       \
      void *callback, void *)                                                                      \
    F(void, timer_mod_ns, void *timer, int64_t)                                                    \
    F(void *, qemu_get_aio_context, void)                                                          \
    F(void *, aio_get_thread_pool, void *context)                                                  \
    F(bool, aio_poll, void *context, bool blocks)                                                  \
    F(void *, qio_channel_file_new_fd, int)                                                        \
    F(stream *, qemu_file_new_input, void *channel)                                                \
    F(stream *, qemu_file_new_output, void *channel)                                               \
    F(int, qemu_fclose, stream *)                                                                  \
    F(void, global_state_store, void)                                                              \
    F(int, qemu_save_device_state, stream *, void **error)                                         \
    F(int, qemu_load_device_state, stream *, void **error)
// clang-format on

extern struct qemu {
#define MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
    QEMU_FUNCTIONS(MEMBER)
#undef MEMBER
    void (*lock)(const char *file, int line), (*unlock)(void); // the big lock
    void (*clear_exit_request)(vcpu *);                        // NULL where cpu_exec does it
    void (*drop_translations)(vcpu *);
    const char **tcg_op_defs; // each definition begins with a name
    void *address_space_memory, *address_space_io;
    bool *tcg_allowed;
    vcpu **current_cpu; // of the thread that looked it up
} qemu;

// Looks up everything. Returns the names that it did not find, each after a space.
const char *qemu_look_up(void);

// The linker's identifier of this QEMU binary, of `size` bytes. That is 0 if it has none.
const void *qemu_build_id(size_t *size);

static inline void qemu_lock(void)
{
    qemu.lock(__FILE__, __LINE__);
}

// As QEMU's gdb stub numbers them.
enum reg {
    RAX,
    RBX,
    RCX,
    RDX,
    RSI,
    RDI,
    RSP = 7,
    R8,
    R9,
    R10,
    R11,
    R14 = 14,
    RIP = 16,
    EFLAGS,
    CS,
    FS_BASE = 24,
    CR0 = 27,
    CR3 = 29,
    EFER = 32,
    X87_CONTROL = 41,
    MXCSR = 65
};
enum {
    REGISTER_COUNT = 66
};
enum {
    CR0_PROTECTED_MODE = 1
};
enum {
    FLAG_INTERRUPTS = 1 << 9,
    FLAG_RESUME = 1 << 16,
    FLAG_VIRTUAL_8086 = 1 << 17
};

// Inside cpu_exec, rip is only somewhere in the right page, and eflags lacks the arithmetic flags.
uint64_t register_get(vcpu *cpu, enum reg number);
void register_set(vcpu *cpu, enum reg number, uint64_t value);

// All of them, as gdb would get them. Valid until the next register is read.
const struct byte_array *registers_get(vcpu *cpu);
