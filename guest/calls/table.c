// Says what each call takes, what it is to a policy, and who performs it. The smallest are here.
#include "calls/table.h"

#include "calls/futex.h"
#include "calls/memory.h"
#include "calls/paths.h"
#include "calls/pipes.h"
#include "calls/signals.h"
#include "kernel/paging.h"
#include "kernel/program.h"
#include "kernel/scheduler.h"

static int64_t succeed(struct call *call)
{
    (void)call;
    return 0;
}

static int64_t refuse(struct call *call)
{
    (void)call;
    return -EPERM;
}

static int64_t read_clock(struct call *call)
{
    return scheduler.now_ns(call->self) + (call->arguments[0] ? 0 : launch.epoch_ns);
}

static int64_t spawn(struct call *call)
{
    const uint64_t *arguments = call->arguments;
    if (arguments[0] >= launch.data_start)
        return -EFAULT;
    struct thread *thread = create_thread(arguments[0], arguments[1], arguments[2]);
    if (!thread)
        return -EAGAIN;
    thread->pc = call->self->pc;
    inherit_signals(thread, call->self);
    // It inherits the rounding modes and masks, which the kernel has left as the caller had them.
    struct vector_state *vectors = &thread->vectors;
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(vectors->mxcsr), "=m"(vectors->x87_control));
    return thread->id;
}

static int64_t name_process(struct call *call)
{
    (void)call;
    return RP_PROCESS_ID;
}

static int64_t count_cpus(struct call *call)
{
    (void)call;
    return rp_config.cpus;
}

// libc stores the number, which comes back as the result.
static int64_t name_cpu(struct call *call)
{
    return call->self->log->index;
}

// Every access is sequentially consistent, so a barrier has nothing to do.
static int64_t order_memory(struct call *call)
{
    const uint32_t commands = 0x1f; // global and private, expedited or not, and registering them
    return !call->flags ? (int64_t)commands : call->flags & ~commands ? -EINVAL : 0;
}

struct system_info {
    uint64_t uptime, loads[3], memory, free_memory, unused[4];
    uint64_t processes, high_memory[2], memory_unit;
};

static int64_t describe_system(struct call *call)
{
    *(struct system_info *)call->buffer = (struct system_info){
        .memory = program_memory,
        .free_memory = heap_limit() - heap_end,
        .processes = 1,
        .memory_unit = 1,
    };
    return 0;
}

#pragma clang diagnostic ignored "-Wmissing-field-initializers"
#define OPEN RP_SYS_OPEN
#define READ RP_SYS_READ
#define WRITE RP_SYS_WRITE
#define STAT .out_size = sizeof(struct stat)
#define STATFS .out_size = sizeof(struct statfs)
#define TWO_ENDS .out_size = 2 * sizeof(int)
#define ACTION_SIZE sizeof(struct signal_action)

static const struct call_type own_calls[] = {
    [RP_SYS_EXIT] = {succeed, "-"},
    [RP_SYS_ABORT] = {succeed, "-"},
    [RP_SYS_WRITE] = {write_file, "dwnf", WRITE, RESTARTS},
    [RP_SYS_READ] = {read_file, "drnf", READ, RESTARTS},
    [RP_SYS_OPEN] = {open_path, "P-fm", OPEN},
    [RP_SYS_CLOSE] = {close_descriptor, "d"},
    [RP_SYS_SEEK] = {seek_file, "d@-"},
    [RP_SYS_CLOCK] = {read_clock, "-", RP_SYS_CLOCK},
    [RP_SYS_ENTROPY] = {fill_with_entropy, "rn", RP_SYS_ENTROPY},
    [RP_SYS_SPAWN] = {spawn, "---", RP_SYS_SPAWN},
    [RP_SYS_SLEEP] = {succeed, "-"},
    [RP_SYS_YIELD] = {succeed, ""},
    [RP_SYS_GETPID] = {name_process, ""},
    [RP_SYS_CPUS] = {count_cpus, ""},
    [RP_SYS_GROW] = {grow_heap, "-"},
};

