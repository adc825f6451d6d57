// Files and folders. The scenario's are read from a device when they are needed, and a replay gets
// those bytes as inputs instead.
#include "calls/nodes.h"

#include "calls/policy.h"
#include "kernel/launch.h"
#include "kernel/log.h"

#define NAME(text) ((struct resource){text, sizeof text - 1, true})
#define CHANGE_NS 1000

_Static_assert(sizeof(struct node) <= MOST_IN_CELL && sizeof(struct entry) <= MOST_IN_CELL,
               "too large");

static struct launch_file *given;
static uint16_t disk;
static unsigned home_depth = 1; // so that "../x" has somewhere to lie

RUN_STATE struct node *streams[3];
static RUN_STATE struct node *root, *home, *current;
static RUN_STATE uint32_t nodes_made;
static RUN_STATE uint64_t changes;
RUN_STATE uint64_t name_changes;

static bool begins(struct resource text, const char *start, size_t length)
{
    for (size_t at = 0; at < length; at++)
        if (at == text.length || text.name[at] != start[at])
            return false;
    return true;
}

static bool is_same(struct resource text, const char *other, size_t length)
{
    return text.length == length && begins(text, other, length);
}

static struct resource name_of(const struct launch_file *file)
{
    struct resource name = {file->name, 0, true};
    while (name.length < RP_MAX_PATH && name.name[name.length])
        name.length++;
    return name;
}

void load_files(void)
{
    given = allocate(launch.file_count * sizeof *given);
    read_after_launch(0, given, launch.file_count * sizeof *given);
    disk = rp_file_find("opt/ringprint/disk");
    for (unsigned index = 0; index < launch.file_count; index++) {
        struct resource name = name_of(&given[index]);
        for (unsigned depth = 1; begins(name, "../", 3); name.name += 3, name.length -= 3)
            home_depth = max(home_depth, depth), depth++;
    }
}

// Reading the clock would be an input at each write, and would tell what a policy may deny.
void touch(struct node *node)
{
    node->modified_ns = (policy ? 0 : launch.epoch_ns) + ++changes * CHANGE_NS;
}

struct node *make_node(enum node_kind kind, uint32_t mode)
{
    struct node *node = take_cell();
    node->kind = kind;
    node->mode = mode & 07777;
    node->number = ++nodes_made;
    node->parent = node;
    touch(node);
    return node;
}

void release_node(struct node *node)
{
    if (node->links || node->users || node->store.mappings)
        return;
    clear_store(&node->store, 0);
    give_cell(node);
}

static struct node *make_given(const struct launch_file *file)
{
    struct node *node = make_node(NODE_FILE, 0644);
    node->disk_offset = file->offset;
    node->size = node->disk_size = file->size;
    return node;
}

void make_streams(void)
{
    for (unsigned index = 0; index < 3 && !streams[2]; index++) {
        streams[index] = index ? make_node(NODE_CONSOLE, 0600) : make_given(&given[0]);
        streams[index]->users = 1;
    }
}

static void find_entry(struct place *place)
{
    struct node *folder = place->folder;
    place->link = NULL;
    if (!place->name.length || is_same(place->name, ".", 1)) {
        place->node = folder;
    } else if (is_same(place->name, "..", 2)) {
        place->node = folder->parent;
    } else {
        struct entry **link = &folder->entries;
        while (*link && !is_same(place->name, (*link)->name, (*link)->length))
            link = &(*link)->next;
        place->link = link;
        place->node = *link ? (*link)->node : NULL;
    }
}

void add_entry(const struct place *place, struct node *node)
{
    struct entry *entry = take_cell(), **end = &place->folder->entries;
    while (*end)
        end = &(*end)->next;
    *end = entry;
    entry->node = node;
    entry->place = 2 + place->folder->entries_made++;
    entry->length = place->name.length;
    memcpy(entry->name, place->name.name, entry->length);
    node->links++;
    node->parent = place->folder;
    name_changes++;
    touch(place->folder);
}

void remove_entry(const struct place *place)
{
    struct entry *entry = *place->link;
    *place->link = entry->next;
    give_cell(entry);
    name_changes++;
    if (!--place->node->links)
        place->node->parent = place->node;
    touch(place->folder);
    release_node(place->node);
}

static int walk(struct node *from, struct resource path, struct place *place, bool makes_folders)
{
    const char *at = path.name, *end = at + path.length;
    if (at == end)
        return -ENOENT;
    place->node = *at == '/' ? root : from;
    do {
        if (place->node->kind != NODE_FOLDER)
            return -ENOTDIR;
        if (!place->node->links)
            return -ENOENT;
        while (at < end && *at == '/')
            at++;
        *place = (struct place){.folder = place->node, .name.name = at};
        for (; at < end && *at != '/'; at++, place->name.length++)
            if (!*at)
                return -ENOENT;
        for (; at < end && *at == '/'; at++)
            place->wants_folder = true;
        find_entry(place);
        if (!place->node && place->wants_folder && makes_folders)
            add_entry(place, place->node = make_node(NODE_FOLDER, 0755));
    } while (at < end && place->node);
    if (at < end)
        return -ENOENT;
    return place->wants_folder && place->node && place->node->kind != NODE_FOLDER ? -ENOTDIR : 0;
}

// Makes the folders on the way. Returns what the path then names.
static struct node *plant(struct node *from, struct resource path, struct node *node)
{
    struct place place;
    if (walk(from, path, &place, true))
        return NULL;
    if (!place.node)
        add_entry(&place, place.node = node);
    return place.node;
}

struct node *root_folder(void)
{
    return root;
}

