// Finds synchronisation objects by address. They are never freed, only used again.
#include "kernel/objects.h"

#include "kernel/paging.h"
#include "recorder/perturbations.h"

#define BUCKET_BITS 15
#define STRIPES 1024
#define AREA_SIZE 1024
#define AREAS 8192

static RUN_TABLE struct object *buckets[1 << BUCKET_BITS];
static struct {
    struct rp_stripe stripe;
} __attribute__((aligned(64))) stripes[STRIPES];

// The objects in the heap, by area, and then those on each stack. Lists grow only at their heads,
// which the stripe guards.
static RUN_TABLE struct object *areas[AREAS + RP_MAX_THREADS];
static struct rp_stripe areas_stripe;

static RUN_STATE struct object *spares[RP_MAX_CPUS]; // the next in each CPU's latest page

RP_INLINE unsigned bucket_of(uint64_t address)
{
    return address * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS);
}

static struct object **area_of(uint64_t address)
{
    const struct thread *owner = stack_owner(address);
    return &areas[owner ? AREAS + (uint64_t)(owner - threads) : address / AREA_SIZE % AREAS];
}

static struct object *blank_object(const struct cpu *cpu)
{
    struct object *object = spares[cpu->index] ?: take_page();
    bool is_last = (uint64_t)object % PAGE_SIZE + 2 * sizeof *object > PAGE_SIZE;
    spares[cpu->index] = is_last ? NULL : object + 1;
    return object;
}

static OUTLINED struct object *new_object(struct cpu *cpu, uint64_t address, unsigned bucket)
{
    struct object *object = blank_object(cpu);
    object->address = address;
    object->stripe = &stripes[bucket % STRIPES].stripe;
    object->holder = object->last_cpu = RP_NONE;
    if (address >= RP_HEAP_BASE) {
        struct object **area = area_of(address);
        rp_acquire(cpu->order, &areas_stripe);
        object->next_nearby = *area;
        *area = object;
        rp_release(cpu->order, &areas_stripe);
    }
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

static OUTLINED struct object *made_object(uint64_t address)
{
    struct thread *self = &cpus[0].idle;
    struct object *object = lock_object(self, address);
    unlock_object(self, object);
    return object;
}

INLINED struct object *object_at(uint64_t address)
{
    struct object *first = buckets[bucket_of(address)];
    return first && first->address == address ? first : made_object(address);
}

uint32_t holder_of(const struct object *object)
{
    return object->readers == 1 ? object->readers_xor : object->holder;
}

void reset_object(struct object *object, uint32_t count)
{
    object->holder = RP_NONE;
    object->count = object->size = count;
    object->depth = object->readers = object->arrivals = object->readers_xor = 0;
    object->had_readers = object->is_checked = object->is_destroyed = false;
}

static void renew(struct thread *self, struct object *object)
{
    (void)self;
    reset_object(object, 0);
}

// With the stripe of the areas.
static void visit_area(struct thread *self, struct object *object, uint64_t start, uint64_t size,
                       object_visitor *visit)
{
    struct rp_cpu *order = self->cpu->order;
    for (; object; object = object->next_nearby) {
        if (object->address - start >= size)
            continue;
        rp_release(order, &areas_stripe); // which nests inside an object's
        rp_acquire(order, object->stripe);
        visit(self, object);
        unlock_object(self, object);
        rp_acquire(order, &areas_stripe);
    }
}

void visit_objects(struct thread *self, uint64_t start, uint64_t size, object_visitor *visit)
{
    uint64_t first = start / AREA_SIZE, count = (start + size - 1) / AREA_SIZE - first + 1;
    rp_acquire(self->cpu->order, &areas_stripe);
    for (uint64_t area = first; area < first + min(count, AREAS); area++)
        visit_area(self, areas[area % AREAS], start, size, visit);
    rp_release(self->cpu->order, &areas_stripe);
}

void renew_objects(struct thread *self, uint64_t start, uint64_t size)
{
    visit_objects(self, start, size, renew);
}

void renew_stack(struct thread *self, const struct thread *owner)
{
    rp_acquire(self->cpu->order, &areas_stripe);
    visit_area(self, *area_of(stack_top(owner) - 1), 0, UINT64_MAX, renew);
    rp_release(self->cpu->order, &areas_stripe);
}
