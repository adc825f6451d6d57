// Starting and waking CPUs, the tick, and the host's time. The run sees none of it.
#pragma once

#include "kernel/cpu.h"

void start_apic(void);
void wake_on_acknowledgements(void);
void start_other_cpus(void);
void start_clock(void);
uint64_t host_clock_ns(void); // since start_clock
void on_apic_interrupt(struct cpu *cpu, const struct frame *frame);
void nap(uint64_t most_ns);
void jitter(void); // a short nap of random length
