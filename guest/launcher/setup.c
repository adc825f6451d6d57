// Makes of a kernel that has just booted the small system that a program expects.
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "launcher.h"

static const struct {
    const char *path;
    int mode;
    const char *file_system, *options;
} folders[] = {
    {"/proc", 0555, "proc", ""},
    {"/sys", 0555, "sysfs", ""},
    {"/dev", 0755, "devtmpfs", ""},
    {"/dev/pts", 0755, "devpts", "ptmxmode=666"},
    {"/dev/shm", 01777, "tmpfs", "size=100%"},
    {"/dev/mqueue", 01777, "mqueue", ""},
    {"/etc", 0755, NULL, NULL},
    {"/root", 0700, NULL, NULL},
    {"/run", 0755, NULL, NULL},
    {"/tmp", 01777, NULL, NULL},
    {"/var", 0755, NULL, NULL},
    {"/var/tmp", 01777, NULL, NULL},
};

static const char *const links[][2] = {
    {"/dev/fd", "/proc/self/fd"},
    {"/dev/stdin", "/proc/self/fd/0"},
    {"/dev/stdout", "/proc/self/fd/1"},
    {"/dev/stderr", "/proc/self/fd/2"},
};

static const char *const files[][2] = {
    {"/etc/passwd", "root:x:0:0:root:/root:/bin/sh\n"
                    "nobody:x:65534:65534:nobody:/nonexistent:/bin/false\n"},
    {"/etc/group", "root:x:0:\nnogroup:x:65534:\n"},
    {"/etc/hosts", "127.0.0.1 localhost ringprint\n::1 localhost\n"},
    {"/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n"},
    {"/proc/sys/kernel/hostname", "ringprint"},
    // The boot was quiet. From here on, the kernel's warnings are worth seeing.
    {"/proc/sys/kernel/printk", "5"},
    {"/proc/sys/debug/exception-trace", "0"},
    // A small machine would refuse what a larger one grants, and the program would seem to be at
    // fault. This way, too little memory ends in a kill that the report can explain.
    {"/proc/sys/vm/overcommit_memory", "1"},
    {"/proc/sys/kernel/threads-max", "32768"},
    {"/proc/sys/vm/oom_dump_tasks", "0"},
};

static void bring_up_loopback(void)
{
    int fd = sys(socket, AF_INET, SOCK_DGRAM, 0);
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING};
    sys(ioctl, fd, SIOCSIFFLAGS, &request);
    sys(close, fd);
}

// A kernel of the user's own may lack any of this, and still serve a command that does not need it.
void set_up_system(void)
{
    sys(unlink, "/init");
    sys(chmod, "/", 0755);
    sys(mount, "", "/", "", MS_REMOUNT, "size=100%");
    for (size_t i = 0; i < COUNT(folders); i++) {
        const char *path = folders[i].path, *type = folders[i].file_system;
        sys(mkdir, path, 0);
        sys(chmod, path, folders[i].mode);
        if (type)
            sys(mount, type, path, type, 0, folders[i].options);
    }
    for (size_t i = 0; i < COUNT(links); i++)
        sys(symlink, links[i][1], links[i][0]);
    for (size_t i = 0; i < COUNT(files); i++)
        write_text(files[i][0], files[i][1]);
    sys(setrlimit, RLIMIT_NOFILE, (&(struct rlimit){1024, 524288})); // as systemd has them
    bring_up_loopback();
}
