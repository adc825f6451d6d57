// Loads the program, and starts its main thread.
#include "kernel.h"

__attribute__((used, retain)) const uint32_t kernel_protocol = KERNEL_PROTOCOL;

struct launch launch __attribute__((section(".data.settled"))); // apart from what is written
struct settings settings __attribute__((section(".data.settled")));

static uint16_t launch_key;
static char *arguments;

static void read_settings(void)
{
    uint16_t key = rp_file_find("opt/ringprint/settings");
    if (key) // fw_cfg gives zeros past the end of a file
        rp_file_read(key, 0, &settings, sizeof settings);
    if (settings.protocol && settings.protocol != KERNEL_PROTOCOL)
        panic("the settings are of protocol #, which this kernel does not speak",
              settings.protocol);
}

void read_launch(void)
{
    read_settings();
    launch_key = rp_file_find("opt/ringprint/launch");
    if (!launch_key)
        panic("there is no program to launch", 0);
    rp_file_read(launch_key, 0, &launch, sizeof launch);
}

void load_program(void)
{
    if (launch.seeded_scheduler) {
        load_search();
        load_plan();
    }
    uint64_t offset = sizeof launch;
    load_files(launch_key, offset);
    offset += launch.file_count * sizeof(struct launch_file);

    arguments = allocate(launch.arguments_size);
    rp_file_read(launch_key, offset, arguments, launch.arguments_size);
    offset += launch.arguments_size;

    char *image = allocate(launch.image_size);
    rp_file_read(launch_key, offset, image, launch.image_size);
    for (uint64_t done = 0; done < launch.image_size; done += PAGE_SIZE) {
        uint64_t address = RP_PROGRAM_BASE + done;
        map_page(address, image + done, true, address >= launch.data_start);
    }
}

void start_program(struct thread *idle)
{
    lock_kernel(idle);
    if (launch.seeded_scheduler)
        start_seeded();
    struct thread *main = create_thread(launch.entry, launch.argument_count, 0);
    struct frame *frame = main->frame;
    frame->rsi = (frame->rsp - launch.arguments_size) & -16ul;
    frame->rsp = frame->rsi - 8;
    memcpy((void *)frame->rsi, arguments, launch.arguments_size);

    struct rp_syscall_entry start = {.number = RP_SYS_START};
    memcpy(start.arguments, launch.context, sizeof launch.context);
    log_syscall(idle->log, main, start);
    make_runnable(main);
    unlock_kernel(idle);
}
