// Takes threads off CPUs and puts others on, as the scheduler picks them.
//
// All of these need the kernel's stripe, and return with it, maybe on another CPU.
#pragma once

#include "kernel/launch.h"
#include "kernel/thread.h"

void make_runnable(struct thread *thread);
bool wake_thread(struct thread *thread); // out of its queue; false if it is null
bool wake_one(struct queue *queue);
bool wake_any(struct thread *self, struct queue *queue); // the one that the scheduler chooses
void wake_all(struct queue *queue);
void cut_wait_short(struct thread *thread); // as its deadline would
void expire_timers(uint64_t now_ns);

bool block(struct thread *self, struct queue *queue, uint64_t deadline); // false on a timeout
void give_way(struct thread *self, enum reason reason);
void leave_cpu(struct thread *self, enum reason reason);
void switch_to(struct thread *self, struct thread *next, enum reason reason);

void load_thread(struct cpu *cpu,
                 struct thread *next); // into the CPU's registers, but for its stack
