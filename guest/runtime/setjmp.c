// Non-local jumps and contexts. The assembly touches only its own stack: C moves the registers in
// and out.
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "runtime.h"

#define SAVED 8 // rbx, rbp, r12 to r15, the stack pointer and the return address

// Calls `function(first, second, registers)`, where first and second are the caller's arguments.
#define WITH_REGISTERS(function)                                                       \
    __asm__("leaq 8(%rsp), %rax; pushq (%rsp); pushq %rax\n"                           \
            "pushq %r15; pushq %r14; pushq %r13; pushq %r12; pushq %rbp; pushq %rbx\n" \
            "movq %rsp, %rdx; pushq $0\n"                                              \
            "call " #function "\n"                                                     \
            "addq $72, %rsp; ret")

int __rp_save_registers(uint64_t *buffer, UNUSED int unused, const uint64_t *pushed)
{
    for (int i = 0; i < SAVED; i++)
        buffer[i] = pushed[i];
    return 0;
}

__attribute__((naked)) int(setjmp)(UNUSED jmp_buf buffer)
{
    WITH_REGISTERS(__rp_save_registers);
}

int __rp_save_with_mask(sigjmp_buf buffer, int saves_mask, const uint64_t *pushed)
{
    if ((buffer->__fl = saves_mask))
        linux_call(SYS_rt_sigprocmask, SIG_BLOCK, 0, (long)buffer->__ss, 0, 0, 0);
    return __rp_save_registers(buffer->__jb, 0, pushed);
}

__attribute__((naked)) int sigsetjmp(UNUSED sigjmp_buf buffer, UNUSED int saves_mask)
{
    WITH_REGISTERS(__rp_save_with_mask);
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

void siglongjmp(sigjmp_buf buffer, int value)
{
    if (buffer->__fl)
        linux_call(SYS_rt_sigprocmask, SIG_SETMASK, (long)buffer->__ss, 0, 0, 0, 0);
    longjmp(buffer, value);
}

static const uint8_t places[SAVED] = {REG_RBX, REG_RBP, REG_R12, REG_R13,
                                      REG_R14, REG_R15, REG_RSP, REG_RIP};

// Swaps with `next`, unless that is null. A context keeps the mask of signals, but not the fenv.
int __rp_swap_context(ucontext_t *context, const ucontext_t *next, const uint64_t *pushed)
{
    uint64_t saved[SAVED];
    for (int i = 0; context && i < SAVED; i++)
        context->uc_mcontext.gregs[places[i]] = pushed[i];
    linux_call(SYS_rt_sigprocmask, SIG_SETMASK, next ? (long)&next->uc_sigmask : 0,
               context ? (long)&context->uc_sigmask : 0, 0, 0, 0);
    if (!next)
        return 0;
    for (int i = 0; i < SAVED; i++)
        saved[i] = next->uc_mcontext.gregs[places[i]];
    restore(saved, 0);
}

__attribute__((naked)) int swapcontext(UNUSED ucontext_t *context, UNUSED const ucontext_t *next)
{
    WITH_REGISTERS(__rp_swap_context);
}

__attribute__((naked)) int getcontext(UNUSED ucontext_t *context)
{
    __asm__("xorl %esi, %esi");
    WITH_REGISTERS(__rp_swap_context);
}

int setcontext(const ucontext_t *next)
{
    return __rp_swap_context(NULL, next, NULL);
}

void __rp_end_context(const ucontext_t *next)
{
    exit(next ? setcontext(next) : 0);
}

// The stack starts with the six arguments that go in registers. rbx has the function, and r12 the
// context that follows it.
__attribute__((naked)) static void begin_context(void)
{
    IS_OUTERMOST_FRAME();
    __asm__("popq %rdi; popq %rsi; popq %rdx; popq %rcx; popq %r8; popq %r9; call *%rbx\n"
            "movq %r12, %rdi; call __rp_end_context");
}

void makecontext(ucontext_t *context, void (*function)(), int count, ...)
{
    uintptr_t top = (uintptr_t)context->uc_stack.ss_sp + context->uc_stack.ss_size;
    long *stack = (long *)((top - (count > 6 ? count : 6) * sizeof(long)) & -16ul);
    va_list arguments;
    va_start(arguments, count);
    for (int i = 0; i < count; i++)
        stack[i] = va_arg(arguments, long);
    va_end(arguments);
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_RBX] = (greg_t)function;
    registers[REG_RBP] = 0;
    registers[REG_R12] = (greg_t)context->uc_link;
    registers[REG_RSP] = (greg_t)stack;
    registers[REG_RIP] = (greg_t)begin_context;
}
