// Stdout and stderr leave through a legacy virtio-mmio console, one buffer at a time.
#include "kernel/console.h"

#include "kernel/paging.h"

#define TRANSPORTS (PHYSICAL_BASE + 0xfeb00000)
#define TRANSPORT_SIZE 512
#define TRANSPORT_COUNT 8
#define CONSOLE_DEVICE 3
#define TRANSMIT_QUEUE 1
#define DRIVER_READY 7

enum {
    DEVICE_ID = 0x08 / 4,
    GUEST_PAGE_SIZE = 0x28 / 4,
    QUEUE_SELECT = 0x30 / 4,
    QUEUE_SIZE = 0x38 / 4,
    QUEUE_ALIGN = 0x3c / 4,
    QUEUE_PAGE = 0x40 / 4,
    QUEUE_NOTIFY = 0x50 / 4,
    STATUS = 0x70 / 4,
};

static volatile uint32_t *device;

// A virtqueue of one descriptor.
static volatile struct {
    uint64_t address;
    uint32_t size;
    uint16_t flags, next;
    uint16_t available_flags, available, available_ring[2];
    uint16_t used_flags __attribute__((aligned(PAGE_SIZE))), used;
    uint32_t used_ring[3];
} queue;

void start_console(void)
{
    for (unsigned index = 0; !device; index++) {
        if (index == TRANSPORT_COUNT)
            panic("there is no virtio console", 0);
        volatile uint32_t *transport = (uint32_t *)(TRANSPORTS + index * TRANSPORT_SIZE);
        device = transport[DEVICE_ID] == CONSOLE_DEVICE ? transport : NULL;
    }
    queue.available_flags = 1; // no interrupts
    device[GUEST_PAGE_SIZE] = PAGE_SIZE;
    device[QUEUE_SELECT] = TRANSMIT_QUEUE;
    device[QUEUE_SIZE] = 1;
    device[QUEUE_ALIGN] = PAGE_SIZE;
    device[QUEUE_PAGE] = (uint64_t)&queue / PAGE_SIZE;
    device[STATUS] = DRIVER_READY;
}

void print_output(uint64_t descriptor, const void *bytes, size_t size)
{
    (void)descriptor; // the harness tells the two apart by their events
    if (!size || rp_replaying())
        return;
    queue.address = rp_port_physical(bytes);
    queue.size = size;
    __atomic_signal_fence(__ATOMIC_SEQ_CST); // the bytes are in memory before the device looks
    queue.available++;
    device[QUEUE_NOTIFY] = TRANSMIT_QUEUE;
    while (queue.used != queue.available)
        __builtin_ia32_pause();
}
