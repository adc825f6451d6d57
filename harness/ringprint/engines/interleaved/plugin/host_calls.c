// Answers the launcher's calls. Any code in the guest can make one, so nothing in it is trusted.
#include "host_calls.h"
#include "plugin.h"

#include <unistd.h>

static char bytes[HOST_CALL_MAX_SIZE];
static RUN_STATE uint64_t input_read;

static bool copy(vcpu *cpu, uint64_t address, void *data, size_t size, bool to_guest)
{
    return qemu.cpu_memory_rw_debug(cpu, address, data, size, to_guest) == 0;
}

static uint64_t give_input(vcpu *cpu, uint64_t buffer, size_t size)
{
    ssize_t got = pread(options.input, bytes, size, input_read);
    if (got < 0)
        fail("The guest's input cannot be read: %m.");
    if (!copy(cpu, buffer, bytes, got, true))
        return HOST_CALL_FAILED;
    input_read += got;
    return got;
}

static uint64_t take_output(vcpu *cpu, uint32_t channel, uint64_t buffer, size_t size)
{
    if (channel == HOST_CHANNEL_MAPS && copy(cpu, buffer, bytes, size, false)) {
        tell_maps(bytes, size);
        return size;
    }
    if (channel < HOST_CHANNEL_STDOUT || channel > HOST_CHANNEL_ENDING ||
        !copy(cpu, buffer, bytes, size, false))
        return HOST_CALL_FAILED;
    uint64_t serial_size = lseek(options.serial, 0, SEEK_END); // to keep the two in order
    link_begin(MESSAGE_OUTPUT, channel, sizeof serial_size + size);
    link_write(&serial_size, sizeof serial_size);
    link_write(bytes, size);
    return size;
}

// Tries the buffer first, since an order that was not delivered would be lost.
static uint64_t give_order(vcpu *cpu, uint64_t buffer, size_t size)
{
    struct usher_order order;
    if (size != sizeof order || !copy(cpu, buffer, &order, size, false))
        return HOST_CALL_FAILED;
    order = steering_next_order();
    copy(cpu, buffer, &order, size, true);
    return size;
}

enum stop host_call_answer(vcpu *cpu)
{
    struct host_call call;
    uint64_t address = register_get(cpu, RDI);
    if (register_get(cpu, RAX) != HOST_CALL_MAGIC || !copy(cpu, address, &call, sizeof call, false))
        return STOP_NONE;
    size_t size = call.size < sizeof bytes ? call.size : sizeof bytes;
    enum stop stop = STOP_NONE;
    switch (call.kind) {
    case HOST_CALL_READY:
    case HOST_CALL_END:
        stop = call.kind == HOST_CALL_READY ? STOP_READY : STOP_END;
        call.result = 0;
        break;
    case HOST_CALL_INPUT:
        call.result = give_input(cpu, call.buffer, size);
        break;
    case HOST_CALL_OUTPUT:
        call.result = take_output(cpu, call.channel, call.buffer, size);
        break;
    case HOST_CALL_ORDER:
        call.result = give_order(cpu, call.buffer, size);
        break;
    default:
        call.result = HOST_CALL_FAILED;
    }
    copy(cpu, address + offsetof(struct host_call, result), &call.result, sizeof call.result, true);
    return stop;
}
