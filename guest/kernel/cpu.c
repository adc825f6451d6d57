// The CPUs, with their descriptor tables and model-specific registers.
#include "kernel/cpu.h"

#include "kernel/paging.h"

struct cpu cpus[RP_MAX_CPUS];
unsigned cpu_count;
RUN_STATE struct rp_stripe kernel_stripe;
union rp_clock kernel_clock;

struct __attribute__((packed)) table_pointer {
    uint16_t limit;
    const void *base;
};

static uint64_t idt[VECTORS][2];

void prepare_interrupts(const char entries[VECTORS][16])
{
    for (unsigned vector = 0; vector < VECTORS; vector++) {
        uint64_t entry = (uint64_t)entries[vector];
        idt[vector][0] = (entry & 0xffff) | KERNEL_CODE << 16 | 0x8eul << 40 | entry >> 16 << 48;
    }
}

static void load_tables(struct cpu *cpu)
{
    uint64_t task = (uint64_t)&cpu->task;
    cpu->task.io_map = sizeof cpu->task;
    cpu->gdt[KERNEL_CODE / 8] = 0x00af9b000000ffff;
    cpu->gdt[KERNEL_DATA / 8] = 0x00cf93000000ffff;
    cpu->gdt[USER_DATA / 8] = 0x00cff3000000ffff;
    cpu->gdt[USER_CODE / 8] = 0x00affb000000ffff;
    cpu->gdt[TASK_STATE / 8] = (sizeof cpu->task - 1) | task << 16 | 0x89ul << 40;
    __asm__ volatile("lgdt %0; lidt %1; ltr %w2; fninit"
                     :
                     : "m"((struct table_pointer){sizeof cpu->gdt - 1, cpu->gdt}),
                       "m"((struct table_pointer){sizeof idt - 1, idt}), "r"(TASK_STATE)
                     : "memory");
}

void set_up_cpu(struct cpu *cpu)
{
    load_tables(cpu);

    // The odd pages keep the CPUs' permits apart from the program's data in QEMU's TLB.
    uint64_t permits = PERMITS_BASE + cpu->index * PERMITS_STRIDE + 97 * PAGE_SIZE;
    cpu->permits = (void *)permits;
    cpu->entry = (void *)(permits + GS_KERNEL_STACK);
    map_page((uint64_t)cpu->entry, allocate(PAGE_SIZE), false, true);
    cpu->entry->cpu = cpu;
    write_msr(MSR_GS_BASE, permits);

    write_msr(MSR_STAR, (uint64_t)(USER_DATA - 8) << 48 | (uint64_t)KERNEL_CODE << 32);
    write_msr(MSR_FLAG_MASK, 0x44700); // trap, interrupt, direction, nested task, alignment check

    cpu->idle.cpu = cpu;
    cpu->idle.log = cpu->order;
    cpu->idle.id = RP_NONE;
}

void set_syscall_entry(const char *entry)
{
    write_msr(MSR_LSTAR, (uint64_t)entry);
}
