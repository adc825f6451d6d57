// The calls that read, write and describe an open file.
#pragma once

#include "calls/descriptors.h"

struct stat {
    uint64_t device, number, links;
    uint32_t mode, user, group;
    uint64_t special, size, block_size, blocks;
    struct timespec accessed, modified, changed;
    uint64_t unused[3];
};

struct statfs {
    uint64_t type, block_size, blocks, free_blocks, available_blocks, nodes, free_nodes;
    uint64_t id, longest_name, fragment_size, flags, unused[4];
};

int64_t describe_node(struct call *call, const struct node *node);

int64_t fill_with_entropy(struct call *call);
int64_t read_file(struct call *call);
int64_t write_file(struct call *call);
int64_t seek_file(struct call *call);
int64_t list_folder(struct call *call);
int64_t describe_file(struct call *call);
int64_t describe_file_system(struct call *call);
int64_t truncate_file(struct call *call);
int64_t reserve_room(struct call *call);
int64_t set_file_mode(struct call *call);
