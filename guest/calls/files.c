// Stdin and the scenario's files, read from a device. A replay gets the bytes as inputs instead.
#include "calls/files.h"

#include "calls/errors.h"
#include "kernel/launch.h"
#include "kernel/log.h"

#define MAX_OPEN_FILES 256
#define FIRST_FILE_DESCRIPTOR 3
#define WRITING_FLAGS 03103 // O_WRONLY, O_RDWR, O_CREAT, O_TRUNC, O_APPEND

static struct launch_file files[MAX_FILES];
static uint16_t disk;

static RUN_STATE struct descriptor {
    const struct launch_file *file;
    uint64_t offset;
} descriptors[MAX_OPEN_FILES];

void load_files(void)
{
    read_after_launch(0, files, min(launch.file_count, MAX_FILES) * sizeof *files);
    disk = rp_file_find("opt/ringprint/disk");
    descriptors[0].file = &files[0];
}

struct resource without_leading_dots(struct resource path)
{
    for (; path.length >= 2 && path.name[0] == '.' && path.name[1] == '/'; path.length -= 2)
        path.name += 2;
    return path;
}

static bool is_named(const struct launch_file *file, const char *name, size_t length)
{
    struct resource path = without_leading_dots((struct resource){name, length, true});
    for (size_t index = 0; index < path.length; index++)
        if (!path.name[index] || file->name[index] != path.name[index])
            return false;
    return !file->name[path.length];
}

int64_t open_file(const char *path, size_t length, uint64_t flags)
{
    if (flags & WRITING_FLAGS)
        return -EROFS;
    unsigned index = 1, number = FIRST_FILE_DESCRIPTOR;
    while (index < launch.file_count && !is_named(&files[index], path, length))
        index++;
    if (index == launch.file_count)
        return -ENOENT;
    while (number < MAX_OPEN_FILES && descriptors[number].file)
        number++;
    if (number == MAX_OPEN_FILES)
        return -EMFILE;
    descriptors[number] = (struct descriptor){&files[index], 0};
    return number;
}

static struct descriptor *find(uint64_t number)
{
    return number < MAX_OPEN_FILES && descriptors[number].file ? &descriptors[number] : NULL;
}

struct resource resource_of(uint64_t number)
{
    static const struct resource streams[] = {
        {"stdin", 5, false}, {"stdout", 6, false}, {"stderr", 6, false}};
    if (number < FIRST_FILE_DESCRIPTOR)
        return streams[number];
    const struct descriptor *descriptor = find(number);
    struct resource file = {descriptor ? descriptor->file->name : "", 0, true};
    while (file.name[file.length])
        file.length++;
    return file;
}

int64_t close_file(uint64_t number)
{
    struct descriptor *descriptor = find(number);
    if (descriptor)
        descriptor->file = NULL;
    return descriptor || number == 1 || number == 2 ? 0 : -EBADF;
}

int64_t seek_file(uint64_t number, int64_t offset, uint64_t whence)
{
    struct descriptor *descriptor = find(number);
    if (!descriptor)
        return number == 1 || number == 2 ? -ESPIPE : -EBADF;
    const uint64_t origins[] = {0, descriptor->offset, descriptor->file->size};
    if (whence > 2 || (int64_t)(origins[whence] + offset) < 0)
        return -EINVAL;
    return descriptor->offset = origins[whence] + offset;
}

int64_t read_file(struct cpu *cpu, uint64_t number, size_t size)
{
    struct descriptor *descriptor = find(number);
    if (!descriptor)
        return -EBADF;
    const struct launch_file *file = descriptor->file;
    size = min(size, file->size - min(descriptor->offset, file->size));
    if (size && !rp_replaying())
        rp_file_read(disk, file->offset + descriptor->offset, cpu->transfer, size);
    if (is_logging())
        rp_input(cpu->order, cpu->transfer, size);
    descriptor->offset += size;
    return size;
}