static const struct call_type linux_calls[] = {
    [4] = {describe_path, "po", OPEN, STAT},                                    // stat
    [5] = {describe_file, "do", STAT},                                          // fstat
    [6] = {describe_path, "po", OPEN, STAT},                                    // lstat
    [7] = {poll_files, "---", 0, CANCELS, .prepare = prepare_poll},             // poll
    [9] = {map_memory, "-nmfd@", READ, RUNS_ALONE | ANY_FILE},                  // mmap
    [10] = {protect_memory, "--m", 0, RUNS_ALONE},                              // mprotect
    [11] = {unmap_memory, "--", 0, RUNS_ALONE},                                 // munmap
    [13] = {set_action, "-iO", 0, 0, ACTION_SIZE, ACTION_SIZE},                 // rt_sigaction
    [14] = {set_mask, "fiO", 0, 0, 8, 8},                                       // rt_sigprocmask
    [15] = {end_handler, "-"},                                                  // rt_sigreturn
    [16] = {control_device, "df-", .prepare = prepare_ioctl},                   // ioctl
    [17] = {read_file, "drn@", READ, CANCELS},                                  // pread64
    [18] = {write_file, "dwn@", WRITE, CANCELS},                                // pwrite64
    [21] = {check_access, "pm", OPEN},                                          // access
    [22] = {make_pipe, "o", TWO_ENDS},                                          // pipe
    [25] = {remap_memory, "---f-", 0, RUNS_ALONE},                              // mremap
    [26] = {synchronise_memory, "---", 0, CANCELS},                             // msync
    [28] = {advise_memory, "--f", 0, RUNS_ALONE},                               // madvise
    [32] = {duplicate, "d"},                                                    // dup
    [33] = {duplicate_to, "d-"},                                                // dup2
    [34] = {await_handler, "", 0, CANCELS},                                     // pause
    [48] = {shut_down, "df"},                                                   // shutdown
    [53] = {make_socket_pair, "-f-o", TWO_ENDS},                                // socketpair
    [62] = {signal_process, "--"},                                              // kill
    [72] = {control_descriptor, "df-", 0, RESTARTS, .prepare = prepare_fcntl},  // fcntl
    [73] = {lock_whole_file, "df", 0, RESTARTS},                                // flock
    [74] = {succeed, "d", 0, CANCELS},                                          // fsync
    [75] = {succeed, "d", 0, CANCELS},                                          // fdatasync
    [76] = {truncate_path, "p@", WRITE},                                        // truncate
    [77] = {truncate_file, "d@", WRITE},                                        // ftruncate
    [79] = {name_current_folder, "rn"},                                         // getcwd
    [80] = {change_folder, "p", OPEN},                                          // chdir
    [81] = {change_folder, "d"},                                                // fchdir
    [82] = {rename_path, "pp", WRITE},                                          // rename
    [83] = {make_folder, "pm", WRITE},                                          // mkdir
    [84] = {remove_folder, "p", WRITE},                                         // rmdir
    [86] = {link_path, "pp", WRITE},                                            // link
    [87] = {remove_path, "p", WRITE},                                           // unlink
    [88] = {refuse, "-p", WRITE},                                               // symlink
    [89] = {read_link, "p--", OPEN},                                            // readlink
    [90] = {set_path_mode, "pm", WRITE},                                        // chmod
    [91] = {set_file_mode, "dm", WRITE},                                        // fchmod
    [92] = {find_path, "p--", WRITE},                                           // chown
    [93] = {succeed, "d--", WRITE},                                             // fchown
    [94] = {find_path, "p--", WRITE},                                           // lchown
    [95] = {set_creation_mask, "m"},                                            // umask
    [99] = {describe_system, "o", .out_size = sizeof(struct system_info)},      // sysinfo
    [127] = {list_pending, "o", .out_size = 8},                                 // rt_sigpending
    [128] = {await_signal, "iO-", 0, CANCELS, 8, SIGNAL_INFO_SIZE},             // rt_sigtimedwait
    [129] = {signal_process, "--i", .in_size = SIGNAL_INFO_SIZE},               // rt_sigqueueinfo
    [130] = {await_handler, "i", .in_size = 8},                                 // rt_sigsuspend
    [137] = {describe_file_system_at, "po", OPEN, STATFS},                      // statfs
    [138] = {describe_file_system, "do", STATFS},                               // fstatfs
    [200] = {signal_thread, "mf"},                                              // tkill
    [202] = {operate_futex, "-f----", .prepare = prepare_futex},                // futex
    [217] = {list_folder, "drn", READ},                                         // getdents64
    [221] = {succeed, "d---"},                                                  // fadvise64
    [234] = {signal_thread, "-mf"},                                             // tgkill
    [257] = {open_path, "apfm", OPEN},                                          // openat
    [258] = {make_folder, "apm", WRITE},                                        // mkdirat
    [260] = {find_path, "ap---", WRITE},                                        // fchownat
    [262] = {describe_path, "apof", OPEN, STAT},                                // newfstatat
    [263] = {remove_path, "apf", WRITE},                                        // unlinkat
    [264] = {rename_path, "apap", WRITE},                                       // renameat
    [265] = {link_path, "apap-", WRITE},                                        // linkat
    [266] = {refuse, "-ap", WRITE},                                             // symlinkat
    [267] = {read_link, "ap--", OPEN},                                          // readlinkat
    [268] = {set_path_mode, "apm", WRITE},                                      // fchmodat
    [269] = {check_access, "apm", OPEN},                                        // faccessat
    [271] = {poll_under_mask, "-----", 0, CANCELS, .prepare = prepare_poll},    // ppoll
    [280] = {set_times, "apif", WRITE, .in_size = 2 * sizeof(struct timespec)}, // utimensat
    [284] = {make_counter, "-"},                                                // eventfd
    [285] = {reserve_room, "df@-", WRITE},                                      // fallocate
    [290] = {make_counter, "-f"},                                               // eventfd2
    [292] = {duplicate_to, "d-f"},                                              // dup3
    [293] = {make_pipe, "of", TWO_ENDS},                                        // pipe2
    [297] = {signal_thread, "-mfi", .in_size = SIGNAL_INFO_SIZE},               // rt_tgsigqueueinfo
    [309] = {name_cpu, ""},                                                     // getcpu
    [316] = {rename_path, "apapf", WRITE},                                      // renameat2
    [324] = {order_memory, "f"},                                                // membarrier
    [439] = {check_access, "apm-", OPEN},                                       // faccessat2
};

const struct call_type *type_of(uint64_t number)
{
    static const struct call_type cancelling = {set_cancelling, "--"}, missing = {NULL, "------"};
    const struct call_type *type = &missing;
    if (number < sizeof own_calls / sizeof *own_calls)
        type = &own_calls[number];
    else if (number - RP_LINUX_CALLS < sizeof linux_calls / sizeof *linux_calls)
        type = &linux_calls[number - RP_LINUX_CALLS];
    else if (number == RP_SYS_CANCELLING)
        type = &cancelling;
    return type->perform ? type : &missing;
}
