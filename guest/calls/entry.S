// The ways into the kernel that can return with every register: interrupts, and observed calls.
#include "kernel/frame.inc"
#include "kernel/x86.h"

    .text
// In place of trap.S's entry when races are looked for. It can also return as an interrupt does.
    .global observed_entry
observed_entry:
    mov %rsp, %gs:GS_USER_STACK
    mov %gs:GS_KERNEL_STACK, %rsp
    push $USER_DATA
    pushq %gs:GS_USER_STACK
    push %r11
    push $USER_CODE
    push %rcx
    sub $32, %rsp
    push_registers
    mov %gs:GS_THREAD, %rdi
    call on_observed_syscall
    pop_saved_registers
    test %al, %al
    jnz return_with_all_registers
    return_from_syscall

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

interrupt_entry:
    push %r11
    push %rcx
    push_registers
    cld
    mov %rsp, %rdi
    call on_interrupt
    pop_saved_registers
return_with_all_registers:
    pop_scratch_registers
    pop %rcx
    pop %r11
    add $16, %rsp
    iretq
