// Finds QEMU's functions in the running process, and reads registers through them.
#include "qemu.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

struct qemu qemu;

static void *accelerator; // QEMU 7.2 keeps part of TCG in a module, which it loads late
static char missing[4096];
static struct byte_array *registers;

static int open_accelerator(struct dl_phdr_info *object, size_t, void *)
{
    if (strstr(object->dlpi_name, "accel-tcg-x86_64"))
        accelerator = dlopen(object->dlpi_name, RTLD_NOW | RTLD_NOLOAD);
    return accelerator != NULL;
}

static void *find(const char *name)
{
    void *found = dlsym(RTLD_DEFAULT, name);
    if (!found && accelerator)
        found = dlsym(accelerator, name);
    if (!found)
        strcat(strcat(missing, " "), name);
    return found;
}

const char *qemu_look_up(void)
{
    missing[0] = '\0';
    dl_iterate_phdr(open_accelerator, NULL);
#define FIND(result, name, ...) qemu.name = find(#name);
    QEMU_FUNCTIONS(FIND)
    qemu.lock = find(LOCK);
    qemu.unlock = find(UNLOCK);
    qemu.clear_exit_request = KEEPS_EXIT_REQUEST ? find("qemu_process_cpu_events") : NULL;
    qemu.drop_translations = find(DROP_TRANSLATIONS);
    qemu.tcg_op_defs = find("tcg_op_defs");
    qemu.address_space_memory = find("address_space_memory");
    qemu.address_space_io = find("address_space_io");
    qemu.tcg_allowed = find("tcg_allowed");
    qemu.current_cpu = find("current_cpu");
    return missing;
}

static size_t padded(size_t size)
{
    return (size + 3) & ~(size_t)3;
}

// The first object is the program itself.
static int find_build_id(struct dl_phdr_info *program, size_t, void *found)
{
    for (const Elf64_Phdr *part = program->dlpi_phdr;
         part < program->dlpi_phdr + program->dlpi_phnum; part++) {
        const char *at = (const char *)program->dlpi_addr + part->p_vaddr;
        const char *end = at + part->p_memsz;
        while (part->p_type == PT_NOTE && at < end) {
            const Elf64_Nhdr *note = (const Elf64_Nhdr *)at;
            if (note->n_type == NT_GNU_BUILD_ID && !strcmp((const char *)(note + 1), "GNU"))
                *(const Elf64_Nhdr **)found = note;
            at += sizeof *note + padded(note->n_namesz) + padded(note->n_descsz);
        }
    }
    return 1;
}

const void *qemu_build_id(size_t *size)
{
    const Elf64_Nhdr *note = NULL;
    dl_iterate_phdr(find_build_id, &note);
    *size = note ? note->n_descsz : 0;
    return note ? (const char *)(note + 1) + padded(note->n_namesz) : "";
}

static void read_registers(vcpu *cpu, int first, int count)
{
    if (!registers)
        registers = qemu.g_byte_array_new();
    registers->size = 0;
    for (int number = first; number < first + count; number++)
        qemu.x86_cpu_gdb_read_register(cpu, registers, number);
}

uint64_t register_get(vcpu *cpu, enum reg number)
{
    read_registers(cpu, number, 1);
    return registers->size == 4 ? *(uint32_t *)registers->data : *(uint64_t *)registers->data;
}

void register_set(vcpu *cpu, enum reg number, uint64_t value)
{
    qemu.x86_cpu_gdb_write_register(cpu, &value, number);
}

const struct byte_array *registers_get(vcpu *cpu)
{
    read_registers(cpu, 0, REGISTER_COUNT);
    return registers;
}
