// Assembly macros that move a thread's registers to and from its struct frame.
#include "kernel/x86.h"

.macro push_registers
    .irp register, r9, r8, r10, rdx, rsi, rdi, rax, r15, r14, r13, r12, rbp, rbx
    push %\register
    .endr
.endm

.macro pop_scratch_registers
    .irp register, rax, rdi, rsi, rdx, r10, r8, r9
    pop %\register
    .endr
.endm

.macro pop_saved_registers
    .irp register, rbx, rbp, r12, r13, r14, r15
    pop %\register
    .endr
.endm

.macro return_from_syscall // with the stack pointer at the frame's scratch registers
    pop_scratch_registers
    mov 32(%rsp), %rcx
    mov 48(%rsp), %r11
    mov 56(%rsp), %rsp
    sysretq
.endm

// A `syscall` goes to `entry`, which gives the thread to `handler`, a ONE_WAY function. That ends
// by calling `exit` with the frame, since TCG would have to look up where a return goes.
.macro one_way_entry entry, handler, exit
    .global \entry, \exit
\entry:
    mov %rsp, %gs:GS_USER_STACK
    mov %gs:GS_KERNEL_STACK, %rsp
    sub $72, %rsp
    mov %rcx, 32(%rsp)
    mov %r11, 48(%rsp)
    mov %gs:GS_USER_STACK, %rcx
    mov %rcx, 56(%rsp)
    push_registers
    mov %gs:GS_THREAD, %r12 // the first argument of a function that preserves no register
    jmp \handler
\exit:
    mov %rdi, %rsp
    pop_saved_registers
    return_from_syscall
.endm
