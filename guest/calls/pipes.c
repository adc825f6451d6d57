// What carries bytes from one thread to another: a node whose store is a ring.
#include "calls/pipes.h"

#include "calls/signals.h"
#include "kernel/scheduler.h"

#define MOST_COUNT (UINT64_MAX - 1)

enum {
    AF_UNIX = 1,
    SOCK_STREAM = 1,
    EFD_SEMAPHORE = 1,
    MSG_PEEK = 0x2,
    MSG_DONTWAIT = 0x40,
    MSG_NOSIGNAL = 0x4000,
    POLLIN = 0x41, // each with its "normal" twin
    POLLOUT = 0x104,
    POLLERR = 0x8,
    POLLHUP = 0x10,
    POLLNVAL = 0x20,
    POLLRDHUP = 0x2000,
};

struct polled {
    int32_t descriptor;
    uint16_t wanted, found;
};

static int open_end(const struct call *call, struct node *node, struct node *sink, uint32_t access)
{
    uint32_t flags = access | (call->flags & (O_NONBLOCK | O_CLOEXEC));
    return open_node(node, sink, flags, (struct resource){0});
}

int64_t make_pipe(struct call *call)
{
    if (!has_free_descriptors(2))
        return -EMFILE;
    struct node *node = make_node(NODE_PIPE, 0600);
    int *ends = call->buffer;
    ends[0] = open_end(call, node, node, 0);
    ends[1] = open_end(call, node, node, O_WRONLY);
    return 0;
}

int64_t make_socket_pair(struct call *call)
{
    if ((int)call->arguments[0] != AF_UNIX || (call->flags & 0xf) != SOCK_STREAM)
        return -ENOSYS;
    if (!has_free_descriptors(2))
        return -EMFILE;
    struct node *there = make_node(NODE_SOCKET, 0777), *back = make_node(NODE_SOCKET, 0777);
    int *ends = call->buffer;
    ends[0] = open_end(call, back, there, O_RDWR);
    ends[1] = open_end(call, there, back, O_RDWR);
    return 0;
}

int64_t make_counter(struct call *call)
{
    if (!has_free_descriptors(1))
        return -EMFILE;
    struct node *node = make_node(NODE_COUNTER, 0600);
    node->size = (uint32_t)call->arguments[0];
    int descriptor = open_end(call, node, node, O_RDWR);
    file_of(descriptor)->is_semaphore = call->flags & EFD_SEMAPHORE;
    return descriptor;
}

static int64_t wait_for(struct call *call, struct node *node)
{
    bool waits = !(call->file->flags & O_NONBLOCK || call->flags & MSG_DONTWAIT);
    return waits ? wait_in_queue(call, &node->waiters) : -EAGAIN;
}

static int64_t read_counter(struct call *call, struct node *node)
{
    uint64_t *taken = call->buffer;
    if (call->out.size < sizeof *taken)
        return -EINVAL;
    if (!node->size)
        return wait_for(call, node);
    node->size -= *taken = call->file->is_semaphore ? 1 : node->size;
    wake_waiters(node);
    return sizeof *taken;
}

static int64_t write_counter(struct call *call, struct node *node)
{
    const uint64_t *added = call->buffer;
    if (call->in.size < sizeof *added || *added > MOST_COUNT)
        return -EINVAL;
    if (*added > MOST_COUNT - node->size)
        return wait_for(call, node);
    node->size += *added;
    wake_waiters(node);
    return sizeof *added;
}

int64_t read_pipe(struct call *call)
{
    struct node *node = call->file->node;
    if (node->kind == NODE_COUNTER)
        return read_counter(call, node);
    if (!node->size && node->writers && call->file->may_read && call->out.size)
        return wait_for(call, node);
    size_t size = min(call->out.size, node->size), first = min(size, PIPE_CAPACITY - node->head);
    read_contents(NULL, node, node->head, call->buffer, first);
    read_contents(NULL, node, 0, (uint8_t *)call->buffer + first, size - first);
    if (size && !(call->flags & MSG_PEEK)) {
        node->size -= size;
        node->head = node->size ? (node->head + size) % PIPE_CAPACITY : 0;
        wake_waiters(node);
    }
    return size;
}

