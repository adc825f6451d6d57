// What a debugger needs of the plugin. engines/interleaved/tape.py has the other end.
#pragma once

#include "plugin.h"

// tasks.c: follows a Linux command's threads, and keeps their registers while they do not run.

enum {
    MAX_TASKS = 4096,
    REGISTER_BYTES = 608
};

struct task {
    uint64_t space, fs_base; // these two tell it from the others
    uint64_t number, process;
    uint64_t first_stack;    // where its program found its arguments
    uint64_t born, last_ran; // counts: of its process's first instruction, and after its own last
    int64_t call;            // by which it last entered the kernel, or -1
    uint32_t tid;            // if steering has learned it
    uint8_t cpu, is_running, is_gone, is_listed;
    uint8_t registers[REGISTER_BYTES];
};

extern struct tasks {
    bool is_on;
    uint64_t count, made, processes;
    uint64_t fork_return, forked_stack; // of the latest fork
    struct task *on[MAX_CPUS];          // in its own code
    struct task all[MAX_TASKS];
} tasks;

struct task *task_find(vcpu *cpu); // whose memory and thread pointer the vCPU has, if anyone's
void task_parks(vcpu *cpu);        // before steering puts its registers aside
void tasks_send(void);

// At the start of a block. The first returns NULL for the launcher.
struct task *task_in_program(vcpu *cpu, unsigned block_length);
void task_in_kernel(vcpu *cpu, unsigned block_length);

// lookout.c: notes the instructions that a debugger asks about.

void lookout_start(uint64_t scope);
enum stop lookout_run(uint64_t until);
void lookout_watch_first(block *translated);
void lookout_watch_last(block *translated);
bool lookout_wants_stop(void);
