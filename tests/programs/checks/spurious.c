// Code that counts on a wait or a weak compare-and-swap to do more than it promises. See cases.h.
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cases.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int delivered, taken;

static void *deliver(void *unused)
{
    pthread_mutex_lock(&lock);
    for (int round = 0; round < 20; round++) {
        delivered++;
        pthread_cond_signal(&changed);
        while (taken < delivered)
            pthread_cond_wait(&changed, &lock);
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

// Only the last of many waits lacks its loop.
CASE(condition)
{
    pthread_t thread = start(deliver, NULL);
    pthread_mutex_lock(&lock);
    for (int round = 1; round <= 20; round++) {
        while (taken == delivered) {
            pthread_cond_wait(&changed, &lock); // condition: unusual
            if (bug && round == 20)
                break;
        }
        assert(++taken == delivered);
        pthread_cond_signal(&changed);
    }
    pthread_mutex_unlock(&lock);
    join(thread);
}

static atomic_int word;

static void *set_word(void *unused)
{
    word = 1;
    syscall(SYS_futex, &word, FUTEX_WAKE, 1);
    return unused;
}

CASE(futex)
{
    pthread_t thread = start(set_word, NULL);
    do
        syscall(SYS_futex, &word, FUTEX_WAIT, 0, NULL); // futex: unusual
    while (!bug && !word);
    assert(word);
    join(thread);
}

static atomic_int gate, passed;

static void *pass_gate(void *number)
{
    while (!gate)
        syscall(SYS_futex, &gate, FUTEX_WAIT, 0, NULL);
    passed |= (long)number;
    return NULL;
}

// No search cuts so long a sleep short.
static void let_others_settle(void)
{
    sleep(10);
}

CASE(futex_order)
{
    pthread_t first = start(pass_gate, (void *)1);
    let_others_settle();
    pthread_t second = start(pass_gate, (void *)2);
    let_others_settle();
    gate = 1;
    assert(syscall(SYS_futex, &gate, FUTEX_WAKE, 1) == 1); // futex_order: unusual
    let_others_settle();
    assert(passed == 1 || (!bug && passed == 2));
    syscall(SYS_futex, &gate, FUTEX_WAKE, 1);
    join(first);
    join(second);
}

CASE(weak_swap)
{
    static atomic_long owner;
    long expected = 0;
    while (!atomic_compare_exchange_weak(&owner, &expected, 7) && !bug) // weak_swap: unusual
        assert(expected == 0);
    assert(owner == 7);
}

static void *add(void *counter)
{
    for (int round = 0; round < 30; round++) {
        char seen = *(atomic_char *)counter;
        while (!atomic_compare_exchange_weak((atomic_char *)counter, &seen, seen + 1))
            ;
    }
    return NULL;
}

// It has no bug.
CASE(swaps_in_loops)
{
    static atomic_char counter;
    pthread_t thread = start(add, &counter);
    add(&counter);
    join(thread);
    char expected = 60;
    assert(atomic_compare_exchange_strong(&counter, &expected, 0));
}
