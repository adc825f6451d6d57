// The launcher is process 1 of a Linux guest. It runs one command, and tells the host how that
// went.
//
// It links no C library, so that it builds in a moment. musl's headers only supply Linux's numbers
// and structures.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "host_calls.h"
#include "protocol.h"

#define PAGE 4096
#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))

// system.c

// A system call, as in sys(close, fd). A failure is a negative errno.
#define sys(...) SYS_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_PADDED(name, a, b, c, d, e, f, ...) \
    system_call(SYS_##name, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
long system_call(long number, long a, long b, long c, long d, long e, long f);

struct short_text {
    char text[96];
};

// Puts a number in place of each %d. The result lasts to the end of the caller's expression.
#define format(...) (format_numbers(__VA_ARGS__).text)
struct short_text format_numbers(const char *pattern, ...);

void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
size_t strlen(const char *text);
bool starts_with(const char *text, const char *prefix);
const char *after(const char *text, const char *word); // its first occurrence, or else NULL
uint64_t take_number(const char **text);               // decimal, or hexadecimal after 0x
uint64_t number_after(const char *text, const char *word);

long read_fully(int fd, void *buffer, size_t size);
long write_fully(int fd, const void *data, size_t size);
long read_text(const char *path, char *text, size_t capacity); // as much as fits before a zero
long write_text(const char *path, const char *text);

// Visits the entries of a folder that are numbers. True if there was no error and no visit said no.
bool each_number_in(const char *folder, bool (*visit)(int number, void *context), void *context);

// report.c

extern int command_pid;

size_t call_host(enum host_call_kind kind, enum host_channel channel, void *buffer, size_t size);
void report_maps(int tid);
void report_thread(struct thread *thread);
void report_save(const char *path);
bool report_load(const char *path);
_Noreturn void end_run(enum ending_kind kind, uint32_t value);
long must(long result, const char *attempt); // ends the run if the result is a failure

// setup.c

void set_up_system(void);

// command.c

_Noreturn void become_command(void);

// crash.c

void catch_crashes(void);
void save_crash(int pid);
void report_crash(bool of_command);

// deadlock.c

// Zero, unless every thread is in a wait that only another could end. Then a number that stays the
// same for as long as none of them runs.
uint64_t standstill(void);
uint32_t report_blocked_threads(void); // returns how many there are

// usher.c
void mark_as_launcher(void);
void start_usher(void);
