// A program of many cases. `a.out NAME` runs one with its bug, and `a.out` runs all without theirs.
//
// A comment "NAME: ROLE" marks each line that a report of that case has to name.
// The NAME * stands for any.
#pragma once

#include <assert.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static volatile bool bug;

// The optimiser drops a block that it sees no use for, and misuses of one that it can prove.
static inline void *opaque(const volatile void *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return (void *)pointer;
}

static inline pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    assert(!pthread_create(&thread, NULL, function, argument));
    return thread;
}

static inline void join(pthread_t thread)
{
    assert(!pthread_join(thread, NULL));
}

struct test_case {
    const char *name;
    void (*run)(void);
};

#define CASE(name)                                                                   \
    static void name(void);                                                          \
    static const struct test_case case_##name __attribute__((used)) = {#name, name}; \
    __attribute__((constructor)) static void add_##name(void)                        \
    {                                                                                \
        cases[count++] = &case_##name;                                               \
    }                                                                                \
    static void name(void)

static const struct test_case *cases[64];
static unsigned count;

int main(int argc, char **argv)
{
    bug = argc > 1;
    for (unsigned index = 0; index < count; index++)
        if (!bug || !strcmp(argv[1], cases[index]->name))
            cases[index]->run();
}
