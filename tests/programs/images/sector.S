/* A boot sector that overwrites its disk's second sector, after printing what was there. */

    .code16
    .globl start
start:
    xor %ax, %ax
    mov %ax, %ds
    mov %ax, %es
    mov $0x0201, %ax
    call transfer
    mov $0x8000, %si
    mov $0x3f8, %dx
    mov $6, %cx
    rep outsb
    incb 0x8000
    mov $0x0301, %ax
    call transfer
    sti
    hlt                 /* until the firmware's timer ticks */
    .globl finished
finished:
    cli
    hlt

transfer:
    mov $0x8000, %bx
    mov $2, %cx
    mov $0x80, %dx
    int $0x13
    ret

    .org 510
    .word 0xaa55
    .ascii "hello\n"
