# The code that the harness places around a program's accesses, loops and calls.
#
# A hook takes the same path in a replay as in the recording, since the kernel's grants and
# budgets are themselves replayed. Hooks leave the stack alone and keep their state in the thread
# block (struct rp_thread_block in guest/kernel/uapi.h). Their labels are numbers that a
# program's own inline assembly is unlikely to use.

# The prefix .L keeps these names out of the symbol table.
.set .LRP_CHECKSUM, 8
.set .LRP_BUDGET, 16
.set .LRP_SITE, 24
.set .LRP_HOOK, 28
.set .LRP_ADDRESS, 32
.set .LRP_SCRATCH, 40
.set .LRP_FLAGS, 64
.set .LRP_BIT, 72
.set .LRP_EXPECTED, 144
.set .LRP_MANNER, 160
.set .LRP_MANNER_ASSEMBLY, 0x10

.macro rp_enter_kernel budget, hook
    movq \budget, %fs:.LRP_BUDGET
    movl $\hook, %fs:.LRP_HOOK
    syscall
.endm

# Before an access. gs points at this CPU's permits: for each 64-byte line, how many of its bytes
# the CPU may read, then how many it may write (0, 64, or 128 with the next line's). So one
# comparison also settles an access that straddles two lines. Clobbers r11. The access then goes
# to the address in rcx, which a memory model may have replaced. guest/calls/hook_log.c knows these
# instructions byte for byte, and what they leave in the registers.
.macro rp_access budget, address, size, write, hook, manner
    movq \address, %r11
    shrq $6, %r11
    andl $0x3fffffff, %r11d
    movzbl %gs:\write(%r11,%r11), %r11d
    movq \address, %rcx
    andl $63, %ecx
    addl $\size, %ecx
    cmpl %r11d, %ecx
    movq \address, %rcx
    jbe 7201f
    movq %rcx, %fs:.LRP_ADDRESS
    movl $\manner, %fs:.LRP_MANNER
    rp_enter_kernel \budget, \hook
    movq %fs:.LRP_ADDRESS, %rcx
    movq %fs:.LRP_BUDGET, \budget
7201:
.endm

# In every loop, and in every function that calls another: no thread runs long without a safepoint.
.macro rp_tick budget, checksum
    subq $1, \budget
    jns 7201f
    .ifnb \checksum
    movq \checksum, %fs:.LRP_CHECKSUM
    .endif
    movq %rcx, %fs:.LRP_SCRATCH
    movq %r11, %fs:.LRP_SCRATCH+8
    rp_enter_kernel \budget, 1
    movq %fs:.LRP_SCRATCH, %rcx
    movq %fs:.LRP_SCRATCH+8, %r11
    movq %fs:.LRP_BUDGET, \budget
7201:
.endm

# After a load. Without the rotation, two flipped sign bits would cancel. The xor comes last so that
# TCG need not work out the flags of the other two.
.macro rp_mix checksum, value
    rolq $29, \checksum
    imulq $0x2545f491, \checksum, \checksum
    xorq \value, \checksum
.endm

# Before the program calls or returns, so that an event inside libc has the program's own line.
.macro rp_site
7202:
    movl $7202b, %fs:.LRP_SITE
.endm

.macro rp_load_site register
    movl %fs:.LRP_SITE, \register
.endm

.macro rp_store_site register
    movl \register, %fs:.LRP_SITE
.endm

# A function keeps budget and checksum in registers, and hands them on through the thread block.
.macro rp_load register, field
    movq %fs:\field, \register
.endm

.macro rp_store register, field
    movq \register, %fs:\field
.endm

# The hooks inside a program's own assembly keep every register and flag. Between the two that save
# and rp_asm_restore, rcx and r11 are free. Budget and checksum are in the thread block.
.macro rp_asm_save
    movq %rcx, %fs:.LRP_SCRATCH
    movq %r11, %fs:.LRP_SCRATCH+8
.endm

.macro rp_asm_save_flags
    movq %rax, %rcx
    lahf
    seto %al
    movw %ax, %fs:.LRP_FLAGS
    movq %rcx, %rax
.endm

.macro rp_asm_restore
    movq %rax, %rcx
    movw %fs:.LRP_FLAGS, %ax
    addb $127, %al
    sahf
    movq %rcx, %rax
    movq %fs:.LRP_SCRATCH, %rcx
    movq %fs:.LRP_SCRATCH+8, %r11
.endm

# As rp_access, for the address in r11, which stays the one that the instruction uses.
.macro rp_asm_access size, write, hook, manner
    movq %r11, %fs:.LRP_ADDRESS
    movl %r11d, %ecx
    shrq $6, %r11
    andl $0x3fffffff, %r11d
    movzbl %gs:\write(%r11,%r11), %r11d
    andl $63, %ecx
    addl $\size, %ecx
    cmpl %r11d, %ecx
    jbe 7201f
    movl $\manner | .LRP_MANNER_ASSEMBLY, %fs:.LRP_MANNER
    movl $\hook, %fs:.LRP_HOOK
    syscall
7201:
.endm

# A bit's number in a register can lie outside the operand: moves r11 to the word that has it.
.macro rp_asm_find_bit size
    movq %fs:.LRP_BIT, %rcx
    shlq $64 - 8 * \size, %rcx
    sarq $67 - 8 * \size, %rcx
    andq $-\size, %rcx
    addq %rcx, %r11
.endm

.macro rp_asm_mix_piece load, register, offset
    movq %fs:.LRP_ADDRESS, %r11
    \load \offset(%r11), \register
    rp_mix %rcx, %r11
.endm

# Adds what the instruction is about to load to the checksum.
.macro rp_asm_mix size
    movq %fs:.LRP_CHECKSUM, %rcx
    .set .LRP_DONE, 0
    .rept \size / 8
    rp_asm_mix_piece movq, %r11, .LRP_DONE
    .set .LRP_DONE, .LRP_DONE + 8
    .endr
    .if \size & 4
    rp_asm_mix_piece movl, %r11d, .LRP_DONE
    .elseif \size & 2
    rp_asm_mix_piece movzwl, %r11d, .LRP_DONE
    .elseif \size & 1
    rp_asm_mix_piece movzbl, %r11d, .LRP_DONE
    .endif
    movq %rcx, %fs:.LRP_CHECKSUM
.endm

# Before a jump that may close a loop. It costs as much time as many turns of a loop in C, and so as
# much budget: a limit of steps is then reached as soon.
.macro rp_asm_tick
    rp_asm_save
    rp_asm_save_flags
    subq $32, %fs:.LRP_BUDGET
    jns 7201f
    movl $1, %fs:.LRP_HOOK
    syscall
7201:
    rp_asm_restore
.endm

# In place of `pause`. A thread that waits for another should reach a safepoint at once.
.macro rp_asm_pause
    rp_asm_save
    movl $1, %fs:.LRP_HOOK
    syscall
    movq %fs:.LRP_SCRATCH, %rcx
    movq %fs:.LRP_SCRATCH+8, %r11
.endm
