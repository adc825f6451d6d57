// The table of descriptors, and the calls that are about a descriptor and not its file.
#include "calls/descriptors.h"

#include "calls/file_locks.h"
#include "kernel/dispatch.h"

enum {
    F_DUPFD,
    F_GETFD,
    F_SETFD,
    F_GETFL,
    F_SETFL,
    F_GETLK,
    F_SETLK,
    F_SETLKW,
    F_OFD_GETLK = 36,
    F_OFD_SETLK,
    F_OFD_SETLKW,
    F_DUPFD_CLOEXEC = 1030,
    F_SETPIPE_SZ,
    F_GETPIPE_SZ,
    FIONREAD = 0x541b,
    FIONBIO = 0x5421,
    LOCK_SH = 1,
    LOCK_EX = 2,
    LOCK_NB = 4,
    LOCK_UN = 8,
};

static RUN_TABLE struct descriptor {
    struct file *file;
    bool closes_on_exec; // only kept, to be read back
} descriptors[RP_MAX_DESCRIPTORS];
static RUN_STATE unsigned descriptors_used;
RUN_STATE struct queue pollers;

static void assign(unsigned number, struct file *file, bool closes_on_exec)
{
    descriptors_used = max(descriptors_used, number + 1);
    descriptors[number] = (struct descriptor){file, closes_on_exec};
    file->users++;
}

static struct file *make_file(struct node *node, struct node *sink, uint32_t flags)
{
    struct file *file = take_cell();
    *file = (struct file){node, sink, .flags = flags & (O_ACCMODE | O_APPEND | O_NONBLOCK)};
    file->may_read = (flags & O_ACCMODE) != O_WRONLY;
    file->may_write = flags & O_ACCMODE;
    node->users++;
    sink->users++;
    node->readers += file->may_read;
    sink->writers += file->may_write;
    return file;
}

struct file *file_of(uint64_t descriptor)
{
    if (!descriptors_used) {
        make_streams();
        for (unsigned index = 0; index < 3; index++)
            assign(index, make_file(streams[index], streams[index], index ? O_WRONLY : 0), false);
    }
    return descriptor < descriptors_used ? descriptors[descriptor].file : NULL;
}

static unsigned lowest_free(unsigned number)
{
    while (file_of(number))
        number++;
    return number;
}

bool has_free_descriptors(unsigned count)
{
    unsigned number = 0;
    while (count--)
        number = lowest_free(number) + 1;
    return number <= RP_MAX_DESCRIPTORS;
}

int open_node(struct node *node, struct node *sink, uint32_t flags, struct resource name)
{
    unsigned number = lowest_free(0);
    struct file *file = make_file(node, sink, flags);
    if ((file->length = name.length))
        file->name = memcpy(take_cell(), name.name, name.length);
    assign(number, file, flags & O_CLOEXEC);
    return number;
}

void wake_waiters(struct node *node)
{
    wake_all(&node->waiters);
    wake_all(&pollers);
}

void shut_file(struct file *file, bool reading, bool writing)
{
    file->node->readers -= reading && file->may_read;
    file->sink->writers -= writing && file->may_write;
    file->may_read &= !reading;
    file->may_write &= !writing;
    wake_waiters(file->node);
    wake_waiters(file->sink);
}

// Another thread can tell: by the end of its input, by a broken pipe, or by getting a lock.
void note_closing(struct thread *self, const struct file *file)
{
    if (file->node->kind >= NODE_PIPE || file->node->locks)
        note_edge(self, KEY_NODES + file->node->number, true);
    if (file->sink != file->node)
        note_edge(self, KEY_NODES + file->sink->number, true);
}

void release_file(struct file *file)
{
    if (--file->users)
        return;
    drop_locks(file->node, file);
    shut_file(file, true, true);
    file->node->users--;
    release_node(file->node);
    file->sink->users--;
    release_node(file->sink);
    if (file->name)
        give_cell(file->name);
    give_cell(file);
}

int stream_of(const struct node *node)
{
    return node == streams[0] ? 0 : node == streams[1] ? 1 : node == streams[2] ? 2 : -1;
}

struct resource resource_of(const struct file *file, uint64_t descriptor)
{
    static const struct resource names[] = {
        {"stdin", 5, false}, {"stdout", 6, false}, {"stderr", 6, false}};
    if (!file)
        return descriptor < 3 ? names[descriptor] : (struct resource){"", 0, true};
    if (stream_of(file->node) >= 0)
        return names[stream_of(file->node)];
    if (file->node->kind >= NODE_PIPE)
        return (struct resource){"<pipe>", 6, false};
    return (struct resource){file->name, file->length, true};
}

// As POSIX has it, closing any descriptor of a file drops the process's locks on it.
static void close_number(struct thread *self, uint64_t number)
{
    struct file *file = descriptors[number].file;
    note_closing(self, file);
    descriptors[number].file = NULL;
    drop_locks(file->node, NULL);
    release_file(file);
}

