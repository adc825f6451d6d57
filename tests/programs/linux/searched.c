// Cases for a search, of which the first argument picks one. Only `correct` never fails.
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

enum {
    CROWD = 12
};

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static atomic_int stage, signals;
static int total;

static void together(int count, void *(*work)(void *))
{
    pthread_t threads[CROWD];
    for (long n = 0; n < count; n++)
        pthread_create(&threads[n], NULL, work, (void *)n);
    for (int n = 0; n < count; n++)
        pthread_join(threads[n], NULL);
}

// More threads than vCPUs spin for their turns, and one sleeps first.
static void *take_turn(void *number)
{
    if (!number)
        usleep(30000);
    while (stage != (long)number)
        continue;
    stage++;
    return NULL;
}

static void spins(void)
{
    stage = 0;
    together(6, take_turn);
}

static void on_signal(int)
{
    signals++;
}

// The registers that a waiting thread lends out, and a flag, have to survive a signal.
static void *keep_registers(void *)
{
    for (long n = 0; n < 4; n++) {
        register long r8 __asm__("r8") = n + 8, r9 __asm__("r9") = n + 9;
        register long r10 __asm__("r10") = n + 10, r11 __asm__("r11") = n + 11;
        long a = n, c = n + 1, d = n + 2, si = n + 3, di = n + 4;
        char carry;
        __asm__ volatile("stc; lock incl %[stage]; setc %[carry]"
                         : "+a"(a), "+c"(c), "+d"(d), "+S"(si), "+D"(di), "+r"(r8), "+r"(r9),
                           "+r"(r10), "+r"(r11), [stage] "+m"(stage), [carry] "=m"(carry));
        assert(r8 == n + 8 && r9 == n + 9 && r10 == n + 10 && r11 == n + 11 && carry);
        assert(a == n && c == n + 1 && d == n + 2 && si == n + 3 && di == n + 4);
    }
    while (signals < 3)
        continue;
    return NULL;
}

static void signalled(void)
{
    pthread_t thread;
    signal(SIGRTMIN, on_signal);
    signal(SIGRTMIN + 1, on_signal);
    pthread_create(&thread, NULL, keep_registers, NULL);
    for (int n = 0; n < 3; n++) {
        stage++;
        pthread_kill(thread, SIGRTMIN + n % 2);
    }
    pthread_join(thread, NULL);
}

static void *wait_for_ever(void *)
{
    for (;;)
        pause();
}

static void cancelled(void)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, wait_for_ever, NULL);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    assert(result == PTHREAD_CANCELED);
}

static void killed(void)
{
    for (int n = 0, status; n < 2; n++) {
        pid_t child = fork();
        if (!child)
            wait_for_ever(NULL);
        kill(child, SIGKILL);
        assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    }
}

// The rounding is set before the first thread, and is another at the end of the run.
static void correct(void)
{
    volatile float one = 1, three = 3;
    _MM_SET_ROUNDING_MODE(_MM_ROUND_DOWN);
    volatile float third = one / three;
    spins();
    assert(one / three == third);
    _MM_SET_ROUNDING_MODE(_MM_ROUND_UP);
    signalled();
    cancelled();
    killed();
}

static void *add(void *)
{
    int seen = total; // read
    total = seen + 1; // written
    return NULL;
}

static void *lock_both(void *is_other)
{
    pthread_mutex_lock(is_other ? &second : &first);
    pthread_mutex_lock(is_other ? &first : &second); // stuck
    pthread_mutex_unlock(&first);
    pthread_mutex_unlock(&second);
    return NULL;
}

// The race is on a variable of the C library's own.
static void *split(void *)
{
    char words[] = "a b";
    strtok(words, " ");
    if (strtok(NULL, " ") != words + 2) // split
        exit(3);
    return NULL;
}

static int share_memory(void)
{
    int *count =
        mmap(NULL, sizeof *count, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    int seen = *count;
    *count = seen + 1; // shared
    if (!child)
        _exit(0);
    wait(NULL);
    return *count != 2;
}

int main(int, char **argv)
{
    const char *name = argv[1];
    if (!strcmp(name, "correct")) {
        correct();
    } else if (!strcmp(name, "abort")) {
        together(CROWD, add);
        assert(total == CROWD); // aborts
    } else if (!strcmp(name, "output")) {
        together(2, add);
        printf("%d\n", total);
    } else if (!strcmp(name, "deadlock")) {
        together(2, lock_both);
    } else if (!strcmp(name, "livelock")) {
        together(2, add);
        while (*(volatile int *)&total != 2)
            continue;
    } else if (!strcmp(name, "spins") || !strcmp(name, "works")) {
        together(2, add);
        for (volatile unsigned long rounds = 0; *(volatile int *)&total;)
            rounds = 3 * rounds + (name[0] == 'w');
    } else if (!strcmp(name, "library")) {
        together(2, split);
    } else if (!strcmp(name, "shared")) {
        return share_memory();
    }
}
