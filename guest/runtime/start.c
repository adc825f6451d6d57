// The start and the end of a program.
#include <stdlib.h>
#include <unistd.h>

#include "pthread_impl.h"
#include "runtime.h"

typedef void (*constructor)(int, char **, char **);
typedef void (*destructor)(void);

// From images/program.ld.
extern const uint64_t __rp_tls_image[], __rp_tls_image_end[];
extern const constructor __rp_constructors[], __rp_constructors_end[];
extern const destructor __rp_destructors[], __rp_destructors_end[];

int main(int, char **, char **);
OPTIONAL void __funcs_on_exit(void);
OPTIONAL void __stdio_exit(void);

// The linker puts this before every other thread-local variable, so it also marks their start.
__attribute__((section(".tdata.first"))) _Thread_local struct __ptcb *__cleanup_handlers;

char **__environ;
char *__progname;
void *__dso_handle;
struct __libc __libc = {.threaded = 1}; // so that musl always locks its streams
_Thread_local struct pthread __musl_thread = {.locale = &__libc.global_locale};

void __initialise_thread_locals(void)
{
    uint64_t *word = (uint64_t *)&__cleanup_handlers;
    __asm__("" : "+r"(word)); // the compiler must not assume that it ends with that variable
    for (ptrdiff_t i = 0; i < __rp_tls_image_end - __rp_tls_image; i++)
        *word++ = __rp_tls_image[i];
    for (uint64_t *end = (uint64_t *)THREAD_BLOCK->self; word < end; word++)
        *word = 0;
    __musl_thread.tid = THREAD_BLOCK->id + 1;
    THREAD_BLOCK->takes_signals = 1;
}

// musl's own locks. Under them it walks lists, such as that of all streams, whose members their
// threads fill in before they link them and free afterwards.
void __lock(volatile int *lock)
{
    sync_call(RP_SYNC_LOCK, lock, 0, RP_INTERNAL | RP_FORCE | RP_UNWATCHED);
}

void __unlock(volatile int *lock)
{
    sync_call(RP_SYNC_UNLOCK, lock, 0, RP_INTERNAL | RP_UNWATCHED);
}

// The strings are not counted first: there is room for the most that their size allows.
_Noreturn void _start(int argc, char *strings, size_t size)
{
    char *words[size / 2 + argc + 2], **next = words, *end = strings + size;
    IS_OUTERMOST_FRAME();
    __initialise_thread_locals();
    THREAD_BLOCK->arguments = (uintptr_t)words;
    __progname = strings;
    for (int count = 1; strings < end; count++) {
        *next++ = strings;
        while (*strings++)
            ;
        if (count == argc)
            *next++ = NULL;
    }
    *next = NULL;
    __environ = words + argc + 1;
    for (ptrdiff_t i = 0; i < __rp_constructors_end - __rp_constructors; i++)
        __rp_constructors[i](argc, words, __environ);
    exit(main(argc, words, __environ));
}

void exit(int status)
{
    if (__destroy_thread_locals)
        __destroy_thread_locals();
    if (__funcs_on_exit)
        __funcs_on_exit();
    for (ptrdiff_t i = __rp_destructors_end - __rp_destructors; i > 0; i--)
        __rp_destructors[i - 1]();
    if (__stdio_exit)
        __stdio_exit();
    _Exit(status);
}

void _Exit(int status)
{
    kernel_call(RP_SYS_EXIT, status & 0xff, 0, 0);
    __builtin_trap();
}
ALIAS(_exit, _Exit);
