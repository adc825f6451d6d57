/* Takes every CPU of racers.c to long mode, and holds its handlers. */

    .section .multiboot, "a"
header:
    .long 0x1badb002, 0x10000, -0x1badb002 - 0x10000, header, header, data_end, bss_end, start

    .text
    .code16
    .globl wake_up, wake_up_end     /* is copied to 0x8000, where the other CPUs start */
wake_up:
    lgdtl %cs:gdt_pointer - wake_up
    mov $1, %eax
    mov %eax, %cr0
    ljmpl $0x18, $start
gdt_pointer:
    .word 31
    .long gdt
wake_up_end:

    .code32
    .globl start
start:
    lgdt %cs:gdt_pointer
    mov $0x10, %eax
    mov %eax, %ds
    mov %eax, %ss
    mov $0x40620, %eax              /* PAE, SSE and XSAVE */
    mov %eax, %cr4
    mov $top_table, %eax
    mov %eax, %cr3
    mov $0xc0000080, %ecx
    mov $0x101, %eax                /* long mode and syscall */
    xor %edx, %edx
    wrmsr
    mov $0x80000001, %eax
    mov %eax, %cr0
    ljmp $8, $1f

    .code64
1:  xor %ecx, %ecx
    mov $7, %eax
    xsetbv
    mov $1, %edi
    lock xadd %edi, started
    imul $4096, %edi, %esp
    add $stacks + 4096, %esp
    call kernel

    .globl on_timer, on_page_fault, on_syscall, touch_and_call
on_timer:
    push %rax
    mov 8(%rsp), %rax
    add %rax, interrupted           /* so that memory shows where each interrupt came */
    mov $0xfee000b0, %eax
    movl $0, (%rax)
    pop %rax
    iretq

on_page_fault:                      /* maps `distant` wherever it was wanted */
    mov %rax, (%rsp)
    mov %cr2, %rax
    shr $12, %eax
    movq $distant + 3, small_pages - 8 * 512(, %rax, 8)
    incq faults
    pop %rax
    iretq

on_syscall:
    jmp *%rcx

touch_and_call:                     /* faults twice, if neither page is mapped */
    mov 0x201000, %eax
    nop
    nop
    jmp 0x200000

    .balign 4096
distant:
    ret

    .data
gdt:
    .quad 0, 0xaf9b000000ffff, 0xcf93000000ffff, 0xcf9b000000ffff
