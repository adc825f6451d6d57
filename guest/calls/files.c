// Reads, writes and describes open files.
#include "calls/files.h"

#include "calls/pipes.h"
#include "kernel/launch.h"

_Static_assert(sizeof(struct stat) == 144, "Linux's layout");

#define TMPFS_MAGIC 0x01021994

enum {
    SEEK_DATA = 3,
    SEEK_HOLE = 4,
};

static RUN_STATE uint64_t draws; // of entropy

// The upper bits of a mode, and also a folder entry's type.
static const uint8_t formats[] = {
    [NODE_FILE] = 8,   [NODE_FOLDER] = 4, [NODE_CONSOLE] = 1, [NODE_NULL] = 2,    [NODE_ZERO] = 2,
    [NODE_RANDOM] = 2, [NODE_PIPE] = 1,   [NODE_SOCKET] = 12, [NODE_COUNTER] = 0,
};

int64_t fill_with_entropy(struct call *call)
{
    for (size_t done = 0; done < call->out.size; done += 8) {
        uint64_t state = launch.seed ^ ++draws * 0xd1342543de82ef95;
        if (!launch.seeded_entropy)
            state ^= launch.host_entropy + __builtin_ia32_rdtsc();
        ((uint64_t *)call->buffer)[done / 8] = next_random(&state);
    }
    if (!launch.seeded_entropy)
        rp_input(call->self->cpu->order, call->buffer, call->out.size);
    call->channel = CHANNEL_ENTROPY;
    return call->out.size;
}

// The channels of the standard streams are theirs alone, whatever descriptors they have.
static uint16_t channel_of(const struct call *call)
{
    int stream = stream_of(call->file->node);
    return stream >= 0 ? (uint64_t)stream : call->descriptor < 3 ? CHANNEL_OTHER : call->descriptor;
}

static bool can_seek(const struct node *node)
{
    return node->kind != NODE_CONSOLE && node->kind < NODE_PIPE;
}

static int64_t check_transfer(struct call *call, bool is_allowed)
{
    const struct node *node = call->file->node;
    call->channel = channel_of(call);
    if (!is_allowed && node->kind != NODE_SOCKET)
        return -EBADF;
    if (call->has_offset && (!can_seek(node) || (int64_t)call->offset < 0))
        return can_seek(node) ? -EINVAL : -ESPIPE;
    return node->store.mappings && !call->is_alone ? MUST_BE_ALONE : 0;
}

static int64_t read_bytes(struct call *call, struct node *node)
{
    uint64_t *offset = call->has_offset ? &call->offset : &call->file->offset;
    size_t size = min(call->out.size, node->size - min(*offset, node->size));
    read_contents(call->self->cpu, node, *offset, call->buffer, size);
    *offset += size;
    return size;
}

int64_t read_file(struct call *call)
{
    struct node *node = call->file->node;
    int64_t result = check_transfer(call, call->file->may_read);
    if (result)
        return result;
    switch (node->kind) {
    case NODE_FOLDER:
        return -EISDIR;
    case NODE_CONSOLE:
    case NODE_NULL:
        return 0;
    case NODE_ZERO:
        memset(call->buffer, 0, call->out.size);
        return call->out.size;
    case NODE_RANDOM:
        return fill_with_entropy(call);
    default:
        result = node->kind == NODE_FILE ? read_bytes(call, node) : read_pipe(call);
        if (result >= 0)
            note_edge(call->self, KEY_NODES + node->number, false);
        return result;
    }
}

static int64_t write_bytes(struct call *call, struct node *node)
{
    struct file *file = call->file;
    uint64_t *offset = call->has_offset ? &call->offset : &file->offset, size = call->in.size;
    if (!size)
        return 0;
    if (file->flags & O_APPEND)
        *offset = node->size;
    if (*offset + size > MAX_STORE_SIZE)
        return -EFBIG;
    write_contents(call->self->cpu, node, *offset, call->buffer, size);
    *offset += size;
    node->size = max(node->size, *offset);
    touch(node);
    return size;
}

// What goes to the console leaves after its event, in syscall.c.
int64_t write_file(struct call *call)
{
    struct node *node = call->file->sink;
    int64_t result = check_transfer(call, call->file->may_write);
    if (result || (node->kind != NODE_FILE && node->kind < NODE_PIPE))
        return result ?: (int64_t)call->in.size;
    result = node->kind == NODE_FILE ? write_bytes(call, node) : write_pipe(call);
    if (result >= 0)
        note_edge(call->self, KEY_NODES + node->number, true);
    return result;
}

