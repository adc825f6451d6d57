// Opens, makes, moves and removes files by name. There are no symbolic links, and modes are kept
// but refuse nothing, as for root.
#include "calls/paths.h"

#include "calls/policy.h"
#include "kernel/launch.h"

enum {
    X_OK = 1,
    RENAME_NOREPLACE = 1,
    AT_REMOVEDIR = 0x200,
    AT_EMPTY_PATH = 0x1000,
    UTIME_NOW = (1 << 30) - 1,
    UTIME_OMIT = (1 << 30) - 2,
};

static RUN_STATE uint32_t creation_mask = 022;

static bool is_absolute(const struct path *path)
{
    return path->text.length && path->text.name[0] == '/';
}

// Null for a descriptor that is not open.
static struct node *start_of(const struct path *path)
{
    if (path->folder == AT_FDCWD || is_absolute(path))
        return current_folder();
    const struct file *file = file_of(path->folder);
    return file ? file->node : NULL;
}

void name_paths(struct call *call)
{
    static char names[2][RP_MAX_PATH];
    for (unsigned index = 0; index < call->path_count; index++) {
        struct path *path = &call->paths[index];
        const struct node *start = start_of(path);
        int length = 0;
        if (path->text.length && start && start->kind == NODE_FOLDER)
            length = name_from_home(start, path->text, names[index]);
        path->name = (struct resource){names[index], max(length, 0), true};
        if (!path->text.length && path->folder != AT_FDCWD)
            path->name = resource_of(file_of(path->folder), path->folder);
    }
}

// By its last part alone, which is the same however a path is spelt.
static uint64_t key_of(struct resource path)
{
    while (path.length && path.name[path.length - 1] == '/')
        path.length--;
    uint64_t hash = 0;
    while (path.length && path.name[--path.length] != '/')
        hash = (hash ^ path.name[path.length]) * 0x9e3779b97f4a7c15;
    return KEY_NAMES + (hash >> 32) % (KEY_NODES - KEY_NAMES);
}

void note_names(const struct call *call, bool has_changed)
{
    for (unsigned index = 0; observer.edge && index < call->path_count; index++) {
        note_edge(call->self, key_of(call->paths[index].text), false);
        if (has_changed)
            note_edge(call->self, key_of(call->paths[index].text), true);
    }
}

static int find(const struct path *path, struct place *place)
{
    struct node *start = start_of(path);
    return start ? look_up(start, path->text, place) : -EBADF;
}

static int find_existing(const struct path *path, struct place *place)
{
    return find(path, place) ?: place->node ? 0 : -ENOENT;
}

// The node of a call's one path. An empty path may stand for the descriptor beside it.
static int find_node(const struct call *call, struct node **node, bool may_be_empty)
{
    const struct path *path = &call->paths[0];
    struct place place = {.node = start_of(path)};
    int error = may_be_empty && !path->text.length && place.node ? 0 : find_existing(path, &place);
    *node = place.node;
    return error;
}

int64_t open_path(struct call *call)
{
    uint32_t flags = call->flags;
    struct place place;
    int64_t error = has_free_descriptors(1) ? find(&call->paths[0], &place) : -EMFILE;
    if (error)
        return error;
    struct node *node = place.node;
    if (!node && (!(flags & O_CREAT) || place.wants_folder))
        return flags & O_CREAT ? -EISDIR : -ENOENT;
    if (!node) {
        add_entry(&place, node = make_node(NODE_FILE, call->mode & ~creation_mask));
    } else if (flags & O_CREAT && flags & O_EXCL) {
        return -EEXIST;
    } else if (node->kind != NODE_FOLDER && flags & O_DIRECTORY) {
        return -ENOTDIR;
    } else if (flags & O_TMPFILE) {
        node = make_node(NODE_FILE, call->mode & ~creation_mask);
    } else if (node->kind == NODE_FOLDER && flags & (O_ACCMODE | O_CREAT)) {
        return -EISDIR;
    } else if (node->kind == NODE_FILE && flags & O_TRUNC && (error = resize(call, node, 0))) {
        return error;
    }
    return open_node(node, node, flags, without_leading_dots(call->paths[0].name));
}

int64_t describe_path(struct call *call)
{
    struct node *node;
    return find_node(call, &node, call->flags & AT_EMPTY_PATH) ?: describe_node(call, node);
}

int64_t check_access(struct call *call)
{
    struct node *node;
    int error = find_node(call, &node, false);
    return error ?: call->mode & X_OK && !(node->mode & 0111) ? -EACCES : 0;
}

