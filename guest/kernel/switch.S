// From one thread's kernel stack to another's, and into a thread that has not yet run.
#include "kernel/frame.inc"

    .text
    .global enter_program
enter_program:
    mov %rdi, %rsp
    pop_saved_registers
    return_from_syscall

    .global switch_stacks
switch_stacks:
    .irp register, r15, r14, r13, r12, rbp, rbx
    push %\register
    .endr
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop_saved_registers
    ret

// A hook can stop a thread with values in any vector register, but with none on the x87 stack.
// These take a struct vector_state, and cost a tenth of fxsave.
    .global save_vectors, load_vectors
save_vectors:
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups %xmm\n, \n * 16(%rdi)
    .endr
    stmxcsr 256(%rdi)
    fnstcw 260(%rdi)
    ret

load_vectors:
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups \n * 16(%rdi), %xmm\n
    .endr
    ldmxcsr 256(%rdi)
    fldcw 260(%rdi)
    ret
