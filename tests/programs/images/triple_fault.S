// A Multiboot kernel that says a word and then resets the machine, as a new kernel often does.
    .section .multiboot, "a"
    .long 0x1badb002, 0, -0x1badb002

    .text
    .globl start, finished
start:
    mov $0x3f8, %dx
    mov $'!', %al
    out %al, %dx
    lidt no_handlers
    ud2
finished:
    hlt

no_handlers:
    .word 0
    .long 0
