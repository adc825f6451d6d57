// Takes the machine back to one of several marks, and keeps the code that QEMU has translated
// since.
//
// At a mark, RAM is made read-only. The first write to each piece saves it, and from then on
// every rewind to that mark compares the piece, so that later runs take no faults.
#include "steering.h"
#include "tasks.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_PIECES = 1 << 15, // Linux allows a process about twice as many mappings
    MAX_MARKS = 256,
    COPIES = 3,
    PCI_ADDRESS_PORT = 0xcf8,
    PCI_DATA_PORT = 0xcfc
};

static const uint64_t SPLIT = 2ull << 30;

extern char __start_run_state[], __stop_run_state[];

static struct mark {
    uint8_t *originals[MAX_PIECES]; // of the pieces that were written before the next mark
    uint64_t x87_controls[MAX_CPUS], mxcsrs[MAX_CPUS];
    struct copy {
        void *place, *bytes;
        size_t size;
    } copies[COPIES], devices;
} *marks[MAX_MARKS];

static unsigned mark_count;
static size_t piece_size, saved_bytes;

static void *allocate(size_t size)
{
    void *bytes = malloc(size);
    if (!bytes)
        fail("The host is out of memory. Lower --jobs or --memory.");
    return bytes;
}

// Only a write to RAM gets here, and malloc makes none.
static void on_fault(int, siginfo_t *fault, void *)
{
    size_t offset = (uint8_t *)fault->si_addr - ram.bytes, piece = offset / piece_size;
    uint8_t *start = ram.bytes + piece * piece_size;
    if (offset >= ram.size || mprotect(start, piece_size, PROT_READ | PROT_WRITE)) {
        signal(SIGSEGV, SIG_DFL);
        return;
    }
    uint8_t **original = &marks[mark_count - 1]->originals[piece];
    if (!*original) {
        *original = memcpy(allocate(piece_size), start, piece_size);
        saved_bytes += piece_size;
    }
}

static void protect_ram(void)
{
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    if (sigaction(SIGSEGV, &action, NULL) || mprotect(ram.bytes, ram.size, PROT_READ))
        fail("The guest's memory cannot be watched: %m.");
}

static struct copy copy_of(void *start, const void *end)
{
    size_t size = (const char *)end - (char *)start;
    return (struct copy){start, memcpy(allocate(size), start, size), size};
}

static void save(void)
{
    if (mark_count == MAX_MARKS)
        fail("The machine has too many marks.");
    ram_find();
    for (piece_size = PAGE_SIZE; ram.size / piece_size > MAX_PIECES;)
        piece_size *= 2;
    struct mark *mark = memset(allocate(sizeof *mark), 0, sizeof *mark);
    for (unsigned n = 0; n < cpu_count; n++) {
        mark->x87_controls[n] = register_get(cpus[n], X87_CONTROL);
        mark->mxcsrs[n] = register_get(cpus[n], MXCSR);
    }
    snapshot_save();
    size_t size = mark->devices.size = lseek(options.state, 0, SEEK_END);
    if (pread(options.state, mark->devices.bytes = allocate(size), size, 0) != (ssize_t)size)
        fail("The saved machine cannot be read: %m.");
    mark->copies[0] = copy_of(__start_run_state, __stop_run_state);
    mark->copies[1] = copy_of(&steering, &steering.threads[steering.thread_count]);
    mark->copies[2] = copy_of(&tasks, &tasks.all[tasks.count]);
    marks[mark_count++] = mark;
    protect_ram();
}

void rewind_mark(void)
{
    turn_with_clock_held(save);
    link_send(MESSAGE_RESULT, 0, &saved_bytes, sizeof saved_bytes);
}

static void drop_original(uint8_t **original)
{
    saved_bytes -= *original ? piece_size : 0;
    free(*original);
    *original = NULL;
}

void rewind_forget(uint64_t number)
{
    if (!number || number >= mark_count)
        fail("The machine has no such mark to forget.");
    struct mark *mark = marks[number], *before = marks[number - 1];
    for (size_t piece = 0; piece < MAX_PIECES; piece++)
        if (!before->originals[piece])
            before->originals[piece] = mark->originals[piece];
        else
            drop_original(&mark->originals[piece]);
    for (unsigned n = 0; n < COPIES; n++)
        free(mark->copies[n].bytes);
    free(mark->devices.bytes);
    free(mark);
    memmove(&marks[number], &marks[number + 1], (--mark_count - number) * sizeof *marks);
    link_send(MESSAGE_RESULT, 0, &saved_bytes, sizeof saved_bytes);
}

