// The file system, which lies in the guest's memory. All of it needs the kernel's stripe.
#pragma once

#include "calls/call.h"
#include "kernel/pages.h"

#define PIPE_CAPACITY (16 * PAGE_SIZE)

enum node_kind {
    NODE_FILE,
    NODE_FOLDER,
    NODE_CONSOLE,
    NODE_NULL,
    NODE_ZERO,
    NODE_RANDOM,
    NODE_PIPE,
    NODE_SOCKET,  // one direction of a pair
    NODE_COUNTER, // of eventfd
};

struct node {
    struct store store; // first, so that a region's store is its node
    enum node_kind kind;
    uint32_t number, mode;
    uint32_t links, users; // names, and whatever else keeps it
    uint64_t size, modified_ns;
    struct queue waiters;
    struct file_lock *locks;

    // A file that the scenario gave has its first bytes on the disk, but for the pages in `store`.
    uint64_t disk_offset, disk_size;
    bool is_changed; // or may be, through a mapping

    struct node *parent; // of a folder
    struct entry *entries;
    uint64_t entries_made;

    uint64_t head; // of a pipe: where its `size` bytes start
    uint32_t readers, writers;
};

struct entry {
    struct entry *next;
    struct node *node;
    uint64_t place; // grows along a folder's list, from 2
    uint8_t length;
    char name[RP_MAX_PATH];
};

// Where a path leads.
struct place {
    struct node *folder, *node; // the node is null if the folder has no such name
    struct entry **link;        // to its entry, or the list's end. Null for "/", "." and ".."
    struct resource name;
    bool wants_folder; // the path ends with a slash
};

extern struct node *streams[3]; // stdin, stdout and stderr, after make_streams
extern uint64_t name_changes;   // how many entries have been added or removed

void load_files(void);
void make_streams(void);
struct node *make_node(enum node_kind kind, uint32_t mode);
void release_node(struct node *node); // frees it if nothing keeps it
void touch(struct node *node);

struct node *root_folder(void); // null until the program names a file
struct node *current_folder(void);
void enter_folder(struct node *folder);
int look_up(struct node *from, struct resource path, struct place *place);
void add_entry(const struct place *place, struct node *node);
void remove_entry(const struct place *place);

// These write at most RP_MAX_PATH bytes, and return their number or -ENAMETOOLONG.
int absolute_name(const struct node *folder, char *text);
int name_from_home(const struct node *from, struct resource path, char *text);

// A file's contents. While it is mapped, these need the other CPUs stopped.
void read_contents(struct cpu *cpu, struct node *node, uint64_t offset, uint8_t *to, size_t size);
void write_contents(struct cpu *cpu, struct node *node, uint64_t offset, const uint8_t *from,
                    size_t size);
void load_contents(struct cpu *cpu, struct node *node, uint64_t offset, uint64_t size);
int64_t resize(struct call *call, struct node *node, int64_t size);