int64_t find_path(struct call *call)
{
    struct node *node;
    return find_node(call, &node, false);
}

int64_t describe_file_system_at(struct call *call)
{
    return find_path(call) ?: describe_file_system(call);
}

int64_t read_link(struct call *call)
{
    return find_path(call) ?: -EINVAL;
}

int64_t truncate_path(struct call *call)
{
    struct node *node;
    return find_node(call, &node, false) ?: resize(call, node, call->offset);
}

int64_t set_path_mode(struct call *call)
{
    struct node *node;
    int error = find_node(call, &node, false);
    if (!error)
        node->mode = call->mode & 07777;
    return error;
}

// A node has one time, which is the second of the two.
int64_t set_times(struct call *call)
{
    const struct timespec *time = (const struct timespec *)call->buffer + 1;
    struct node *node;
    int error = find_node(call, &node, !call->arguments[1] || call->flags & AT_EMPTY_PATH);
    if (error || (call->in.size && time->nanoseconds == UTIME_OMIT))
        return error;
    if (!call->in.size || time->nanoseconds == UTIME_NOW)
        touch(node);
    else if (nanoseconds_of(time) < 0)
        return -EINVAL;
    else
        node->modified_ns = nanoseconds_of(time);
    return 0;
}

int64_t make_folder(struct call *call)
{
    struct place place;
    int error = find(&call->paths[0], &place);
    if (error || place.node)
        return error ?: -EEXIST;
    add_entry(&place, make_node(NODE_FOLDER, call->mode & ~creation_mask));
    return 0;
}

// Whether what is there may go, to a call that means a folder or one that does not.
static int check_removal(const struct place *place, bool means_folder)
{
    if ((place->node->kind == NODE_FOLDER) != means_folder)
        return means_folder ? -ENOTDIR : -EISDIR;
    return !place->link ? -EINVAL : place->node->entries ? -ENOTEMPTY : 0;
}

int64_t remove_path(struct call *call)
{
    struct place place;
    int error =
        find_existing(&call->paths[0], &place) ?: check_removal(&place, call->flags & AT_REMOVEDIR);
    if (!error)
        remove_entry(&place);
    return error;
}

int64_t remove_folder(struct call *call)
{
    call->flags = AT_REMOVEDIR;
    return remove_path(call);
}

static bool is_within(const struct node *folder, const struct node *outer)
{
    while (folder != outer && folder != folder->parent)
        folder = folder->parent;
    return folder == outer;
}

int64_t rename_path(struct call *call)
{
    struct place from, to;
    int error = find_existing(&call->paths[0], &from) ?: find(&call->paths[1], &to);
    if (error)
        return error;
    bool is_folder = from.node->kind == NODE_FOLDER;
    if (!from.link || !to.link)
        return -EBUSY;
    if (call->flags & ~RENAME_NOREPLACE || is_within(to.folder, from.node))
        return -EINVAL;
    if (to.node && call->flags)
        return -EEXIST;
    if (to.node == from.node)
        return 0;
    if (to.wants_folder && !is_folder)
        return -ENOTDIR;
    if (to.node && (error = check_removal(&to, is_folder)))
        return error;
    // The old name goes last, and is looked for anew, since its link may be in the entry that went.
    if (to.node)
        remove_entry(&to);
    add_entry(&to, from.node);
    look_up(from.folder, from.name, &from);
    remove_entry(&from);
    return 0;
}

int64_t link_path(struct call *call)
{
    struct place from, to;
    int error = find_existing(&call->paths[0], &from) ?: find(&call->paths[1], &to);
    if (error || to.node)
        return error ?: -EEXIST;
    if (from.node->kind == NODE_FOLDER)
        return -EPERM;
    if (to.wants_folder)
        return -ENOENT;
    add_entry(&to, from.node);
    return 0;
}

int64_t change_folder(struct call *call)
{
    struct node *node = call->file ? call->file->node : NULL;
    int error = node ? 0 : find_node(call, &node, false);
    if (error || node->kind != NODE_FOLDER)
        return error ?: -ENOTDIR;
    enter_folder(node);
    return 0;
}

int64_t name_current_folder(struct call *call)
{
    char *text = call->buffer;
    int length = absolute_name(current_folder(), text);
    if (length < 0)
        return length;
    length += length == 1; // only the root keeps its last slash
    text[length - 1] = '\0';
    call->channel = CHANNEL_OTHER;
    return (size_t)length <= call->out.size ? length : -ERANGE;
}

int64_t set_creation_mask(struct call *call)
{
    uint32_t old = creation_mask;
    creation_mask = call->mode & 0777;
    return old;
}