// One call moves at most PIPE_BUF bytes, so it moves all of them or none.
int64_t write_pipe(struct call *call)
{
    struct node *node = call->file->sink;
    size_t size = call->in.size;
    if (node->kind == NODE_COUNTER)
        return write_counter(call, node);
    if (!size && node->kind == NODE_PIPE)
        return 0;
    if (!node->readers || !call->file->may_write) {
        if (!(call->flags & MSG_NOSIGNAL))
            raise_signal(call->self, SIGPIPE);
        note_edge(call->self, KEY_NODES + node->number, false);
        return -EPIPE;
    }
    if (node->size + size > PIPE_CAPACITY)
        return wait_for(call, node);
    size_t tail = (node->head + node->size) % PIPE_CAPACITY,
           first = min(size, PIPE_CAPACITY - tail);
    write_contents(NULL, node, tail, call->buffer, first);
    write_contents(NULL, node, 0, (uint8_t *)call->buffer + first, size - first);
    node->size += size;
    wake_waiters(node);
    return size;
}

int64_t shut_down(struct call *call)
{
    if (call->file->node->kind != NODE_SOCKET)
        return -ENOTSOCK;
    if (call->flags > 2)
        return -EINVAL;
    note_closing(call->self, call->file);
    shut_file(call->file, call->flags != 1, call->flags != 0);
    return 0;
}

static uint16_t readiness(const struct file *file)
{
    const struct node *node = file->node, *sink = file->sink;
    uint16_t in = node->size ? POLLIN : 0;
    uint16_t out = sink->size + RP_MAX_TRANSFER <= PIPE_CAPACITY ? POLLOUT : 0;
    switch (node->kind) {
    case NODE_PIPE:
        if (file->may_read)
            return in | (node->writers ? 0 : POLLHUP);
        return out | (sink->readers ? 0 : POLLERR);
    case NODE_SOCKET:
        if (node->writers && file->may_read)
            return in | out;
        return POLLIN | POLLRDHUP | out | (sink->readers && file->may_write ? 0 : POLLHUP);
    case NODE_COUNTER:
        return in | (node->size < MOST_COUNT ? POLLOUT : 0);
    default:
        return POLLIN | POLLOUT;
    }
}

int prepare_poll(struct call *call)
{
    if (call->arguments[1] > RP_MAX_TRANSFER / sizeof(struct polled))
        return -EINVAL;
    call->in = (struct span){call->arguments[0], call->arguments[1] * sizeof(struct polled)};
    call->out = call->in;
    return 0;
}

int64_t poll_files(struct call *call)
{
    int64_t ready = 0, milliseconds = (int)call->arguments[2];
    struct polled *all = call->buffer;
    for (struct polled *each = all; each < all + call->arguments[1]; each++) {
        const struct file *file = file_of(each->descriptor);
        each->found = file                   ? readiness(file) & (each->wanted | POLLERR | POLLHUP)
                      : each->descriptor < 0 ? 0
                                             : POLLNVAL;
        ready += each->found != 0;
        if (file && each->found)
            note_edge(call->self, KEY_NODES + file->node->number, false);
    }
    if (ready || !milliseconds || call->wait_error == -ETIMEDOUT)
        return ready;
    if (milliseconds > 0 && call->deadline == NEVER)
        call->deadline = scheduler.now_ns(call->self) + milliseconds * 1000000;
    return wait_in_queue(call, &pollers);
}

// ppoll, as libc makes it: poll's arguments, whether there is a mask for the wait, and that mask.
int64_t poll_under_mask(struct call *call)
{
    if (call->arguments[3])
        lend_mask(call->self, call->arguments[4]);
    int64_t result = poll_files(call);
    if (result != MUST_WAIT && result != -EINTR)
        take_mask_back(call->self);
    return result;
}
