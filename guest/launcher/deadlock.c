// Tells whether the command can never run again.
//
// A false claim is far worse than a timeout, so every test here lists what is known to be
// harmless, and whatever is not listed, or cannot be read, means that the command may yet go on.
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "launcher.h"

#define KERNEL_THREAD_FLAG 0x00200000 // PF_KTHREAD
#define MAX_REPORTED_THREADS 32

struct survey {
    bool (*visit)(struct survey *);
    int pid, tid;
    int reported_pid;
    uint32_t threads;
    uint64_t digest;
};

static char text[256 << 10];

static bool read_whole(const char *path)
{
    long size = read_text(path, text, sizeof text);
    return size >= 0 && (size_t)size < sizeof text - 1;
}

static bool visit_thread(int tid, void *context)
{
    struct survey *survey = context;
    if (!read_whole(format("/proc/%d/task/%d/stat", survey->pid, tid)))
        return false;
    const char *at = text + strlen(text);
    while (at > text && *at != ')') // the name before it may hold anything
        at--;
    char state = at[2];
    for (int spaces = 0; *at && spaces < 7; at++)
        spaces += *at == ' ';
    if (take_number(&at) & KERNEL_THREAD_FLAG || state == 'Z')
        return true;
    survey->tid = tid;
    survey->threads++;
    return state == 'S' && survey->visit(survey);
}

static bool visit_process(int pid, void *context)
{
    struct survey *survey = context;
    survey->pid = pid;
    return pid == 1 || each_number_in(format("/proc/%d/task", pid), visit_thread, survey);
}

static bool is_futex_wait(int operation)
{
    operation &= FUTEX_CMD_MASK;
    return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET ||
           operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2 ||
           operation == FUTEX_WAIT_REQUEUE_PI;
}

static bool is_untimed(int tid, uint64_t call, const uint64_t *arguments)
{
    switch (call) {
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_flock:
    case SYS_semop:
    case SYS_msgrcv:
    case SYS_msgsnd:
        return true;
    case SYS_futex:
        return is_futex_wait(arguments[1]) && !arguments[3];
    case SYS_fcntl:
        return (int)arguments[1] == F_SETLKW || (int)arguments[1] == F_OFD_SETLKW;
    case SYS_poll:
        return (int)arguments[2] < 0;
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return (int)arguments[3] < 0;
    case SYS_ppoll:
    case SYS_rt_sigtimedwait:
        return !arguments[2];
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
        return !arguments[3];
    case SYS_select:
    case SYS_pselect6:
    case SYS_mq_timedsend:
    case SYS_mq_timedreceive:
        return !arguments[4];
    case SYS_read:
    case SYS_readv:
    case SYS_write:
    case SYS_writev:
    case SYS_accept:
    case SYS_accept4:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_sendto:
    case SYS_sendmsg:
        // Any timeout is the descriptor's, so that must still be there for is_passive to see.
        return sys(access, format("/proc/%d/fd/%d", tid, (int)arguments[0]), F_OK) == 0;
    default:
        return false;
    }
}

static bool has_timeout(int socket, int option)
{
    struct timeval timeout;
    socklen_t size = sizeof timeout;
    return sys(getsockopt, socket, SOL_SOCKET, option, &timeout, &size) < 0 || timeout.tv_sec ||
           timeout.tv_usec;
}

static int option_of(int socket, int option)
{
    int value = -1;
    socklen_t size = sizeof value;
    sys(getsockopt, socket, SOL_SOCKET, option, &value, &size);
    return value;
}

// Whether it has no timers other than those that has_tcp_timers sees, which are of one namespace.
static bool is_plain(int socket)
{
    int family = option_of(socket, SO_DOMAIN), protocol = option_of(socket, SO_PROTOCOL);
    if (family != AF_INET && family != AF_INET6)
        return family == AF_UNIX;
    struct stat its, ours;
    int network = sys(ioctl, socket, SIOCGSKNS);
    bool is_ours = sys(fstat, network, &its) == 0 && sys(stat, "/proc/1/ns/net", &ours) == 0 &&
                   its.st_ino == ours.st_ino;
    sys(close, network);
    return is_ours && (protocol == IPPROTO_TCP || protocol == IPPROTO_UDP);
}

static bool is_passive_socket(int pid, int fd, ino_t inode)
{
    int process = sys(pidfd_open, pid, 0);
    int socket = sys(pidfd_getfd, process, fd, 0);
    struct stat status;
    bool is_passive = sys(fstat, socket, &status) == 0 && status.st_ino == inode &&
                      is_plain(socket) && !has_timeout(socket, SO_RCVTIMEO) &&
                      !has_timeout(socket, SO_SNDTIMEO);
    sys(close, socket);
    sys(close, process);
    return is_passive;
}

