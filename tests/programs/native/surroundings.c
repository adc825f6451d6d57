// The environment, what a process may ask about itself, contexts, and the rounding mode.
#include "show.h"

#include <fenv.h>
#include <locale.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/cdefs.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#include <wchar.h>

static ucontext_t outer, inner;
static char stack[1 << 18] __attribute__((aligned(4096)));
static pthread_mutex_t twice = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void generate(int a, int b, int c, int d, int e, int f, int g)
{
    for (int i = 0; i < 2; i++) {
        printf("inner %d %.1f\n", a + f + g, i * 0.5);
        swapcontext(&inner, &outer);
    }
}

static void *is_on_stack(void *unused)
{
    char local;
    return (void *)(long)(&local > stack && &local < stack + sizeof stack);
}

static void *try_lock(void *unused)
{
    return (void *)(long)pthread_mutex_trylock(&twice);
}

static void stacks(void)
{
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    inner.uc_link = &outer;
    makecontext(&inner, (void (*)(void))generate, 7, 1, 2, 3, 4, 5, 60, 700);
    for (int i = 0; i < 3; i++)
        SHOW(swapcontext(&outer, &inner));
    pthread_t thread;
    pthread_attr_t attributes;
    void *result;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    pthread_create(&thread, &attributes, is_on_stack, NULL);
    SHOW(pthread_join(thread, &result) ?: (long)result);
}

static void waits(void)
{
    pthread_mutex_t free_mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    struct timespec time = {0, 2000000000};
    pthread_t thread;
    void *result;
    SHOW(pthread_mutex_timedlock(&free_mutex, &time));
    SHOW(clock_getres(999, &time));
    SHOW(clock_nanosleep(999, 0, &(struct timespec){0, 1}, NULL));
    pthread_mutex_lock(&twice);
    pthread_mutex_lock(&twice);
    pthread_create(&thread, NULL, try_lock, NULL);
    clock_gettime(CLOCK_REALTIME, &time);
    time = (struct timespec){time.tv_sec + (time.tv_nsec >= 980000000),
                             (time.tv_nsec + 20000000) % 1000000000};
    SHOW(pthread_cond_timedwait(&never, &twice, &time));
    SHOW(pthread_join(thread, &result) ?: (long)result);
    SHOW(pthread_mutex_unlock(&twice) | pthread_mutex_unlock(&twice));
    SHOW(pthread_mutex_unlock(&twice));
}

int main(void)
{
    char name[16];
    struct rusage usage;
    struct tms spent;
    struct utsname system;
    regex_t pattern;
    SHOW(setenv("RINGPRINT_A", "b", 1) | putenv("TZ=XYZ-2") | unsetenv("RINGPRINT_C"));
    puts(getenv("RINGPRINT_A"));
    tzset();
    SHOW(localtime(&(time_t){0})->tm_hour);
    SHOW(prctl(PR_SET_NAME, "a name that is too long") |
         pthread_getname_np(pthread_self(), name, 16));
    puts(name);
    SHOW(sched_getcpu() >= 0 && sysconf(_SC_PHYS_PAGES) > 0 && sysconf(_SC_OPEN_MAX) > 0);
    SHOW(sysconf(_SC_THREAD_DESTRUCTOR_ITERATIONS) + sysconf(_SC_CLK_TCK) + sysconf(_SC_PAGESIZE));
    SHOW(getrusage(RUSAGE_SELF, &usage) | (times(&spent) == -1) | uname(&system));
    puts(system.machine);
    SHOW(regcomp(&pattern, "a+(b|c)$", REG_EXTENDED) | regexec(&pattern, "xaac", 0, NULL, 0));
    SHOW(setlocale(LC_CTYPE, "C.UTF-8") ? mbstowcs(NULL, "caf\xc3\xa9", 0) : 4);
    SHOW((long)memalign(24, 10) % 32);

    volatile double one = 1, three = 3, zero = 0;
    volatile long double long_one = 1;
    SHOW(fesetround(FE_UPWARD) ?: fegetround() == FE_UPWARD);
    volatile double up = one / three;
    volatile long double long_up = long_one / three;
    fesetround(FE_DOWNWARD);
    volatile double down = one / three;
    SHOW(up > down && long_up > long_one / three);
    SHOW(fesetenv(FE_DFL_ENV) | fetestexcept(FE_ALL_EXCEPT));
    up = one / zero;
    SHOW(fetestexcept(FE_DIVBYZERO) + feclearexcept(FE_ALL_EXCEPT) + fetestexcept(FE_DIVBYZERO) >
         0);
    stacks();
    waits();
}
