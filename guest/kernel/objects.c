// Finds synchronisation objects by address. They are never freed, only used again.
#include "kernel/objects.h"

#include "kernel/paging.h"
#include "recorder/perturbations.h"

#define BUCKET_BITS 15
#define STRIPES 1024
#define SLAB_SIZE (16 * PAGE_SIZE)

static struct object *buckets[1 << BUCKET_BITS];
static struct {
    struct rp_stripe stripe;
} __attribute__((aligned(64))) stripes[STRIPES];

// Where runs are rewound, each makes its objects from those of the runs before.
static bool is_tracking;
static struct object *oldest, **unused = &oldest;

RP_INLINE unsigned bucket_of(uint64_t address)
{
    return address * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS);
}

void track_objects(void)
{
    is_tracking = true;
}

void forget_objects(void)
{
    for (struct object *object = oldest; object != *unused; object = object->newer) {
        buckets[bucket_of(object->address)] = NULL;
        *object = (struct object){.newer = object->newer};
    }
    unused = &oldest;
}

static struct object *blank_object(struct cpu *cpu)
{
    if (cpu->spare_objects + sizeof(struct object) > cpu->spare_objects_end) {
        cpu->spare_objects = allocate(SLAB_SIZE);
        cpu->spare_objects_end = cpu->spare_objects + SLAB_SIZE;
    }
    struct object *object = (struct object *)cpu->spare_objects;
    cpu->spare_objects += sizeof *object;
    return object;
}

static OUTLINED struct object *new_object(struct cpu *cpu, uint64_t address, unsigned bucket)
{
    struct object *object = *unused ?: blank_object(cpu);
    if (is_tracking) {
        *unused = object;
        unused = &object->newer;
    }
    object->address = address;
    object->stripe = &stripes[bucket % STRIPES].stripe;
    object->holder = object->last_cpu = RP_NONE;
    object->next = buckets[bucket];
    return buckets[bucket] = object;
}

INLINED struct object *lock_object(struct thread *self, uint64_t address)
{
    address = rp_perturb_lock_address(address);
    unsigned bucket = bucket_of(address);
    struct rp_stripe *stripe = &stripes[bucket % STRIPES].stripe;
    rp_acquire(self->cpu->order, stripe);
    for (struct object *object = buckets[bucket]; object; object = object->next)
        if (object->address == address)
            return object;
    return new_object(self->cpu, address, bucket);
}

uint32_t holder_of(const struct object *object)
{
    return object->readers == 1 ? object->readers_xor : object->holder;
}
