// Takes the machine over from QEMU's own loops, and serves the harness's requests.
#include "tasks.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum request_kind {
    REQUEST_RUN,            // until, whether there is a breakpoint, its address
    REQUEST_INTERLEAVE,     // seed, mean slice
    REQUEST_LOG_EVENTS,     //
    REQUEST_CPUS,           //
    REQUEST_SET_BYTE,       // physical address, value
    REQUEST_SET_REGISTER,   // vCPU, number, value
    REQUEST_SAVE,           //
    REQUEST_LOAD,           //
    REQUEST_STEER,          // whether to watch for conflicts
    REQUEST_GUIDE,          // a struct guide follows, with its sites and switches
    REQUEST_ACCOUNT,        //
    REQUEST_MARK,           //
    REQUEST_REWIND,         // the mark
    REQUEST_FORGET,         // the mark
    REQUEST_LOOK_OUT,       // the scope
    REQUEST_SCAN,           // until. What lookout.c is asked follows, with its points
    REQUEST_TASKS,          //
    REQUEST_SERIAL,         // a byte for the serial port to receive
    REQUEST_VARY,           // a struct variation follows
    REQUEST_CONFLICTS,      //
    REQUEST_STOP_AT_SERIAL, //
};

struct request {
    uint64_t kind, arguments[3];
};

struct status {
    uint64_t instructions;
    uint32_t cpu, stop;
};

EXPORTED int qemu_plugin_version = PLUGIN_API;

struct options options;
vcpu *cpus[MAX_CPUS];
unsigned cpu_count;

static bool is_preloaded;
static uint8_t serial_byte;

static void send_cpus(void)
{
    for (unsigned n = 0; n < cpu_count; n++) {
        uint64_t header[] = {schedule.now, is_halted_for_good(cpus[n])};
        const struct byte_array *registers = registers_get(cpus[n]);
        link_begin(MESSAGE_RESULT, 0, sizeof header + registers->size);
        link_write(header, sizeof header);
        link_write(registers->data, registers->size);
    }
}

// Through QEMU, which drops any code that it translated from there.
static void set_byte(uint64_t physical, uint8_t value)
{
    qemu_lock();
    qemu.address_space_rw(qemu.address_space_memory, physical, 0, &value, 1, true);
    qemu.unlock();
}

static void receive_serial(void)
{
    qemu.qemu_chr_be_write(qemu.qemu_chr_find("serial"), &serial_byte, 1);
}

static enum stop answer(enum request_kind kind, const uint64_t *arguments)
{
    switch (kind) {
    case REQUEST_RUN:
        return schedule_run(arguments[0], arguments[1] ? &arguments[2] : NULL);
    case REQUEST_INTERLEAVE:
        schedule_interleave(arguments[0], arguments[1]);
        break;
    case REQUEST_LOG_EVENTS:
        events_start();
        break;
    case REQUEST_CPUS:
        send_cpus();
        break;
    case REQUEST_SET_BYTE:
        set_byte(arguments[0], arguments[1]);
        break;
    case REQUEST_SET_REGISTER:
        register_set(cpus[arguments[0]], arguments[1], arguments[2]);
        break;
    case REQUEST_SAVE:
        turn_with_clock_held(snapshot_save);
        break;
    case REQUEST_LOAD:
        turn_with_clock_held(snapshot_load);
        break;
    case REQUEST_STEER:
        steering_start(arguments[0]);
        break;
    case REQUEST_GUIDE:
        guide_receive();
        break;
    case REQUEST_ACCOUNT:
        guide_send_account();
        break;
    case REQUEST_MARK:
        rewind_mark();
        break;
    case REQUEST_REWIND:
        rewind_to_mark(arguments[0]);
        break;
    case REQUEST_FORGET:
        rewind_forget(arguments[0]);
        break;
    case REQUEST_LOOK_OUT:
        lookout_start(arguments[0]);
        break;
    case REQUEST_SCAN:
        return lookout_run(arguments[0]);
    case REQUEST_TASKS:
        tasks_send();
        break;
    case REQUEST_SERIAL:
        serial_byte = arguments[0];
        turn_with_clock_held(receive_serial);
        break;
    case REQUEST_VARY:
        holds_receive();
        break;
    case REQUEST_CONFLICTS:
        kernel_conflicts_send();
        break;
    case REQUEST_STOP_AT_SERIAL:
        options.stops_at_serial = true;
        break;
    }
    return STOP_NONE;
}

static void finish_answer(enum stop stop)
{
    struct status status = {schedule.now, schedule.cpu, stop};
    events_flush();
    link_send(MESSAGE_DONE, 0, &status, sizeof status);
    link_flush();
}

// A piece of work on the vCPUs' thread that never ends, so QEMU's own loop runs no instruction.
static void serve(vcpu *, void *)
{
    qemu_look_up(); // for this thread's current_cpu
    while (cpu_count < MAX_CPUS && (cpus[cpu_count] = qemu.qemu_get_cpu(cpu_count)))
        cpu_count++;
    qemu.unlock();
    turn_set_up();
    finish_answer(STOP_NONE);
    for (struct request request;;) {
        link_read(&request, sizeof request);
        finish_answer(answer(request.kind, request.arguments));
    }
}

// Says which build this is, or what it lacks.
static void greet(void)
{
    const char *missing = qemu_look_up();
    if (*missing)
        fail("it does not export%.120s%s", missing, strlen(missing) > 120 ? "..." : "");
    if (!is_preloaded)
        fail("it was started without the library that ringprint names in LD_PRELOAD");
    size_t size;
    const void *id = qemu_build_id(&size);
    link_send(MESSAGE_RESULT, 0, id, size);
    finish_answer(STOP_NONE);
}

// The main thread gets here once it has built the machine, and stays. Whatever it went on to do
// would happen at a time of the host's choosing.
static void park_main_thread(struct notifier *, void *)
{
    // QEMU's handlers leave these to the main thread.
    signal(SIGTERM, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    signal(SIGHUP, SIG_DFL);
    greet();
    if (!qemu.qemu_get_cpu(0))
        _exit(0); // the harness only wanted the greeting
    qemu.async_run_on_cpu(qemu.qemu_get_cpu(0), serve, NULL);
    qemu.unlock();
    for (;;)
        pause();
}

EXPORTED int qemu_plugin_install(uint64_t id, const void *, int count, char **arguments)
{
    for (int n = 0; n < count; n++) {
        sscanf(arguments[n], "socket=%d", &options.socket);
        sscanf(arguments[n], "serial=%d", &options.serial);
        sscanf(arguments[n], "input=%d", &options.input);
        sscanf(arguments[n], "state=%d", &options.state);
        sscanf(arguments[n], "launcher=%d", &options.has_launcher);
        sscanf(arguments[n], "disk=%d", &options.has_disk);
        sscanf(arguments[n], "split=%d", &options.has_split_ram);
        sscanf(arguments[n], "wire=%d", &options.stops_at_serial);
    }
    is_preloaded = preload_start();
    qemu_look_up();
    if (!qemu.main_loop_poll_add_notifier)
        greet(); // which fails
    static struct notifier first_poll = {.notify = park_main_thread};
    qemu.main_loop_poll_add_notifier(&first_poll);
    instructions_watch(id);
    return 0;
}
