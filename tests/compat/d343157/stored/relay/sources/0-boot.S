// Multiboot's entry and the other CPUs', both on to C in long mode; and what C cannot express.
#define MAGIC 0x1badb002
#define HAS_ADDRESSES (1 << 16) // without these, QEMU takes only a 32-bit ELF file
#define CODE32 0x08
#define DATA 0x10
#define CODE64 0x18
#define APIC_ID 0xfee00020
#define APIC_END_OF_INTERRUPT 0xfee000b0
#define STACK_SHIFT 14

    .section .multiboot, "a"
header:
    .long MAGIC, HAS_ADDRESSES, -(MAGIC + HAS_ADDRESSES)
    .long header, image_start, data_end, image_end, first_cpu

    .text
    .code16
    .global other_cpu, other_cpu_end // copied below 1 MiB, to a page whose segment is in cs
other_cpu:
    mov %cs, %ax
    mov %ax, %ds
    lgdtl segments_limit - other_cpu
    smsw %ax
    inc %ax // protection
    lmsw %ax
    ljmpl $CODE32, $every_cpu
segments_limit:
    .short segments_end - segments - 1
    .long segments
other_cpu_end:

    .code32
    .global first_cpu
first_cpu:
    mov %ebx, multiboot_info
    lgdt segments_limit
    // All 4 GiB map to themselves, in pages of 2 MiB.
    movl $directory_table + 3, top_table
    xor %ecx, %ecx
1:  mov %ecx, %eax
    shl $21, %eax
    or $0x83, %eax
    mov %eax, directories(, %ecx, 8)
    inc %ecx
    cmp $2048, %ecx
    jb 1b
    .irp gigabyte, 0, 1, 2, 3
    movl $directories + \gigabyte * 4096 + 3, directory_table + \gigabyte * 8
    .endr

every_cpu:
    mov $DATA, %cx
    .irp segment, ds, es, ss
    mov %cx, %\segment
    .endr
    mov APIC_ID, %edi
    shr $24, %edi
    mov $top_table, %ecx
    mov %ecx, %cr3
    mov $1 << 5, %ecx // physical address extension
    mov %ecx, %cr4
    mov $0xc0000080, %ecx
    rdmsr
    bts $8, %eax // long mode
    wrmsr
    mov $1 << 31 | 1, %ecx // paging
    mov %ecx, %cr0
    ljmp $CODE64, $1f
    .code64
1:  lea 1(%edi), %esp
    shl $STACK_SHIFT, %esp
    add $stacks, %esp
    call start_cpu

// Interrupts only end a `hlt`, so there is nothing to do but acknowledge them.
    .global on_interrupt
on_interrupt:
    push %rax
    mov $APIC_END_OF_INTERRUPT, %eax
    movl $0, (%rax)
    pop %rax
    iretq

    .global on_fault, on_fault_with_code
on_fault_with_code:
    pop %rdi
on_fault:
    pop %rdi
    call report_fault

    .global switch_stacks // (void **save, void *load)
switch_stacks:
    .irp register, rbx, rbp, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop %\register
    .endr
    ret

    .global memcpy, memset
memcpy:
    mov %rdi, %rax
    mov %rdx, %rcx
    rep movsb
    ret
memset:
    mov %esi, %eax
    mov %rdx, %rcx
    mov %rdi, %rdx
    rep stosb
    mov %rdx, %rax
    ret

    .data
    .balign 8
segments:
    .quad 0, 0x00cf9b000000ffff, 0x00cf93000000ffff, 0x00209b0000000000
segments_end:

    .bss
    .balign 4096
top_table:
    .skip 4096
directory_table:
    .skip 4096
directories:
    .skip 4 * 4096
stacks:
    .skip 16 << STACK_SHIFT
