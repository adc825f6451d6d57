// The start and the end of a program.
#include <stdlib.h>
#include <unistd.h>

#include "runtime.h"

typedef void (*constructor)(int, char **, char **);
typedef void (*destructor)(void);

// From images/program.ld.
extern const uint64_t __rp_tls_image[], __rp_tls_image_end[];
extern const constructor __rp_constructors[], __rp_constructors_end[];
extern const destructor __rp_destructors[], __rp_destructors_end[];

int main(int, char **, char **);
OPTIONAL void __run_exit_handlers(void);
OPTIONAL void __flush_at_exit(void);

// The linker puts this before every other thread-local variable, so it also marks their start.
__attribute__((section(".tdata.first"))) _Thread_local struct __ptcb *__cleanup_handlers;

static char *no_variables[1];
char **environ = no_variables;
char *program_invocation_name;
extern char *__progname __attribute__((alias("program_invocation_name")));

void __initialise_thread_locals(void)
{
    uint64_t *word = (uint64_t *)&__cleanup_handlers;
    __asm__("" : "+r"(word)); // the compiler must not assume that it ends with that variable
    for (ptrdiff_t i = 0; i < __rp_tls_image_end - __rp_tls_image; i++)
        *word++ = __rp_tls_image[i];
    for (uint64_t *end = (uint64_t *)THREAD_BLOCK->self; word < end; word++)
        *word = 0;
}

_Noreturn void _start(int argc, char *strings)
{
    char *argv[argc + 1];
    __initialise_thread_locals();
    program_invocation_name = argc ? strings : "";
    for (int i = 0; i < argc; i++) {
        argv[i] = strings;
        while (i + 1 < argc && *strings++)
            ;
    }
    argv[argc] = NULL;
    for (ptrdiff_t i = 0; i < __rp_constructors_end - __rp_constructors; i++)
        __rp_constructors[i](argc, argv, no_variables);
    exit(main(argc, argv, no_variables));
}

void exit(int status)
{
    if (__run_exit_handlers)
        __run_exit_handlers();
    for (ptrdiff_t i = __rp_destructors_end - __rp_destructors; i > 0; i--)
        __rp_destructors[i - 1]();
    if (__flush_at_exit)
        __flush_at_exit();
    _Exit(status);
}

void _Exit(int status)
{
    kernel_call(RP_SYS_EXIT, status & 0xff, 0, 0);
    __builtin_trap();
}
ALIAS(_exit, _Exit);
