// Calls to the host, and the report that ends a run.
#include <fcntl.h>
#include <sys/user.h>

#include "launcher.h"

#define MAX_MAPS_SIZE (256 << 10)
#define MAX_STACK_SIZE (64 << 10)
#define MAX_SIGNAL_FRAMES 2
#define MAX_ENDING_SIZE (2 * PAGE)
#define MAX_HOST_CALL_ATTEMPTS 16

int command_pid;

static _Alignas(PAGE) char report[4 << 20];
static size_t report_size;

size_t call_host(enum host_call_kind kind, enum host_channel channel, void *buffer, size_t size)
{
    size = MIN(size, HOST_CALL_MAX_SIZE);
    for (int attempt = 0; attempt < MAX_HOST_CALL_ATTEMPTS; attempt++) {
        // The host takes no page fault, and the kernel may move a page at any time.
        volatile char *end = (char *)buffer + size;
        for (volatile char *at = buffer; at < end; at += PAGE - (uintptr_t)at % PAGE)
            *at = *at;
        uint64_t result = host_call(kind, channel, buffer, size);
        if (result != HOST_CALL_FAILED)
            return result;
    }
    write_text("/dev/console", "ringprint's launcher gets no answer from the host.\n");
    sys(exit_group, 1); // in process 1 that is a panic, which resets the machine
    __builtin_unreachable();
}

// Where the next record's data goes, if that much fits.
static char *room_for(size_t size)
{
    size_t start = report_size + sizeof(struct record);
    return start + size + MAX_ENDING_SIZE <= sizeof report ? report + start : NULL;
}

static void finish_record(enum record_kind kind, size_t size)
{
    memcpy(report + report_size, &(struct record){kind, size}, sizeof(struct record));
    report_size += sizeof(struct record) + size;
}

void report_maps(int tid)
{
    char *text = room_for(MAX_MAPS_SIZE);
    if (!text)
        return;
    long size = read_text(format("/proc/%d/maps", tid), text, MAX_MAPS_SIZE);
    finish_record(RECORD_MAPS, size < 0 ? 0 : size);
}

// Where the stack was when a signal moved it elsewhere, if these bytes hold such a signal's frame.
static uint64_t interrupted_stack(const char *bytes, size_t size, uint64_t address)
{
    // Words of the ucontext_t that the kernel pushes.
    enum {
        FLAGS = 0,
        LINK = 1,
        RSP = 20,
        SEGMENTS = 23,
        WORDS,
        USER_CODE_SEGMENT = 0x33
    };
    typedef uint64_t __attribute__((aligned(1), may_alias)) word;
    for (size_t at = 0; at + WORDS * sizeof(word) <= size; at += sizeof(word)) {
        const word *context = (const word *)(bytes + at);
        if ((uint16_t)context[SEGMENTS] == USER_CODE_SEGMENT && context[FLAGS] < 8 &&
            !context[LINK] && context[RSP] - address >= size - MIN(size, PAGE))
            return context[RSP];
    }
    return 0;
}

// Returns the address of a further stack, or 0.
static uint64_t report_stack(int memory, uint64_t address)
{
    char *data = room_for(sizeof address + MAX_STACK_SIZE);
    if (!data)
        return 0;
    address &= -8;
    char *bytes = data + sizeof address;
    // After an overflow, the stack pointer is below the stack.
    long size = sys(pread64, memory, bytes, MAX_STACK_SIZE, address);
    for (int skipped = 0; size < 0 && skipped < MAX_STACK_SIZE / PAGE; skipped++) {
        address += PAGE - address % PAGE;
        size = sys(pread64, memory, bytes, MAX_STACK_SIZE, address);
    }
    if (size < 0)
        return 0;
    memcpy(data, &address, sizeof address);
    finish_record(RECORD_STACK, sizeof address + size);
    return interrupted_stack(bytes, size, address);
}

// Fills in the thread's name. The rest of it is the caller's.
void report_thread(struct thread *thread)
{
    char *data = room_for(sizeof *thread);
    if (!data)
        return;
    read_text(format("/proc/%d/comm", thread->tid), thread->name, sizeof thread->name);
    memcpy(data, thread, sizeof *thread);
    finish_record(RECORD_THREAD, sizeof *thread);

    int memory = sys(open, format("/proc/%d/mem", thread->tid), O_RDONLY);
    uint64_t stack = thread->registers[offsetof(struct user_regs_struct, rsp) / sizeof(uint64_t)];
    for (int frames = 0; stack && frames <= MAX_SIGNAL_FRAMES; frames++)
        stack = report_stack(memory, stack);
    sys(close, memory);
}

// The file appears whole or not at all.
void report_save(const char *path)
{
    struct short_text partial = format_numbers("/dev/.partial-%d", (int)sys(getpid));
    int fd = sys(open, partial.text, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (write_fully(fd, report, report_size) >= 0)
        sys(rename, partial.text, path);
}

bool report_load(const char *path)
{
    long size = read_text(path, report, sizeof report - MAX_ENDING_SIZE);
    report_size = size < 0 ? 0 : size;
    return report_size;
}

static uint32_t kills_for_memory(void)
{
    static char counters[4 * PAGE];
    read_text("/proc/vmstat", counters, sizeof counters);
    return number_after(counters, "\noom_kill ");
}

static _Noreturn void end_with_text(enum ending_kind kind, uint32_t value, const char *text)
{
    bool went_well = kind == ENDING_EXIT && !value;
    struct ending ending = {kind, value, command_pid, went_well ? 0 : kills_for_memory()};
    char *data = report + report_size + sizeof(struct record);
    size_t length = MIN(strlen(text), MAX_PATH_SIZE);
    memcpy(data, &ending, sizeof ending);
    memcpy(data + sizeof ending, text, length);
    finish_record(RECORD_ENDING, sizeof ending + length);

    for (size_t sent = 0; sent < report_size;)
        sent += call_host(HOST_CALL_OUTPUT, HOST_CHANNEL_ENDING, report + sent, report_size - sent);
    call_host(HOST_CALL_END, 0, NULL, 0);
    for (;;)
        sys(pause);
}

void end_run(enum ending_kind kind, uint32_t value)
{
    end_with_text(kind, value, "");
}

long must(long result, const char *attempt)
{
    if (result < 0)
        end_with_text(ENDING_FAILURE, -result, attempt);
    return result;
}
