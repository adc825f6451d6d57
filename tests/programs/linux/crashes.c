// Ends in the way that its argument names. A test finds each line by the comment on it.
#define _GNU_SOURCE
#include <assert.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void write_through(int *pointer); // in library.c

static int *volatile nowhere;
static volatile int zero;

static void null(void)
{
    *nowhere = 1; // null
}

static void *in_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    *nowhere = 2; // thread
    return unused;
}

// On one line, since any of its instructions may be the one to overflow the stack.
static int recurse(void) { volatile char a[999] = {0}; return zero ? 0 : recurse() + *a; } // overflow

static void run(const char *how)
{
#define IS(name) (!strcmp(how, name))
    if (IS("null"))
        null();
    if (IS("assert"))
        assert(zero); // assert
    if (IS("memcpy"))
        memcpy(nowhere, how, zero + 100); // memcpy
    if (IS("library"))
        write_through(nowhere);
    if (IS("read-only"))
        *(volatile char *)"constant" = 1; // read-only
    if (IS("division"))
        zero = getpid() / zero; // division
    if (IS("trap"))
        __builtin_trap(); // trap
    if (IS("call"))
        ((void (*)(void))nowhere)(); // call
    if (IS("overflow"))
        zero = recurse();
    if (IS("term"))
        raise(SIGTERM);
    if (IS("thread")) {
        pthread_t thread;
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
    }
    if (IS("handler")) { // the handler is libc's own, and runs on another stack
        stack_t stack = {.ss_sp = malloc(1 << 16), .ss_size = 1 << 16};
        sigaltstack(&stack, NULL);
        struct sigaction action = {.sa_handler = (void *)abort, .sa_flags = SA_ONSTACK};
        sigaction(SIGSEGV, &action, NULL);
        memset(nowhere, 0, zero + 100); // handler
    }
    if (IS("child")) {
        if (!fork())
            null();
        wait(NULL);
        exit(3);
    }
    if (IS("memory"))
        for (;;)
            *(volatile char *)malloc(4000) = 1;
}

int main(int argc, char **argv)
{
    puts("before");
    fflush(stdout);
    run(argv[argc - 1]);
    puts("after");
}
