// The way from the program into a search and back, in one page with on_trial_entry. That function
// calls the way back, since TCG has to look up where a return goes.
#include "kernel/frame.inc"

    .section .text.trial, "ax"
    .global trial_entry, leave_trial_entry
trial_entry:
    enter_from_syscall
    mov %rdi, %r12 // the first argument of a function that preserves no register
    jmp on_trial_entry

leave_trial_entry:
    mov %rdi, %rsp
    pop_saved_registers
    return_from_syscall
