// What the system calls of Linux on x86-64 mean for a schedule.
#include "steering.h"

// clang-format off
enum {
    OPEN = 2, STAT = 4, FSTAT = 5, LSTAT = 6, POLL = 7, LSEEK = 8, MMAP = 9, MPROTECT = 10,
    BRK = 12, SIGACTION = 13, SIGPROCMASK = 14, SIGRETURN = 15, ACCESS = 21, SELECT = 23,
    MADVISE = 28, SHMAT = 30, NANOSLEEP = 35, GETPID = 39, CLONE = 56, FORK = 57, VFORK = 58,
    EXECVE = 59, EXIT = 60, UNAME = 63, GETCWD = 79, GETTIMEOFDAY = 96, GETUID = 102, GETGID = 104,
    GETEUID = 107, GETEGID = 108, GETPPID = 110, SIGTIMEDWAIT = 128, SIGALTSTACK = 131,
    PRCTL = 157, ARCH_PRCTL = 158, GETTID = 186, FUTEX = 202, GETAFFINITY = 204,
    SET_TID_ADDRESS = 218, SEMTIMEDOP = 220, CLOCK_GETTIME = 228, CLOCK_NANOSLEEP = 230,
    EXIT_GROUP = 231, EPOLL_WAIT = 232, OPENAT = 257, FSTATAT = 262, PSELECT = 270, PPOLL = 271,
    SET_ROBUST_LIST = 273, EPOLL_PWAIT = 281, PRLIMIT = 302, GETRANDOM = 318, STATX = 332,
    RSEQ = 334, CLONE3 = 435, EPOLL_PWAIT2 = 441,
};
// clang-format on

enum {
    SET_FS = 0x1002,
    MAPS_SHARED = 1,
    SHARES_MEMORY = 0x100,
    SUSPENDS_PARENT = 0x4000,
    SETS_TLS = 0x80000,
    FUTEX_COMMAND = 0x7f,
    FUTEX_WAIT = 0,
    FUTEX_WAIT_BITSET = 9,
    MAX_ERROR = 4095,
    SEGMENT_SIZE = 64 << 20, // a guess, since shmat is not told. Too large a one does no harm
};

// All but those that no other thread would notice.
bool call_is_point(uint64_t number)
{
    // clang-format off
    switch (number) {
    case MMAP: case MPROTECT: case BRK: case SIGACTION: case SIGPROCMASK: case SIGRETURN:
    case MADVISE: case GETPID: case UNAME: case GETCWD: case GETTIMEOFDAY: case GETUID: case GETGID:
    case GETEUID: case GETEGID: case GETPPID: case SIGALTSTACK: case PRCTL: case ARCH_PRCTL:
    case GETTID: case GETAFFINITY: case SET_TID_ADDRESS: case CLOCK_GETTIME: case SET_ROBUST_LIST:
    case PRLIMIT: case GETRANDOM: case RSEQ:
        return false;
    }
    // clang-format on
    return true;
}

bool call_may_wake(uint64_t number)
{
    // clang-format off
    switch (number) {
    case OPEN: case STAT: case FSTAT: case LSTAT: case LSEEK: case ACCESS: case OPENAT:
    case FSTATAT: case STATX:
        return false;
    }
    // clang-format on
    return call_is_point(number);
}

bool call_makes_thread(uint64_t number)
{
    return number == CLONE || number == FORK || number == VFORK || number == CLONE3;
}

static bool is_timed(uint64_t number, vcpu *cpu)
{
    switch (number) {
    case NANOSLEEP:
    case CLOCK_NANOSLEEP:
        return true;
    case FUTEX: {
        uint64_t command = register_get(cpu, RSI) & FUTEX_COMMAND;
        return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) && register_get(cpu, R10);
    }
    case POLL:
        return (int)register_get(cpu, RDX) > 0;
    case EPOLL_WAIT:
    case EPOLL_PWAIT:
        return (int)register_get(cpu, R10) > 0;
    case PPOLL:
    case SIGTIMEDWAIT:
        return register_get(cpu, RDX);
    case EPOLL_PWAIT2:
    case SEMTIMEDOP:
        return register_get(cpu, R10);
    case SELECT:
    case PSELECT:
        return register_get(cpu, R8);
    }
    return false;
}

// Such a thread could not be told from its parent.
static bool makes_twin(uint64_t number, vcpu *cpu)
{
    uint64_t flags = number == CLONE ? register_get(cpu, RDI) : 0;
    if (number == CLONE3)
        peek(cpu, register_get(cpu, RDI), &flags, sizeof flags);
    return (flags & (SHARES_MEMORY | SUSPENDS_PARENT | SETS_TLS)) == SHARES_MEMORY;
}

void call_begin(struct thread *thread, vcpu *cpu)
{
    uint64_t number = thread->call = register_get(cpu, RAX);
    thread->is_in_call = true;
    thread->is_in_timed_call = is_timed(number, cpu);
    steering.sleepers += thread->is_in_timed_call;
    steering.is_unsettled |= call_may_wake(number);
    bool shares = number == MMAP && register_get(cpu, R10) & MAPS_SHARED;
    thread->shared_size = shares ? register_get(cpu, RSI) : number == SHMAT ? SEGMENT_SIZE : 0;
    if (number == ARCH_PRCTL && register_get(cpu, RDI) == SET_FS)
        thread->fs_base = register_get(cpu, RSI);
    // If it comes back after all, as the parent of a vfork does, it counts as a new thread.
    if (number == EXIT || number == EXIT_GROUP || number == EXECVE)
        thread_retire(thread);
    if (call_makes_thread(number) || number == EXECVE) {
        steering.creator = thread;
        steering.created_at = ++steering.accesses;
    }
    if (makes_twin(number, cpu))
        set_free();
}

void call_end(struct thread *thread, vcpu *cpu)
{
    steering.sleepers -= thread->is_in_timed_call;
    thread->is_in_call = thread->is_in_timed_call = false;
    tell_return(thread, cpu);
    uint64_t result = register_get(cpu, RAX);
    bool has_room = steering.shared_count < sizeof steering.shared / sizeof *steering.shared;
    if (thread->shared_size && result < -(uint64_t)MAX_ERROR && has_room)
        steering.shared[steering.shared_count++] = (struct range){result, thread->shared_size};
}