// Through QEMU, which drops any code that it translated from there. False if the page is hidden
// behind firmware, so that QEMU has not noticed.
static bool restore_page(size_t at, uint8_t *original)
{
    if (!memcmp(ram.bytes + at, original, PAGE_SIZE))
        return true;
    uint64_t physical = at + (options.has_split_ram && at >= SPLIT ? SPLIT : 0);
    qemu.address_space_rw(qemu.address_space_memory, physical, 0, original, PAGE_SIZE, true);
    if (!memcmp(ram.bytes + at, original, PAGE_SIZE))
        return true;
    memcpy(ram.bytes + at, original, PAGE_SIZE);
    return false;
}

static void restore_ram(const struct mark *mark)
{
    bool is_noticed = true;
    for (size_t piece = 0; piece < MAX_PIECES; piece++)
        for (size_t at = 0; mark->originals[piece] && at < piece_size; at += PAGE_SIZE)
            is_noticed &= restore_page(piece * piece_size + at, mark->originals[piece] + at);
    if (!is_noticed)
        qemu.drop_translations(cpus[0]);
}

// Only QEMU's main thread would clear these, and a request for no reason stands for none.
static void withdraw_requests(void)
{
    if (!qemu.qemu_reset_requested_get() && !qemu.qemu_shutdown_requested_get())
        return;
    *qemu.current_cpu = NULL;
    qemu.qemu_system_reset_request(0);
    qemu.qemu_system_shutdown_request(0);
    for (unsigned n = 0; n < cpu_count; n++)
        qemu.cpu_resume(cpus[n]);
}

// On loading a q35, QEMU maps the chipset's registers, and aborts if they are mapped already.
// Other boards have no such device, and the load puts both ports back.
static void unmap_chipset_registers(void)
{
    uint32_t rcba = 0x8000f8f0, off = 0; // of the PCI function 00:1f.0
    qemu.address_space_rw(qemu.address_space_io, PCI_ADDRESS_PORT, 0, &rcba, sizeof rcba, true);
    qemu.address_space_rw(qemu.address_space_io, PCI_DATA_PORT, 0, &off, sizeof off, true);
}

// QEMU drops all translated code when it loads a vCPU, unless it believes that it does not
// translate. The rest of what it then leaves out is made up for here.
static void load_and_keep_translations(const struct mark *mark)
{
    const struct copy *devices = &mark->devices;
    if (pwrite(options.state, devices->bytes, devices->size, 0) != (ssize_t)devices->size)
        fail("The saved machine cannot be written: %m.");
    // QEMU saves no fault that is being delivered, and some registers only if they are in use.
    for (unsigned n = 0; n < cpu_count; n++)
        qemu.cpu_reset(*qemu.current_cpu = cpus[n]);
    qemu.memory_region_transaction_begin(); // whose end needs the truth
    unmap_chipset_registers();
    *qemu.tcg_allowed = false;
    snapshot_load();
    *qemu.tcg_allowed = true;
    qemu.memory_region_transaction_commit();
    for (unsigned n = 0; n < cpu_count; n++) {
        *qemu.current_cpu = cpus[n];
        qemu.tlb_flush(cpus[n]);
        register_set(cpus[n], X87_CONTROL, mark->x87_controls[n]);
        register_set(cpus[n], MXCSR, mark->mxcsrs[n]);
    }
}

static void load(void)
{
    const struct mark *mark = marks[mark_count - 1];
    withdraw_requests();
    restore_ram(mark);
    load_and_keep_translations(mark);
    for (const struct copy *each = mark->copies; each < mark->copies + COPIES; each++)
        memcpy(each->place, each->bytes, each->size);
    turn = (struct turn){};
    points_end_turn();
}

void rewind_to_mark(uint64_t number)
{
    if (number >= mark_count)
        fail("The machine has no such mark to go back to.");
    bool is_last = number == mark_count - 1;
    while (number < mark_count - 1)
        rewind_forget(number + 1);
    turn_with_clock_held(load);
    if (is_last)
        return;
    // It has taken over the later marks' pieces, which are not worth comparing again and again.
    for (size_t piece = 0; piece < MAX_PIECES; piece++)
        drop_original(&marks[number]->originals[piece]);
    protect_ram();
}
