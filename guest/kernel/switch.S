// From one thread's kernel stack to another's, and into a thread that has not yet run.
#include "kernel/frame.inc"

    .text
    .global enter_program
enter_program:
    mov %rdi, %rsp
    pop_saved_registers
    return_from_syscall

    .macro leave_stack
    .irp register, r15, r14, r13, r12, rbp, rbx
    push %\register
    .endr
    mov %rsp, (%rdi)
    .endm

    .global switch_stacks
switch_stacks:
    leave_stack
    mov %rsi, %rsp
    pop_saved_registers
    ret

    .global suspend_stack
suspend_stack:
    leave_stack
    jmp *%rsi

// These take a struct vector_state, and cost a tenth of fxsave. The x87 unit, which is also MMX's,
// is saved only if it holds a value or an exception flag, and between threads it holds neither.
    .global save_vectors, load_vectors
save_vectors:
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups %xmm\n, \n * 16(%rdi)
    .endr
    stmxcsr 256(%rdi)
    fnstcw 260(%rdi)
    fnstsw %ax
    mov %eax, %edx
    fxam
    fnstsw %ax
    and $~0x0200, %ax
    cmp $0x4100, %ax // the status of an empty register, and nothing else
    setne 262(%rdi)
    je 1f
    fnsave 264(%rdi)
    mov %dx, 268(%rdi) // the status from before fxam
1:  ret

load_vectors:
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups \n * 16(%rdi), %xmm\n
    .endr
    ldmxcsr 256(%rdi)
    fldcw 260(%rdi)
    cmpb $0, 262(%rdi)
    je 1f
    frstor 264(%rdi)
1:  ret
