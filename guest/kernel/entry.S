// Into and out of the kernel, and from one thread's kernel stack to another's.
#include "x86.h"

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

    .section .text.hot, "ax"
    .global syscall_entry, return_to_program
syscall_entry:
    mov %rsp, %gs:GS_USER_STACK
    mov %gs:GS_KERNEL_STACK, %rsp
    sub $72, %rsp
    mov %rcx, 32(%rsp)
    mov %r11, 48(%rsp)
    mov %gs:GS_USER_STACK, %rcx
    mov %rcx, 56(%rsp)
    push_registers
    mov %gs:GS_THREAD, %rdi
    call on_syscall
    // C has preserved the callee-saved registers. Reload them only if it changed the frame's.
    test %al, %al
    jz 1f
return_to_program:
    pop_saved_registers
    sub $48, %rsp
1:  add $48, %rsp
    pop_scratch_registers
    mov 32(%rsp), %rcx
    mov 48(%rsp), %r11
    mov 56(%rsp), %rsp
    sysretq

    .text
    .global interrupt_entries // 16 bytes each
    .align 16
interrupt_entries:
    .set vector, 0
    .rept VECTORS
    .if vector != 8 && (vector < 10 || vector > 14) && vector != 17
    push $0 // in place of an error code
    .endif
    push $vector
    jmp interrupt_entry
    .align 16
    .set vector, vector + 1
    .endr

// In place of syscall_entry in a traced replay: as an interrupt, whose return sets every register.
    .global traced_entry
traced_entry:
    mov %rsp, %gs:GS_USER_STACK
    mov %gs:GS_KERNEL_STACK, %rsp
    push $USER_DATA
    pushq %gs:GS_USER_STACK
    push %r11
    push $USER_CODE
    push %rcx
    push $0
    push $VECTOR_TRACED
interrupt_entry:
    push %r11
    push %rcx
    push_registers
    cld
    mov %rsp, %rdi
    call on_interrupt
    pop_saved_registers
    pop_scratch_registers
    pop %rcx
    pop %r11
    add $16, %rsp
    iretq

// switch_stacks(void **save, void *load)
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
