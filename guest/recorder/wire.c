// Messages to the harness and its acknowledgements, on the second serial port.
#include "internal.h"

#define UART_DATA 0x2f8
#define UART_STATUS 0x2fd
#define UART_RECEIVED 0x01
#define UART_CAN_SEND 0x20

static struct {
    bool sending, receiving;
} locks;

static void put(const void *bytes, size_t size)
{
    for (const uint8_t *byte = bytes; size--; byte++) {
        while (!(rp_in8(UART_STATUS) & UART_CAN_SEND))
            __builtin_ia32_pause();
        rp_out8(UART_DATA, *byte);
    }
}

void rp_send(enum rp_message_kind kind, unsigned cpu, uint32_t value, const void *payload,
             uint16_t size)
{
    rp_spin_lock(&locks.sending);
    put(&(struct rp_message){kind, cpu, size, value}, sizeof(struct rp_message));
    put(payload, size);
    rp_spin_unlock(&locks.sending);
}

void rp_send_part(struct rp_cpu *cpu, const struct rp_part *part)
{
    struct rp_message message = {RP_MESSAGE_PART, cpu->index, 0, rp_port_physical(part)};
    rp_spin_lock(&locks.sending);
    put(&message, sizeof message);
    if (rp_config.serial_transport) {
        put(part, sizeof *part);
        for (unsigned lane = 0; lane < RP_LANES; lane++)
            put((const uint8_t *)part + part->offset[lane], part->used[lane]);
    }
    rp_spin_unlock(&locks.sending);
}

void rp_collect_acknowledgements(void)
{
    rp_spin_lock(&locks.receiving);
    while (rp_in8(UART_STATUS) & UART_RECEIVED) {
        struct rp_cpu *cpu = &rp_cpus[rp_in8(UART_DATA) % RP_MAX_CPUS];
        __atomic_add_fetch(&cpu->parts_copied, 1, __ATOMIC_RELEASE);
    }
    rp_spin_unlock(&locks.receiving);
}

void rp_fail(enum rp_message_kind kind, const char *text, uint64_t value)
{
    char line[200];
    unsigned size = 0;
    for (; *text && size < sizeof line - 18; text++) {
        if (*text != '#') {
            line[size++] = *text;
            continue;
        }
        line[size++] = '0';
        line[size++] = 'x';
        for (int shift = (63 - __builtin_clzl(value | 1)) & ~3; shift >= 0; shift -= 4)
            line[size++] = "0123456789abcdef"[value >> shift & 15];
    }
    rp_send(kind, 0, 0, line, size);
    rp_halt();
}
