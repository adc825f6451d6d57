#define AMOUNT 1

.macro add_to place
    addq $AMOUNT, \place
.endm

    .globl count_in_assembly
    .type count_in_assembly, @function
count_in_assembly:
    add_to (%rdi) // racy
    ret