// Most runs of a search never name a file, so the tree is made when one does.
struct node *current_folder(void)
{
    if (current)
        return current;
    make_streams();
    home = root = make_node(NODE_FOLDER, 0755);
    root->links = 1;
    if (settings.is_direct)
        home = plant(root, name_of(&given[launch.file_count - 1]), NULL);
    for (unsigned depth = 0; !settings.is_direct && depth < home_depth; depth++)
        home = plant(home, NAME("program-folder/"), NULL);
    for (const struct launch_file *file = given + 1; file < given + launch.file_count; file++)
        plant(home, name_of(file), make_given(file));
    plant(root, NAME("tmp/"), NULL);
    plant(root, NAME("dev/shm/"), NULL);
    plant(root, NAME("dev/null"), make_node(NODE_NULL, 0666));
    plant(root, NAME("dev/zero"), make_node(NODE_ZERO, 0666));
    plant(root, NAME("dev/random"), make_node(NODE_RANDOM, 0666));
    plant(root, NAME("dev/urandom"), make_node(NODE_RANDOM, 0666));
    plant(root, NAME("dev/stdin"), streams[0]);
    plant(root, NAME("dev/stdout"), streams[1]);
    plant(root, NAME("dev/stderr"), streams[2]);
    home->users = 2;
    return current = home;
}

void enter_folder(struct node *folder)
{
    folder->users++;
    current->users--;
    release_node(current);
    current = folder;
}

int look_up(struct node *from, struct resource path, struct place *place)
{
    current_folder();
    return walk(from, path, place, false);
}

// With a slash after each name, the root's too.
int absolute_name(const struct node *folder, char *text)
{
    char names[RP_MAX_PATH], *end = names + sizeof names, *start = end;
    if (!folder->links)
        return -ENOENT;
    for (*--start = '/'; folder != root; folder = folder->parent) {
        const struct entry *entry = folder->parent->entries;
        while (entry->node != folder)
            entry = entry->next;
        if (start - names <= entry->length)
            return -ENAMETOOLONG;
        memcpy(start -= entry->length, entry->name, entry->length);
        *--start = '/';
    }
    memcpy(text, start, end - start);
    return end - start;
}

static int append(char *text, int length, struct resource more)
{
    if (length < 0 || length + more.length > RP_MAX_PATH)
        return -ENAMETOOLONG;
    memcpy(text + length, more.name, more.length);
    return length + more.length;
}

// So that a file has one name for a policy, whichever folder the program names it from.
int name_from_home(const struct node *from, struct resource path, char *text)
{
    current_folder();
    bool is_absolute = begins(path, "/", 1);
    if (from == home && !is_absolute)
        return append(text, 0, path);
    char whole[RP_MAX_PATH];
    int length = is_absolute
                     ? append(whole, 0, path)
                     : append(whole, absolute_name(from, whole), without_leading_dots(path));
    if (length < 0)
        return length;
    struct resource name = {whole, length, true};
    int skipped = absolute_name(home, text);
    if (skipped < 0 || !begins(name, text, min(skipped, max(length, skipped - 1))))
        return append(text, 0, name);
    if (skipped >= length)
        return append(text, 0, NAME("."));
    return append(text, 0, (struct resource){whole + skipped, length - skipped, true});
}

static void read_disk(struct cpu *cpu, struct node *node, uint64_t offset, uint8_t *to, size_t size)
{
    size_t held = min(size, node->disk_size - min(offset, node->disk_size));
    if (held && !rp_replaying())
        rp_file_read(disk, node->disk_offset + offset, to, held);
    if (held && is_logging())
        rp_input(cpu->order, to, held);
    memset(to + held, 0, size - held);
}

void read_contents(struct cpu *cpu, struct node *node, uint64_t offset, uint8_t *to, size_t size)
{
    for (size_t piece; size; offset += piece, to += piece, size -= piece) {
        piece = min(size, PAGE_SIZE - offset % PAGE_SIZE);
        const uint8_t *page = stored_page(&node->store, offset, false);
        if (page)
            memcpy(to, page + offset % PAGE_SIZE, piece);
        else
            read_disk(cpu, node, offset, to, piece);
    }
}

void load_contents(struct cpu *cpu, struct node *node, uint64_t offset, uint64_t size)
{
    node->is_changed = true;
    for (uint64_t at = offset & -PAGE_SIZE; at < min(offset + size, node->disk_size);
         at += PAGE_SIZE)
        if (!stored_page(&node->store, at, false))
            read_disk(cpu, node, at, stored_page(&node->store, at, true), PAGE_SIZE);
}

void write_contents(struct cpu *cpu, struct node *node, uint64_t offset, const uint8_t *from,
                    size_t size)
{
    load_contents(cpu, node, offset, size);
    for (size_t piece; size; offset += piece, from += piece, size -= piece) {
        piece = min(size, PAGE_SIZE - offset % PAGE_SIZE);
        memcpy(stored_page(&node->store, offset, true) + offset % PAGE_SIZE, from, piece);
    }
}

int64_t resize(struct call *call, struct node *node, int64_t size)
{
    if (node->kind != NODE_FILE || size < 0)
        return node->kind == NODE_FOLDER ? -EISDIR : -EINVAL;
    if ((uint64_t)size > MAX_STORE_SIZE)
        return -EFBIG;
    if ((uint64_t)size < node->size) {
        if (node->store.mappings && !call->is_alone)
            return MUST_BE_ALONE;
        clear_store(&node->store, size);
        node->disk_size = min(node->disk_size, (uint64_t)size);
    }
    node->size = size;
    node->is_changed = true;
    touch(node);
    return 0;
}