int64_t close_descriptor(struct call *call)
{
    close_number(call->self, call->descriptor);
    return 0;
}

static int64_t duplicate_from(struct file *file, uint32_t lowest, bool closes_on_exec)
{
    if (lowest >= RP_MAX_DESCRIPTORS)
        return -EINVAL;
    unsigned number = lowest_free(lowest);
    if (number == RP_MAX_DESCRIPTORS)
        return -EMFILE;
    assign(number, file, closes_on_exec);
    return number;
}

int64_t duplicate(struct call *call)
{
    return duplicate_from(call->file, 0, false);
}

int64_t duplicate_to(struct call *call)
{
    uint32_t number = call->arguments[1];
    if (number >= RP_MAX_DESCRIPTORS)
        return -EBADF;
    if (number == call->descriptor)
        return number;
    if (file_of(number))
        close_number(call->self, number);
    assign(number, call->file, call->flags & O_CLOEXEC);
    return number;
}

static bool is_about_locks(uint32_t command)
{
    return command - F_GETLK < 3 || command - F_OFD_GETLK < 3;
}

int prepare_fcntl(struct call *call)
{
    if (is_about_locks(call->flags))
        call->in = (struct span){call->arguments[2], sizeof(struct flock)};
    if (call->flags == F_GETLK || call->flags == F_OFD_GETLK)
        call->out = call->in;
    call->cancels = call->flags == F_SETLKW;
    return 0;
}

static int64_t control_lock(struct call *call)
{
    struct file *file = call->file;
    struct flock *asked = call->buffer;
    const int64_t origins[] = {0, file->offset, file->node->size};
    if (asked->whence > 2 || asked->type > F_UNLCK)
        return -EINVAL;
    int64_t start = origins[asked->whence] + asked->start + min(asked->length, 0);
    uint64_t length = asked->length < 0 ? -(uint64_t)asked->length : (uint64_t)asked->length;
    if (start < 0)
        return -EINVAL;
    bool is_of_process = call->flags < F_OFD_GETLK;
    uint32_t command = is_of_process ? call->flags : call->flags - F_OFD_GETLK + F_GETLK;
    struct file_lock lock = {
        .owner = is_of_process ? NULL : file, start, length ? start + length : NEVER, asked->type};
    if (command == F_GETLK) {
        describe_rival(file->node, &lock, asked);
        return 0;
    }
    if (lock.type == F_RDLCK ? !file->may_read : lock.type == F_WRLCK && !file->may_write)
        return -EBADF;
    return set_lock(call, file->node, lock, command == F_SETLKW);
}

int64_t control_descriptor(struct call *call)
{
    struct file *file = call->file;
    uint32_t value = call->arguments[2];
    switch (call->flags) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        return duplicate_from(file, value, call->flags == F_DUPFD_CLOEXEC);
    case F_GETFD:
        return descriptors[call->descriptor].closes_on_exec;
    case F_SETFD:
        descriptors[call->descriptor].closes_on_exec = value & 1;
        return 0;
    case F_GETFL:
        return file->flags;
    case F_SETFL:
        file->flags = (file->flags & O_ACCMODE) | (value & (O_APPEND | O_NONBLOCK));
        return 0;
    case F_SETPIPE_SZ:
    case F_GETPIPE_SZ:
        if (file->node->kind != NODE_PIPE)
            return -EBADF;
        return call->flags == F_SETPIPE_SZ && value > PIPE_CAPACITY ? -EPERM : (int)PIPE_CAPACITY;
    default:
        return is_about_locks(call->flags) ? control_lock(call) : -EINVAL;
    }
}

int64_t lock_whole_file(struct call *call)
{
    uint32_t operation = call->flags & ~LOCK_NB;
    if (operation != LOCK_SH && operation != LOCK_EX && operation != LOCK_UN)
        return -EINVAL;
    uint16_t type = operation == LOCK_SH ? F_RDLCK : operation == LOCK_EX ? F_WRLCK : F_UNLCK;
    struct file_lock lock = {.owner = call->file, 0, NEVER, type, .is_of_flock = true};
    return set_lock(call, call->file->node, lock, !(call->flags & LOCK_NB));
}

int prepare_ioctl(struct call *call)
{
    if (call->flags == FIONREAD || call->flags == FIONBIO)
        *(call->flags == FIONBIO ? &call->in : &call->out) =
            (struct span){call->arguments[2], sizeof(int)};
    return 0;
}

// Nothing is a terminal.
int64_t control_device(struct call *call)
{
    struct file *file = call->file;
    int *value = call->buffer;
    if (call->flags == FIONREAD) {
        *value = file->node->size - min(file->offset, file->node->size);
        note_edge(call->self, KEY_NODES + file->node->number, false);
    } else if (call->flags == FIONBIO) {
        file->flags = *value ? file->flags | O_NONBLOCK : file->flags & ~O_NONBLOCK;
    } else {
        return -ENOTTY;
    }
    return 0;
}
