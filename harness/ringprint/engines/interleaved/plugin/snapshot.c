// Saves and loads the schedule, the vCPUs and the devices. The harness sees to RAM.
#include "plugin.h"

#include <unistd.h>

enum {
    HEADER_SIZE = SAVES_HEADER ? 8 : 0
};

static void *channel_at(size_t offset)
{
    lseek(options.state, offset, SEEK_SET);
    return qemu.qio_channel_file_new_fd(dup(options.state));
}

void snapshot_save(void)
{
    void *error = NULL;
    stream *devices = qemu.qemu_file_new_output(channel_at(sizeof schedule));
    qemu.global_state_store();
    if (pwrite(options.state, &schedule, sizeof schedule, 0) != sizeof schedule ||
        qemu.qemu_save_device_state(devices, &error) < 0 || qemu.qemu_fclose(devices) < 0)
        fail("QEMU could not save the machine.");
}

void snapshot_load(void)
{
    void *error = NULL;
    stream *devices = qemu.qemu_file_new_input(channel_at(sizeof schedule + HEADER_SIZE));
    if (pread(options.state, &schedule, sizeof schedule, 0) != sizeof schedule ||
        qemu.qemu_load_device_state(devices, &error) < 0 ||
        (uint64_t)qemu.icount_get_raw() != schedule.now)
        fail("QEMU could not load the machine that it had saved.");
    qemu.qemu_fclose(devices);
}
