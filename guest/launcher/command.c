// The process that becomes the command. It takes the command's files from the host, and executes
// it.
#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "launcher.h"

// What the kernel and the smallest of programs need beside the files.
#define SPARE_MEMORY (8 << 20)
// Each argument takes up a pointer as well, and the kernel allows 2 MiB for everything.
#define MAX_STRINGS (1 << 18)

struct strings {
    char bytes[MAX_STRINGS_SIZE];
    char *list[MAX_STRINGS + 1];
};

static _Alignas(PAGE) char chunk[128 << 10];
static struct strings arguments, environment;

static void take(void *buffer, size_t size)
{
    for (size_t done = 0, got; done < size; done += got) {
        got = call_host(HOST_CALL_INPUT, 0, (char *)buffer + done, size - done);
        must(got ? 0 : -ENODATA, "read its input");
    }
}

static void take_path(char *path, size_t size)
{
    must(size <= MAX_PATH_SIZE ? 0 : -ENAMETOOLONG, "read a path");
    take(path, size);
    path[size] = 0;
}

static void take_strings(struct strings *strings, size_t size)
{
    if (size >= sizeof strings->bytes)
        end_run(ENDING_NOT_EXECUTED, E2BIG);
    take(strings->bytes, size);
    for (size_t at = 0, count = 0; at < size; at += strlen(strings->bytes + at) + 1) {
        if (count == MAX_STRINGS)
            end_run(ENDING_NOT_EXECUTED, E2BIG);
        strings->list[count++] = strings->bytes + at;
    }
}

static void take_contents(int fd, uint64_t size, const char *path)
{
    for (size_t part; size; size -= part) {
        part = MIN(size, sizeof chunk);
        take(chunk, part);
        must(write_fully(fd, chunk, part), path);
    }
}

static void take_file(const char *path, int mode, uint64_t size)
{
    int fd = must(sys(open, path, O_WRONLY | O_CREAT | O_TRUNC, mode), path);
    take_contents(fd, size, path);
    sys(utimensat, fd, NULL, ((struct timespec[]){{FILE_TIME, 0}, {FILE_TIME, 0}}), 0);
    sys(close, fd);
}

static void take_link(const char *path, size_t size)
{
    take_path(chunk, size);
    if (sys(symlink, chunk, path) == 0)
        return;
    // The host has a link where the guest has one of its own few files or folders.
    sys(unlink, path);
    sys(rmdir, path);
    must(sys(symlink, chunk, path), path);
}

static void take_stdin(uint64_t size)
{
    int fd = must(sys(memfd_create, "stdin", 0), "stdin");
    take_contents(fd, size, "stdin");
    sys(lseek, fd, 0, SEEK_SET);
    sys(dup2, fd, 0);
    sys(close, fd);
}

// Leaves the program's path in `path`.
static void take_archive(char *path)
{
    for (;;) {
        struct entry entry;
        take(&entry, sizeof entry);
        take_path(path, entry.path_size);
        switch (entry.kind) {
        case ENTRY_FOLDER: {
            long result = sys(mkdir, path, 0755);
            must(result == -EEXIST ? 0 : result, path);
            break;
        }
        case ENTRY_FILE:
            take_file(path, 0644, entry.data_size);
            break;
        case ENTRY_EXECUTABLE_FILE:
            take_file(path, 0755, entry.data_size);
            break;
        case ENTRY_LINK:
            take_link(path, entry.data_size);
            break;
        case ENTRY_STDIN:
            take_stdin(entry.data_size);
            break;
        case ENTRY_WORKING_FOLDER:
            must(sys(chdir, path), path);
            break;
        case ENTRY_ARGUMENTS:
            take_strings(&arguments, entry.data_size);
            break;
        case ENTRY_ENVIRONMENT:
            take_strings(&environment, entry.data_size);
            break;
        case ENTRY_PROGRAM:
            return;
        default:
            must(-EINVAL, "read its input");
        }
    }
}

// Files fill memory that no kill can free, so the kernel would panic rather than refuse them.
static void check_room(uint64_t needed)
{
    struct sysinfo system;
    sys(sysinfo, &system);
    uint64_t available = (uint64_t)system.freeram * system.mem_unit;
    needed += needed / 32 + SPARE_MEMORY;
    if (needed > available)
        end_run(ENDING_NO_ROOM, ((needed - available) >> 20) + 1);
}

static void seed_generator(int random, const struct launch *launch)
{
    struct {
        int bits, size;
        uint8_t bytes[sizeof launch->entropy];
    } entropy = {8 * sizeof entropy.bytes, sizeof entropy.bytes, {0}};
    memcpy(entropy.bytes, launch->entropy, sizeof entropy.bytes);
    must(sys(ioctl, random, RNDADDENTROPY, &entropy), "add entropy");
    // A generator that was seeded during the boot would not use the new bytes for a while.
    must(sys(ioctl, random, RNDRESEEDCRNG), "reseed the generator");
}

void become_command(void)
{
    command_pid = sys(getpid);
    sys(setsid);
    int random = must(sys(open, "/dev/urandom", O_WRONLY | O_CLOEXEC), "/dev/urandom");
    memset(chunk, 0, sizeof chunk);
    // What the kernel and process 1 still have to do is then part of the boot, and is cached.
    sys(nanosleep, (&(struct timespec){2, 0}), NULL);

    call_host(HOST_CALL_READY, 0, NULL, 0);

    struct launch launch;
    static char program[MAX_PATH_SIZE + 1];
    take(&launch, sizeof launch);
    check_room(launch.memory);
    take_archive(program);
    seed_generator(random, &launch);
    struct timespec now = {launch.seconds, launch.nanoseconds};
    must(sys(clock_settime, CLOCK_REALTIME, &now), "set the clock");
    end_run(ENDING_NOT_EXECUTED, -sys(execve, program, arguments.list, environment.list));
}
