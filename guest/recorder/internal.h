// What the recorder's files share, and a kernel has no use for.
#pragma once

#include "recorder.h"

#define RP_SLOW __attribute__((noinline)) // the rare half of an inline function

extern unsigned rp_running;
extern const int64_t rp_never; // a word to wait on for ever, with a value above 0

// The harness may read memory as soon as it hears of it, so no store may move past this.
RP_INLINE void rp_out8(uint16_t port, uint8_t value)
{
    __asm__ volatile("outb %0, %1" : : "a"(value), "Nd"(port) : "memory");
}

RP_INLINE uint8_t rp_in8(uint16_t port)
{
    uint8_t value;
    __asm__ volatile("inb %1, %0" : "=a"(value) : "Nd"(port));
    return value;
}

RP_INLINE size_t rp_event_size(void)
{
    return 8 + (rp_config.cpus / 2 + 1) * 8;
}

_Noreturn void rp_halt(void);

// Waits until *word >= value. Whoever makes that so calls rp_wake_waiters(stripe), if there is one.
void rp_wait(struct rp_cpu *cpu, struct rp_stripe *stripe, const int64_t *word, int64_t value);
void rp_await_turn(struct rp_cpu *cpu);
void rp_await_harness(void); // for a while, as rp_port_sleep does
void rp_pass_turn(struct rp_cpu *cpu);
// At each step of a replay that is off its schedule. Returns what a signal there would be.
uint32_t rp_step_off_schedule(struct rp_cpu *cpu);

void rp_open_ring(struct rp_cpu *cpu, uint8_t *ring);
size_t rp_entry_size(enum rp_lane lane);
void rp_send_part(struct rp_cpu *cpu, const struct rp_part *part);
void rp_collect_acknowledgements(void);

void rp_open_schedule(struct rp_cpu *cpu);
void rp_close_schedule(struct rp_cpu *cpu);

void rp_hash_state(uint8_t state[RP_DIGEST_SIZE]);
