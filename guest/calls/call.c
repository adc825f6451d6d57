// Moves a call's arguments and results between the program's memory and the kernel.
#include "calls/call.h"

#include "calls/bounds.h"
#include "kernel/paging.h"
#include "kernel/scheduler.h"

// Claiming the lines lets other CPUs run, and one of them may unmap the memory.
static bool reach(struct thread *self, struct span span, bool write)
{
    if (scheduler.before_copy)
        scheduler.before_copy(self, span.address, span.size, write);
    return program_may_access(span.address, span.size, write);
}

static void observe(struct thread *self, struct span span, bool write)
{
    if (is_checking(CHECK_HEAP))
        check_memory(self, write ? DEED_WRITE : DEED_READ, span.address, span.size);
    if (observer.access)
        observer.access(self, span.address, span.size, write);
}

int copy_in(struct thread *self, void *to, struct span from)
{
    if (!from.size)
        return 0;
    if (!reach(self, from, false))
        return -EFAULT;
    memcpy(to, (const void *)from.address, from.size);
    observe(self, from, false);
    return 0;
}

int copy_out(struct thread *self, struct span to, const void *from)
{
    if (!to.size)
        return 0;
    if (!reach(self, to, true))
        return -EFAULT;
    memcpy((void *)to.address, from, to.size);
    observe(self, to, true);
    return 0;
}

// Returns its length.
static int copy_string(struct thread *self, char *to, uint64_t address)
{
    for (unsigned length = 0; length <= RP_MAX_PATH; length++) {
        uint64_t at = address + length;
        if ((!length || at % LINE_SIZE == 0) && !reach(self, (struct span){at, 1}, false))
            return -EFAULT;
        if (!(to[length] = *(const char *)at)) {
            observe(self, (struct span){address, length + 1}, false);
            return length;
        }
    }
    return -ENAMETOOLONG;
}

static int fetch_path(struct call *call, int folder, const uint64_t *argument, bool has_length)
{
    static char texts[RP_MAX_CPUS][2][RP_MAX_PATH + 1];
    char *text = texts[call->self->cpu->index][call->path_count];
    int length;
    if (!has_length) // utimensat means the descriptor itself by a null path
        length = !*argument && folder != AT_FDCWD ? 0 : copy_string(call->self, text, *argument);
    else if (argument[1] > RP_MAX_PATH)
        length = -ENAMETOOLONG;
    else
        length =
            copy_in(call->self, text, (struct span){*argument, argument[1]}) ?: (int)argument[1];
    call->paths[call->path_count++] = (struct path){folder, .text = {text, max(length, 0), true}};
    return min(length, 0);
}

int fetch_arguments(struct call *call)
{
    const struct call_type *type = call->type;
    const uint64_t *argument = call->arguments;
    int folder = AT_FDCWD, error = 0;
    call->buffer = call->self->cpu->transfer;
    call->path_count = 0;
    for (const char *letter = type->letters; *letter; letter++, argument++) {
        switch (*letter) {
        case 'd':
            call->descriptor = *argument;
            call->has_descriptor = true;
            break;
        case 'a':
            folder = *argument;
            break;
        case 'p':
        case 'P':
            error = fetch_path(call, folder, argument, *letter == 'P') ?: error;
            break;
        case 'w':
        case 'r':
            *(*letter == 'w' ? &call->in : &call->out) =
                (struct span){*argument, min(argument[1], RP_MAX_TRANSFER)};
            call->moves_bytes = true;
            break;
        case 'i':
            call->in = (struct span){*argument, *argument ? type->in_size : 0};
            break;
        case 'o':
        case 'O':
            call->out = (struct span){*argument, *argument || *letter == 'o' ? type->out_size : 0};
            break;
        case 'n':
            call->asked_size = *argument;
            break;
        case 'f':
            call->flags = (uint32_t)*argument;
            break;
        case 'm':
            call->mode = (uint32_t)*argument;
            break;
        case '@':
            call->offset = *argument;
            call->has_offset = true;
            break;
        }
    }
    if (!error && type->prepare)
        error = type->prepare(call);
    if (!error && call->out.size && !program_may_access(call->out.address, call->out.size, true))
        error = -EFAULT;
    return error ?: copy_in(call->self, call->buffer, call->in);
}

int64_t nanoseconds_of(const struct timespec *time)
{
    if (time->seconds < 0 || (uint64_t)time->nanoseconds >= NS_PER_S)
        return -EINVAL;
    return min(time->seconds, INT64_MAX / NS_PER_S - 1) * NS_PER_S + time->nanoseconds;
}