int64_t seek_file(struct call *call)
{
    struct file *file = call->file;
    uint32_t whence = call->arguments[2];
    const uint64_t origins[] = {0, file->offset, file->node->size};
    if (!can_seek(file->node))
        return -ESPIPE;
    if (whence == SEEK_DATA || whence == SEEK_HOLE) { // a file has no holes to tell of
        if (call->offset >= file->node->size)
            return -ENXIO;
        return file->offset = whence == SEEK_DATA ? call->offset : file->node->size;
    }
    if (whence > 2 || (int64_t)(origins[whence] + call->offset) < 0)
        return -EINVAL;
    return file->offset = origins[whence] + call->offset;
}

// Adds an entry to the answer of getdents, unless the program has had it. False if there is no
// room.
static bool list(struct call *call, size_t *used, uint64_t place, const struct node *node,
                 const char *name, size_t length)
{
    struct {
        uint64_t number, next_place;
        uint16_t size;
        uint8_t type;
        char name[];
    } *listed = (void *)((char *)call->buffer + *used);
    size_t size = (offsetof(typeof(*listed), name) + length + 8) & -8ul;
    if (place < call->file->offset)
        return true;
    if (*used + size > call->out.size)
        return false;
    memset(listed, 0, size);
    listed->number = node->number;
    listed->next_place = call->file->offset = place + 1;
    listed->size = size;
    listed->type = formats[node->kind];
    memcpy(listed->name, name, length);
    *used += size;
    return true;
}

int64_t list_folder(struct call *call)
{
    const struct node *folder = call->file->node;
    if (folder->kind != NODE_FOLDER)
        return -ENOTDIR;
    size_t used = 0;
    bool fits =
        list(call, &used, 0, folder, ".", 1) && list(call, &used, 1, folder->parent, "..", 2);
    for (const struct entry *entry = folder->entries; entry && fits; entry = entry->next)
        fits = list(call, &used, entry->place, entry->node, entry->name, entry->length);
    call->channel = channel_of(call);
    return used || fits ? (int64_t)used : -EINVAL;
}

int64_t describe_node(struct call *call, const struct node *node)
{
    struct timespec time = {node->modified_ns / NS_PER_S, node->modified_ns % NS_PER_S};
    uint64_t size = node->kind == NODE_FILE ? node->size : 0;
    struct stat *answer = memset(call->buffer, 0, sizeof *answer);
    answer->device = 1;
    answer->number = node->number;
    answer->links = stream_of(node) >= 0 ? 1 : node->links;
    answer->mode = formats[node->kind] << 12 | node->mode;
    answer->size = size;
    answer->block_size = PAGE_SIZE;
    answer->blocks = (size + 511) / 512;
    answer->accessed = answer->modified = answer->changed = time;
    note_edge(call->self, KEY_NODES + node->number, false);
    return 0;
}

int64_t describe_file(struct call *call)
{
    return describe_node(call, call->file->node);
}

// It always seems empty: how many pages are really taken may differ in a replay.
int64_t describe_file_system(struct call *call)
{
    uint64_t pages = launch.memory_size / PAGE_SIZE;
    *(struct statfs *)call->buffer = (struct statfs){
        TMPFS_MAGIC, PAGE_SIZE, pages, pages, pages, pages, pages, .longest_name = RP_MAX_PATH,
        PAGE_SIZE};
    return 0;
}

int64_t truncate_file(struct call *call)
{
    return call->file->may_write ? resize(call, call->file->node, call->offset) : -EINVAL;
}

int64_t reserve_room(struct call *call)
{
    struct node *node = call->file->node;
    int64_t start = call->offset, size = call->arguments[3];
    if (!call->file->may_write)
        return -EBADF;
    if (call->flags || start < 0 || size <= 0)
        return call->flags ? -EOPNOTSUPP : -EINVAL;
    return resize(call, node, max(node->size, min((uint64_t)start + size, MAX_STORE_SIZE + 1)));
}

int64_t set_file_mode(struct call *call)
{
    call->file->node->mode = call->mode & 07777;
    return 0;
}
