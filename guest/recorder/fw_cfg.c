// Reads the files that the harness hands to QEMU's fw_cfg device, by DMA.
#include "internal.h"

#define DMA_PORT 0x514
#define DMA_ERROR 0x01
#define DMA_READ 0x02
#define DMA_SKIP 0x04
#define DMA_SELECT 0x08
#define DIRECTORY_KEY 0x19

// The device is big-endian throughout.
static volatile struct {
    uint32_t control, length;
    uint64_t address;
} request;
static bool lock;

static void out32(uint16_t port, uint32_t value)
{
    __asm__ volatile("outl %0, %1" : : "a"(__builtin_bswap32(value)), "Nd"(port) : "memory");
}

static void transfer(uint32_t control, uint32_t length, uint64_t address)
{
    request.control = __builtin_bswap32(control);
    request.length = __builtin_bswap32(length);
    request.address = __builtin_bswap64(address);
    uint64_t physical = rp_port_physical((const void *)&request);
    out32(DMA_PORT, physical >> 32);
    out32(DMA_PORT + 4, physical); // QEMU finishes the transfer within this write
    if (__builtin_bswap32(request.control) & DMA_ERROR)
        rp_fail(RP_MESSAGE_PANIC, "a fw_cfg transfer to # failed", address);
}

void rp_file_read(uint16_t key, uint64_t offset, void *buffer, uint32_t size)
{
    rp_spin_lock(&lock);
    transfer((uint32_t)key << 16 | DMA_SELECT | DMA_SKIP, offset, 0);
    transfer(DMA_READ, size, rp_port_physical(buffer));
    rp_spin_unlock(&lock);
}

uint16_t rp_file_find(const char *name)
{
    static uint32_t count;
    static struct {
        uint32_t size;
        uint16_t key, reserved;
        char name[56];
    } file;
    rp_file_read(DIRECTORY_KEY, 0, &count, sizeof count);
    for (uint32_t index = 0; index < __builtin_bswap32(count); index++) {
        rp_file_read(DIRECTORY_KEY, sizeof count + index * sizeof file, &file, sizeof file);
        unsigned same = 0;
        while (name[same] && name[same] == file.name[same])
            same++;
        if (name[same] == file.name[same])
            return __builtin_bswap16(file.key);
    }
    return 0;
}
