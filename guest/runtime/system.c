// What a program may ask about its process and machine, and requests that have no effect here.
#include <elf.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "pthread_impl.h"
#include "runtime.h"

#define NAME_SIZE 16
#define TICK_NS 10000000

// A thread's name is kept until a much later thread needs its place.
static struct name {
    pthread_t thread;
    char text[NAME_SIZE];
} names[RP_MAX_THREADS];

static void copy_name(char *to, const char *from)
{
    size_t length = strnlen(from, NAME_SIZE - 1);
    memcpy(to, from, length);
    to[length] = '\0';
}

int pthread_setname_np(pthread_t thread, const char *text)
{
    if (strnlen(text, NAME_SIZE) == NAME_SIZE)
        return ERANGE;
    lock_internal(names);
    names[thread % RP_MAX_THREADS].thread = thread;
    copy_name(names[thread % RP_MAX_THREADS].text, text);
    unlock_internal(names);
    return 0;
}

int pthread_getname_np(pthread_t thread, char *text, size_t size)
{
    if (size < NAME_SIZE)
        return ERANGE;
    lock_internal(names);
    const struct name *name = &names[thread % RP_MAX_THREADS];
    copy_name(text, name->thread == thread ? name->text : __progname);
    unlock_internal(names);
    return 0;
}

static long control_process(int option, char *text)
{
    char name[NAME_SIZE];
    switch (option) {
    case PR_SET_NAME:
        copy_name(name, text);
        return -pthread_setname_np(THREAD_BLOCK->id + 1, name);
    case PR_GET_NAME:
        return -pthread_getname_np(THREAD_BLOCK->id + 1, text, NAME_SIZE);
    case PR_SET_PDEATHSIG:
    case PR_SET_DUMPABLE:
    case PR_SET_TIMERSLACK:
    case PR_SET_THP_DISABLE:
    case PR_GET_THP_DISABLE:
        return 0;
    default:
        return -EINVAL;
    }
}

static long get_limit(int resource, struct rlimit *limit)
{
    rlim_t most = resource == RLIMIT_NOFILE  ? RP_MAX_DESCRIPTORS
                  : resource == RLIMIT_STACK ? RP_STACK_SIZE
                  : resource == RLIMIT_NPROC ? RP_MAX_THREADS
                                             : RLIM_INFINITY;
    if (resource < 0 || resource >= RLIM_NLIMITS)
        return -EINVAL;
    if (limit)
        *limit = (struct rlimit){most, most};
    return 0;
}

// All time counts as the program's own, and is the monotonic clock's.
static long get_usage(int whose, struct rusage *usage)
{
    if (whose < RUSAGE_CHILDREN || whose > RUSAGE_THREAD)
        return -EINVAL;
    long ns = whose == RUSAGE_CHILDREN ? 0 : kernel_call(RP_SYS_CLOCK, 1, 0, 0);
    if (ns < 0)
        return ns;
    memset(usage, 0, offsetof(struct rusage, __reserved));
    usage->ru_utime = (struct timeval){ns / NS_PER_S, ns % NS_PER_S / 1000};
    return 0;
}

static long get_times(struct tms *times)
{
    long ns = kernel_call(RP_SYS_CLOCK, 1, 0, 0);
    if (ns >= 0 && times)
        *times = (struct tms){.tms_utime = ns / TICK_NS};
    return ns < 0 ? -1 : ns / TICK_NS;
}

int get_nprocs(void)
{
    return kernel_call(RP_SYS_CPUS, 0, 0, 0);
}

int sched_getaffinity(UNUSED pid_t process, size_t size, cpu_set_t *set)
{
    memset(set, 0, size);
    for (unsigned cpu = 0, count = get_nprocs(); cpu < count; cpu++)
        CPU_SET_S(cpu, size, set);
    return 0;
}

static long get_cpu(unsigned *cpu, unsigned *node)
{
    long number = linux_call(SYS_getcpu, 0, 0, 0, 0, 0, 0);
    if (cpu)
        *cpu = number;
    if (node)
        *node = 0;
    return 0;
}

static long without_errno(int result)
{
    return result ? -errno : 0;
}

long __linux_query(long number, long a, long b, long c, long d)
{
    int is_real_time = a == SCHED_FIFO || a == SCHED_RR;
    switch (number) {
    case SYS_clock_gettime:
        return without_errno(clock_gettime(a, (struct timespec *)b));
    case SYS_clock_getres:
        return without_errno(clock_getres(a, (struct timespec *)b));
    case SYS_nanosleep:
        return without_errno(nanosleep((struct timespec *)a, (struct timespec *)b));
    case SYS_clock_nanosleep:
        return -clock_nanosleep(a, b, (struct timespec *)c, (struct timespec *)d);
    case SYS_getcpu:
        return get_cpu((unsigned *)a, (unsigned *)b);
    case SYS_getrusage:
        return get_usage(a, (struct rusage *)b);
    case SYS_times:
        return get_times((struct tms *)a);
    case SYS_prctl:
        return control_process(a, (char *)b);
    case SYS_prlimit64:
        return get_limit(b, (struct rlimit *)d);
    case SYS_getrlimit:
        return get_limit(a, (struct rlimit *)b);
    case SYS_uname:
        *(struct utsname *)a =
            (struct utsname){"Linux", "ringprint", "6.1.0", "ringprint", "x86_64", ""};
        return 0;
    case SYS_sigaltstack: // a handler runs on its thread's stack
        if (b)
            *(stack_t *)b = (stack_t){.ss_flags = SS_DISABLE};
        return 0;
    case SYS_sched_getaffinity:
        sched_getaffinity(a, b, (cpu_set_t *)c);
        return sizeof(long);
    case SYS_sched_get_priority_min:
        return is_real_time;
    default:
        return 99 * is_real_time;
    }
}

// musl's sysconf asks this first.
long __own_sysconf(int name)
{
    switch (name) {
    case _SC_NPROCESSORS_CONF:
    case _SC_NPROCESSORS_ONLN:
        return get_nprocs();
    case _SC_LEVEL1_DCACHE_LINESIZE:
        return 64;
    case _SC_THREAD_THREADS_MAX:
        return RP_MAX_THREADS;
    default:
        return 0;
    }
}

unsigned long __getauxval(unsigned long entry)
{
    if (entry == AT_PAGESZ || entry == AT_CLKTCK)
        return entry == AT_PAGESZ ? PAGESIZE : NS_PER_S / TICK_NS;
    errno = ENOENT;
    return 0;
}

int pthread_getschedparam(UNUSED pthread_t thread, int *policy, struct sched_param *parameters)
{
    *policy = SCHED_OTHER;
    parameters->sched_priority = 0;
    return 0;
}

int pthread_getcpuclockid(UNUSED pthread_t thread, clockid_t *clock)
{
    *clock = CLOCK_THREAD_CPUTIME_ID;
    return 0;
}

// images/libc.toml gives this many names.
long __succeed_without_effect(void)
{
    return 0;
}
