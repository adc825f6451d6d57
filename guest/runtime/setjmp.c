// Non-local jumps. The assembly touches only its own stack: C moves the registers in and out.
#include <setjmp.h>

#include "runtime.h"

#define SAVED 8 // rbx, rbp, r12 to r15, the stack pointer and the return address

int __rp_save_registers(uint64_t *buffer, const uint64_t *pushed)
{
    for (int i = 0; i < SAVED; i++)
        buffer[i] = pushed[i];
    return 0;
}

__attribute__((naked)) int(setjmp)(UNUSED jmp_buf buffer)
{
    __asm__("leaq 8(%rsp), %rax; pushq (%rsp); pushq %rax\n"
            "pushq %r15; pushq %r14; pushq %r13; pushq %r12; pushq %rbp; pushq %rbx\n"
            "movq %rsp, %rsi; pushq $0\n"
            "call __rp_save_registers\n"
            "addq $72, %rsp; ret");
}

__attribute__((naked, noinline)) static _Noreturn void restore(UNUSED const uint64_t *saved,
                                                               UNUSED int value)
{
    __asm__("movl %esi, %eax; movq %rdi, %rsp\n"
            "popq %rbx; popq %rbp; popq %r12; popq %r13; popq %r14; popq %r15\n"
            "popq %rcx; popq %rdx; movq %rcx, %rsp; jmp *%rdx");
}

void longjmp(jmp_buf buffer, int value)
{
    uint64_t saved[SAVED];
    for (int i = 0; i < SAVED; i++)
        saved[i] = buffer->__jb[i];
    restore(saved, value ? value : 1);
}
