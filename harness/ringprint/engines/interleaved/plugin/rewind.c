// Takes a steered machine back to a mark, and keeps the code that QEMU has translated since.
//
// At the mark, RAM is made read-only. The first write to each piece saves it, and from then on
// every rewind compares that piece, so that later runs take no faults.
#include "steering.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MAX_PIECES = 1 << 15 // Linux allows a process about twice as many mappings
};

static size_t piece_size, saved_count;
static uint32_t saved_pieces[MAX_PIECES];
static uint8_t *originals; // in the order of saved_pieces
static struct steering marked;
static uint64_t x87_controls[MAX_CPUS], mxcsrs[MAX_CPUS];

static void on_fault(int, siginfo_t *fault, void *)
{
    size_t offset = (uint8_t *)fault->si_addr - ram.bytes, piece = offset / piece_size;
    uint8_t *start = ram.bytes + piece * piece_size;
    if (offset >= ram.size || saved_count == MAX_PIECES ||
        mprotect(start, piece_size, PROT_READ | PROT_WRITE)) {
        signal(SIGSEGV, SIG_DFL);
        return;
    }
    memcpy(originals + saved_count * piece_size, start, piece_size);
    saved_pieces[saved_count++] = piece;
}

static void copy_steering(struct steering *to, const struct steering *from)
{
    memcpy(to, from, offsetof(struct steering, threads[from->thread_count]));
}

void rewind_mark(void)
{
    for (unsigned n = 0; n < cpu_count; n++) {
        x87_controls[n] = register_get(cpus[n], X87_CONTROL);
        mxcsrs[n] = register_get(cpus[n], MXCSR);
    }
    snapshot_save();
    copy_steering(&marked, &steering);
    for (piece_size = PAGE_SIZE; ram.size / piece_size > MAX_PIECES;)
        piece_size *= 2;
    originals = mmap(NULL, ram.size, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    if (originals == MAP_FAILED || sigaction(SIGSEGV, &action, NULL) ||
        mprotect(ram.bytes, ram.size, PROT_READ))
        fail("The guest's memory cannot be watched: %m.");
}

// Through QEMU, which drops any code that it translated from a page that changes.
static void restore_piece(size_t start, uint8_t *original)
{
    for (size_t at = 0; at < piece_size; at += PAGE_SIZE)
        if (memcmp(ram.bytes + start + at, original + at, PAGE_SIZE))
            qemu.address_space_rw(qemu.address_space_memory, start + at, 0, original + at,
                                  PAGE_SIZE, true);
}

// QEMU drops all translated code when it loads a vCPU, unless it believes that it does not
// translate. The rest of what it then leaves out is made up for here.
static void load_and_keep_translations(void)
{
    qemu.memory_region_transaction_begin(); // whose end needs the truth
    *qemu.tcg_allowed = false;
    snapshot_load();
    *qemu.tcg_allowed = true;
    qemu.memory_region_transaction_commit();
    for (unsigned n = 0; n < cpu_count; n++) {
        *qemu.current_cpu = cpus[n];
        qemu.tlb_flush(cpus[n]);
        register_set(cpus[n], X87_CONTROL, x87_controls[n]);
        register_set(cpus[n], MXCSR, mxcsrs[n]);
    }
}

void rewind_to_mark(void)
{
    for (size_t n = 0; n < saved_count; n++)
        restore_piece(saved_pieces[n] * piece_size, originals + n * piece_size);
    load_and_keep_translations();
    copy_steering(&steering, &marked);
    turn = (struct turn){};
}