// Whether only a process, or a timer that has_timers sees, can make a descriptor ready.
static bool is_passive(int fd, void *context)
{
    enum {
        MEMORY_DEVICES = 1,
        FIRST_BUSY_MEMORY_DEVICE = 10,
        MQUEUE_MAGIC = 0x19800202
    };
    const struct survey *survey = context;
    struct short_text path = format_numbers("/proc/%d/fd/%d", survey->tid, fd);
    struct stat status;
    struct statfs system;
    if (sys(stat, path.text, &status) < 0 || sys(statfs, path.text, &system) < 0)
        return false;
    if (S_ISSOCK(status.st_mode))
        return is_passive_socket(survey->pid, fd, status.st_ino);
    if (S_ISCHR(status.st_mode)) // null, zero, full and random are, and kmsg is not
        return major(status.st_rdev) == MEMORY_DEVICES &&
               minor(status.st_rdev) < FIRST_BUSY_MEMORY_DEVICE;
    return system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC ||
           system.f_type == PIPEFS_MAGIC || system.f_type == ANON_INODE_FS_MAGIC ||
           system.f_type == MQUEUE_MAGIC;
}

static bool is_blocked(struct survey *survey)
{
    // The number of the call and its arguments, or else "running", or -1 outside a call.
    if (!read_whole(format("/proc/%d/syscall", survey->tid)) || *text < '0' || *text > '9')
        return false;
    const char *at = text;
    uint64_t call = take_number(&at), arguments[6];
    for (size_t i = 0; i < COUNT(arguments); i++)
        arguments[i] = take_number(&at);
    if (!is_untimed(survey->tid, call, arguments) ||
        !each_number_in(format("/proc/%d/fd", survey->tid), is_passive, survey) ||
        !read_whole(format("/proc/%d/status", survey->tid)))
        return false;
    uint64_t sleeps = number_after(text, "\nvoluntary_ctxt_switches:");
    survey->digest = (survey->digest + (sleeps << 32 | survey->tid)) * 0x9e3779b97f4a7c15;
    survey->digest ^= survey->digest >> 32;
    return sleeps;
}

// Sleeps, alarms, POSIX timers and timerfd all show in the kernel's list, by their functions.
static bool has_timers(void)
{
    static const char *const kernels_own[] = {
        "tick_sched_timer,",  "tick_nohz_handler,",     "tick_nohz_highres_handler,",
        "watchdog_timer_fn,", "sched_rt_period_timer,", "dl_task_timer,",
    };
    if (!read_whole("/proc/timer_list") ||
        !after(text, " #0: <")) // this vCPU's tick is always there
        return true;
    for (const char *at = text; (at = after(at, "\n #"));) { // as in " #0: <address>, function, "
        if (starts_with(at, " expires"))
            continue;
        if (!(at = after(at, ", ")))
            return true;
        bool is_known = false;
        for (size_t i = 0; i < COUNT(kernels_own); i++)
            is_known |= starts_with(at, kernels_own[i]);
        if (!is_known)
            return true;
    }
    return false;
}

// Whether TCP has yet to resend, probe or give up on something. Closed sockets count too.
static bool has_tcp_timers(const char *table)
{
    enum {
        TIMER_COLUMN = 5
    };
    if (!read_whole(table))
        return sys(access, table, F_OK) != -ENOENT;
    for (const char *at = text; (at = after(at, "\n")) && *at;) {
        for (int column = 0; column < TIMER_COLUMN; column++) {
            while (*at == ' ')
                at++;
            while (*at > ' ')
                at++;
        }
        if (!starts_with(at, " 00:"))
            return true;
    }
    return false;
}

uint64_t standstill(void)
{
    // The cheap test first: of "0.00 0.00 0.00 1/60 80", the 1 is the launcher itself, running.
    if (!read_whole("/proc/loadavg") || !after(text, " 1/"))
        return 0;
    // Timers last, since a thread could set one just before it blocks.
    struct survey survey = {.visit = is_blocked};
    if (!each_number_in("/proc", visit_process, &survey) || !survey.threads || has_timers() ||
        has_tcp_timers("/proc/net/tcp") || has_tcp_timers("/proc/net/tcp6"))
        return 0;
    return survey.digest | 1;
}

// Tracing cannot alter a run that is over, and only it gives all the registers.
static bool report_blocked(struct survey *survey)
{
    struct thread thread = {.pid = survey->pid, .tid = survey->tid};
    if (survey->threads > MAX_REPORTED_THREADS || sys(ptrace, PTRACE_SEIZE, thread.tid) < 0 ||
        sys(ptrace, PTRACE_INTERRUPT, thread.tid) < 0 || sys(wait4, thread.tid, NULL, __WALL) < 0 ||
        sys(ptrace, PTRACE_GETREGS, thread.tid, 0, thread.registers) < 0)
        return true;
    if (survey->reported_pid != survey->pid)
        report_maps(thread.tid);
    survey->reported_pid = survey->pid;
    report_thread(&thread);
    return true;
}

uint32_t report_blocked_threads(void)
{
    struct survey survey = {.visit = report_blocked};
    each_number_in("/proc", visit_process, &survey);
    return survey.threads;
}
