// Reads what the harness tells this kernel at boot.
#include "kernel/launch.h"

#include "kernel/base.h"

__attribute__((used, retain)) const uint32_t kernel_protocol = KERNEL_PROTOCOL;

SETTLED struct launch launch;
SETTLED struct settings settings;
SETTLED uint64_t program_memory;

static uint16_t launch_key;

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
    program_memory = launch.memory_size;
}

void read_after_launch(uint64_t offset, void *buffer, size_t size)
{
    rp_file_read(launch_key, sizeof launch + offset, buffer, size);
}
