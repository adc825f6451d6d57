// Process 1: starts the command, passes on its output, and waits for its end.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "launcher.h"

// In the guest's time, which leaps ahead while every vCPU is idle. The wait between looks for a
// deadlock doubles while nothing is heard, so that a long run or sleep pays for few of them.
#define FIRST_LOOK_MS 1000
#define LONGEST_WAIT_MS 64000
// A standstill has to be seen this often. Between looks, the kernel finishes whatever it had begun
// on a thread's behalf, and no look is a snapshot: a list of timers may change as it is read.
#define LOOKS_AT_STANDSTILL 4
#define STANDSTILL_MS 701

enum {
    STDOUT,
    STDERR,
    CHILDREN,
    WATCHED
};

static struct pollfd watched[WATCHED];
static _Alignas(PAGE) char output[64 << 10]; // as much as a pipe holds

// Returns whether there was anything.
static bool forward(int stream)
{
    long size = sys(read, watched[stream].fd, output, sizeof output);
    if (size == 0)
        watched[stream].fd = -1; // nobody can write to it any more
    enum host_channel channel = stream == STDOUT ? HOST_CHANNEL_STDOUT : HOST_CHANNEL_STDERR;
    for (long sent = 0; sent < size;)
        sent += call_host(HOST_CALL_OUTPUT, channel, output + sent, size - sent);
    return size > 0;
}

// As in a container, whatever the command leaves running ends with it.
static _Noreturn void finish(int status)
{
    if (status)
        report_crash(WIFSIGNALED(status));
    sys(kill, -1, SIGKILL);
    while (forward(STDOUT) || forward(STDERR))
        continue;
    if (WIFSIGNALED(status))
        end_run(ENDING_SIGNAL, WTERMSIG(status));
    end_run(ENDING_EXIT, WEXITSTATUS(status));
}

static void reap_children(void)
{
    sys(read, watched[CHILDREN].fd, output, sizeof output);
    for (int pid, status; (pid = sys(wait4, -1, &status, WNOHANG | __WALL)) > 0;)
        if (pid == command_pid)
            finish(status);
}

static _Noreturn void supervise(void)
{
    int wait_ms = FIRST_LOOK_MS, looks = 0;
    uint64_t suspected = 0;
    for (;;) {
        if (sys(poll, watched, WATCHED, suspected ? STANDSTILL_MS : wait_ms)) {
            suspected = 0;
            wait_ms = FIRST_LOOK_MS;
            for (int stream = STDOUT; stream <= STDERR; stream++)
                if (watched[stream].revents)
                    forward(stream);
            if (watched[CHILDREN].revents)
                reap_children();
            continue;
        }
        uint64_t found = standstill();
        looks = found && found == suspected ? looks + 1 : 1;
        if (looks == LOOKS_AT_STANDSTILL)
            end_run(ENDING_DEADLOCK, report_blocked_threads());
        suspected = found;
        if (!found && wait_ms < LONGEST_WAIT_MS)
            wait_ms *= 2;
    }
}

// The command's process is made before the host is told that the machine is ready, so that a
// cached machine has it already.
static void start_command(void)
{
    int pipes[2][2];
    for (int stream = STDOUT; stream <= STDERR; stream++)
        must(sys(pipe2, pipes[stream], O_CLOEXEC), "make a pipe");
    command_pid = must(sys(fork), "fork");
    if (!command_pid) {
        sys(dup2, must(sys(open, "/dev/null", O_RDONLY | O_CLOEXEC), "/dev/null"), 0);
        sys(dup2, pipes[STDOUT][1], 1);
        sys(dup2, pipes[STDERR][1], 2);
        become_command();
    }
    for (int stream = STDOUT; stream <= STDERR; stream++) {
        sys(close, pipes[stream][1]);
        sys(fcntl, pipes[stream][0], F_SETFL, O_NONBLOCK);
        watched[stream] = (struct pollfd){pipes[stream][0], POLLIN, 0};
    }
    uint64_t signals = 1 << (SIGCHLD - 1);
    sys(rt_sigprocmask, SIG_BLOCK, &signals, NULL, sizeof signals);
    int children = must(sys(signalfd4, -1, &signals, sizeof signals, O_NONBLOCK), "use signalfd");
    watched[CHILDREN] = (struct pollfd){children, POLLIN, 0};
}

_Noreturn void launcher_main(int argc, const char **argv)
{
    mark_as_launcher();
    if (sys(getpid) != 1) { // the kernel has a core dump, and catch_crashes chose the arguments
        if (argc == 3) {
            command_pid = take_number(&argv[2]);
            save_crash(take_number(&argv[1]));
        }
        sys(exit_group, 0);
    }
    set_up_system();
    // A kernel without a console leaves the first three descriptors free, and no pipe may get one.
    for (int fd = 0; fd < 3; fd++)
        sys(open, "/dev/null", O_RDWR | O_CLOEXEC);
    start_command();
    catch_crashes();
    start_usher();
    supervise();
}
