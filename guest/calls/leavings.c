// Lists every file and folder at the end of a run, each folder before what it holds.
#include "calls/leavings.h"

#include "calls/nodes.h"
#include "kernel/launch.h"

#define NO_ORIGIN UINT64_MAX
#define IS_FOLDER 040000

// Its name follows, and then its bytes, unless they are still those at `origin` on the disk.
struct left_file {
    uint64_t size, origin;
    uint16_t mode, depth, name_length, unused;
};

static void log_entry(struct thread *self, const struct entry *entry, unsigned depth)
{
    struct node *node = entry->node;
    bool is_folder = node->kind == NODE_FOLDER;
    if ((!is_folder && node->kind != NODE_FILE) || node == streams[0])
        return;
    bool is_as_given = node->disk_size && !node->is_changed;
    struct left_file head = {node->size,
                             is_as_given ? node->disk_offset : NO_ORIGIN,
                             node->mode | (is_folder ? IS_FOLDER : 0),
                             depth,
                             entry->length,
                             0};
    rp_log_io(self->log, CHANNEL_FILES, &head, sizeof head);
    rp_log_io(self->log, CHANNEL_FILES, entry->name, entry->length);
    for (uint64_t at = 0; !is_as_given && at < node->size; at += RP_MAX_TRANSFER) {
        size_t piece = min(node->size - at, RP_MAX_TRANSFER);
        read_contents(self->cpu, node, at, (uint8_t *)self->cpu->transfer, piece);
        rp_log_io(self->log, CHANNEL_FILES, self->cpu->transfer, piece);
    }
}

static const struct entry *entry_of(const struct node *folder)
{
    const struct entry *entry = folder->parent->entries;
    while (entry->node != folder)
        entry = entry->next;
    return entry;
}

void log_files_left(struct thread *self)
{
    const struct node *folder = root_folder();
    const struct entry *entry = folder ? folder->entries : NULL;
    for (unsigned depth = 0; entry || depth;) {
        if (!entry) {
            entry = entry_of(folder)->next;
            folder = folder->parent;
            depth--;
            continue;
        }
        log_entry(self, entry, depth);
        if (entry->node->kind == NODE_FOLDER) {
            folder = entry->node;
            entry = folder->entries;
            depth++;
        } else {
            entry = entry->next;
        }
    }
}
