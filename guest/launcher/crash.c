// Learns where a process crashed, without tracing it.
//
// The kernel starts another copy of the launcher for each core dump, pipes the dump to it, and
// keeps the process until that copy ends. It reads the registers from the start of the dump, takes
// the stack from /proc, and leaves both in a file for process 1.
#include <elf.h>
#include <signal.h>
#include <sys/procfs.h>

#include "launcher.h"

#define COMMANDS_CRASH "/dev/.crash"
#define LATEST_OTHER_CRASH "/dev/.other-crash"

void catch_crashes(void)
{
    write_text("/proc/sys/kernel/core_pattern", format("|/proc/1/exe %P %d", command_pid));
    write_text("/proc/sys/kernel/core_pipe_limit", "1024"); // with none, the kernel would not wait
}

// Reads the first notes of the dump, which are about the thread that crashed.
static long read_notes(char *notes, size_t capacity)
{
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr notes;
    } head;
    if (read_fully(0, &head, sizeof head) != sizeof head ||
        head.file.e_ident[EI_CLASS] != ELFCLASS64 || head.notes.p_type != PT_NOTE)
        return 0;
    for (long left = head.notes.p_offset - sizeof head, got; left > 0; left -= got)
        if ((got = read_fully(0, notes, MIN((size_t)left, capacity))) <= 0)
            return 0;
    return read_fully(0, notes, MIN(head.notes.p_filesz, capacity));
}

static size_t padded(size_t size)
{
    return (size + 3) & -4;
}

void save_crash(int pid)
{
    static _Alignas(Elf64_Nhdr) char notes[PAGE];
    struct thread thread = {.pid = pid};
    long size = read_notes(notes, sizeof notes);
    for (long at = 0; at + (long)sizeof(Elf64_Nhdr) <= size;) {
        const Elf64_Nhdr *note = (const void *)(notes + at);
        const char *data = (const char *)(note + 1) + padded(note->n_namesz);
        if ((at = data - notes + padded(note->n_descsz)) > size)
            break;
        if (note->n_type == NT_PRSTATUS && !thread.tid) {
            struct elf_prstatus status;
            memcpy(&status, data, sizeof status);
            memcpy(thread.registers, status.pr_reg, sizeof thread.registers);
            thread.tid = status.pr_pid;
            thread.signal = status.pr_cursig;
        } else if (note->n_type == NT_SIGINFO) {
            siginfo_t signal;
            memcpy(&signal, data, sizeof signal);
            thread.code = signal.si_code;
            thread.address = signal.si_code > 0 ? (uintptr_t)signal.si_addr : 0;
        }
    }
    if (!thread.tid)
        return;
    report_maps(thread.tid);
    report_thread(&thread);
    report_save(pid == command_pid ? COMMANDS_CRASH : LATEST_OTHER_CRASH);
}

void report_crash(bool of_command)
{
    report_load(of_command ? COMMANDS_CRASH : LATEST_OTHER_CRASH);
}
