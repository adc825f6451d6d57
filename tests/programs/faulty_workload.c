// A workload for images/relay that makes the mistake which `mistake=N` chooses.
#include "relay.h"

enum mistake {
    NONE,
    UNRECORDED_INPUT,
    NEVER_ENDS,
    FAULTS,
    RESETS,
    TALKS_ON_THE_WIRE,
    NO_OUTCOME,
    HALF_AN_EVENT,
};

static enum mistake mistake;
static struct mutex mutex;
static uint64_t initrd_byte;

const struct span final_state = {&initrd_byte, sizeof initrd_byte};

extern const struct {
    uint32_t flags, unused[4], modules, first_module;
} *multiboot_info;

static void say(uint16_t port, const char *text)
{
    while (*text)
        __asm__ volatile("outb %0, %1" : : "a"(*text++), "d"(port));
}

static void body(struct task *self)
{
    say(0x3f8, "so far, so good\n");
    if (mistake == UNRECORDED_INPUT)
        observed(self, __builtin_ia32_rdtsc());
    lock(self, &mutex); // the first event after the read
    while (mistake == NEVER_ENDS)
        yield(self);
    if (mistake == FAULTS)
        __builtin_trap();
    if (mistake == RESETS)
        __asm__ volatile("lidt %0; ud2" : : "m"((uint8_t[10]){0}));
    if (mistake == TALKS_ON_THE_WIRE)
        say(0x2f8, "hello, world\n");
    if (mistake == HALF_AN_EVENT)
        rp_event(&rp_cpus[0], RP_LANE_LOCK, &mutex.clock, 0);
    if (mistake == NO_OUTCOME)
        rp_finish(&rp_cpus[0]);
}

void set_up(void)
{
    mistake = setting("mistake=", NONE);
    if (multiboot_info->modules)
        initrd_byte = *(uint8_t *)(uintptr_t)*(uint32_t *)(uintptr_t)multiboot_info->first_module;
    spawn(body);
}

int conclude(struct task *self)
{
    print(self, RP_CHANNEL_STDOUT, "initrd #, last #\n",
          (uint64_t[]){initrd_byte, setting("last=", 0)});
    return 0;
}
