// From QEMU's PVH entry, or from a start-up IPI, to C in long mode on a stack of the CPU's own.
#include "kernel/x86.h"

    .section .note.Xen, "a", @note
    .align 4
    .long 4, 8, 18 // name size, value size, XEN_ELFNOTE_PHYS32_ENTRY
    .asciz "Xen"
    .quad boot_entry

    .text
    .code16
    .global trampoline, trampoline_end // copied to TRAMPOLINE for the other CPUs
trampoline:
    lgdtl %cs:boot_gdt_pointer - trampoline
    mov $1, %eax
    mov %eax, %cr0
    ljmpl $0x18, $boot_entry
boot_gdt_pointer:
    .short 4 * 8 - 1
    .long boot_gdt
trampoline_end:

    .code32
    .global boot_entry
boot_entry:
    lgdt %cs:boot_gdt_pointer
    mov $KERNEL_DATA, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov $0x624, %eax // PAE, SSE and its exceptions, and rdtsc traps in ring 3
    mov %eax, %cr4
    mov $page_map, %eax
    mov %eax, %cr3
    mov $MSR_EFER, %ecx
    mov $0x901, %eax // syscall, long mode, no-execute
    xor %edx, %edx
    wrmsr
    mov $0x80000023, %eax // paging without write protection: the kernel writes the permits
    mov %eax, %cr0
    ljmp $KERNEL_CODE, $long_mode

    .code64
long_mode:
    mov $1, %eax
    cpuid
    shr $24, %ebx // the APIC ID, which QEMU counts from 0
    mov %ebx, %edi
    imul $BOOT_STACK_SIZE, %ebx
    lea boot_stacks + BOOT_STACK_SIZE(%rbx), %rsp
    call kernel_main

    .data
    .align 4096
    .global page_map
page_map: // the first 4 MiB are the kernel's, mapped to themselves
    .quad low_directories + 7
    .fill 511, 8, 0
low_directories:
    .quad low_directory + 7
    .fill 511, 8, 0
low_directory:
    .quad 0x000083, 0x200083
    .fill 510, 8, 0
boot_gdt: // accessed already, so that loading a segment writes nothing
    .quad 0, 0x00af9b000000ffff, 0x00cf93000000ffff, 0x00cf9b000000ffff

    .bss
    .align 4096
boot_stacks:
    .skip 16 * BOOT_STACK_SIZE
