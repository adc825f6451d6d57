// Stands in for musl's idea of a thread, whose place the kernel's thread block has.
#ifndef _PTHREAD_IMPL_H
#define _PTHREAD_IMPL_H

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "atomic.h"
#include "libc.h"
#include "syscall.h"

#define SIGPT_SET ((sigset_t *)(const unsigned long[]){3ul << 32})

// What the parts of musl that are built ask of a thread.
extern _Thread_local struct pthread {
    locale_t locale;
    int tid, h_errno_val;
} __musl_thread;
#define __pthread_self() (&__musl_thread)

extern hidden volatile int __abort_lock[1];
hidden int __clone(int (*)(void *), void *, int, void *, ...); // named, and never reached

#endif
