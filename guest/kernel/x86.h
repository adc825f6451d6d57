// The processor's registers, selectors and odd instructions.
#pragma once

#define KERNEL_CODE 0x08
#define KERNEL_DATA 0x10
#define USER_DATA 0x1b
#define USER_CODE 0x23
#define TASK_STATE 0x28

#define MSR_EFER 0xc0000080
#define MSR_STAR 0xc0000081
#define MSR_LSTAR 0xc0000082
#define MSR_FLAG_MASK 0xc0000084
#define MSR_FS_BASE 0xc0000100
#define MSR_GS_BASE 0xc0000101

#define VECTOR_DIVIDE 0
#define VECTOR_PROTECTION 13
#define VECTOR_PAGE_FAULT 14
#define VECTOR_TIMER 32
#define VECTOR_WAKE 33
#define VECTORS 34

// gs points at a CPU's permits in both rings, so no entry needs swapgs. The page below them is the
// kernel's: struct entry_page.
#define GS_KERNEL_STACK (-4096)
#define GS_USER_STACK (-4088)
#define GS_THREAD (-4080)
#define GS_CPU (-4072)

#define SAVED_REGISTERS 6
#define BOOT_STACK_SIZE 16384
#define TRAMPOLINE 0x8000

#ifndef __ASSEMBLER__
#include <stdint.h>

// A thread's registers, as frame.inc pushes them.
struct frame {
    union {
        struct {
            uint64_t rbx, rbp, r12, r13, r14, r15;
        };
        uint64_t saved[SAVED_REGISTERS];
    };
    uint64_t rax, rdi, rsi, rdx, r10, r8, r9;
    uint64_t rcx, r11, vector, error; // only set by an interrupt
    uint64_t rip, cs, rflags, rsp, ss;
};

static inline void write_msr(uint32_t msr, uint64_t value)
{
    __asm__ volatile("wrmsr" : : "c"(msr), "a"((uint32_t)value), "d"(value >> 32) : "memory");
}

static inline uint64_t fault_address(void)
{
    uint64_t address;
    __asm__ volatile("mov %%cr2, %0" : "=r"(address));
    return address;
}

// An interrupt cannot slip in between the two instructions.
static inline void halt_until_interrupt(void)
{
    __asm__ volatile("sti; hlt; cli" : : : "memory");
}
#endif
