// Stdin and the scenario's files, and the descriptors that stand for them.
#pragma once

#include "kernel/cpu.h"

// What a call reaches outside the program.
struct resource {
    const char *name; // empty for a path that cannot be read or a descriptor that is not open
    size_t length;
    bool is_file;
};

void load_files(void);
struct resource without_leading_dots(struct resource path); // the name that open looks up

// These need the kernel's stripe.
int64_t open_file(const char *path, size_t length, uint64_t flags);
int64_t close_file(uint64_t descriptor);
int64_t seek_file(uint64_t descriptor, int64_t offset, uint64_t whence);
int64_t read_file(struct cpu *cpu, uint64_t descriptor, size_t size); // into cpu->transfer
struct resource resource_of(uint64_t descriptor);
