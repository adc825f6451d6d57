// Thread-specific values, for pthread keys and tss_t.
#include <limits.h>
#include <stdlib.h>

#include "runtime.h"
#include "thread.h"

typedef void (*destructor)(void *);

// A key is its slot plus PTHREAD_KEYS_MAX for each earlier key in that slot. So a value left under
// a deleted key never shows under a new one, and reading a value needs nothing shared.
static struct slot {
    unsigned deleted, is_used;
    destructor destroy;
} slots[PTHREAD_KEYS_MAX];

static _Thread_local struct values {
    unsigned slots_used;
    struct entry {
        pthread_key_t key;
        void *value;
    } entries[PTHREAD_KEYS_MAX];
} *own;

static struct slot *live_slot(pthread_key_t key)
{
    struct slot *slot = &slots[key % PTHREAD_KEYS_MAX];
    return slot->is_used && slot->deleted == key / PTHREAD_KEYS_MAX ? slot : NULL;
}

int pthread_key_create(pthread_key_t *key, destructor destroy)
{
    unsigned index = 0;
    lock_internal(slots);
    while (index < PTHREAD_KEYS_MAX && slots[index].is_used)
        index++;
    if (index < PTHREAD_KEYS_MAX) {
        slots[index].is_used = 1;
        slots[index].destroy = destroy;
        *key = slots[index].deleted * PTHREAD_KEYS_MAX + index;
    }
    unlock_internal(slots);
    return index < PTHREAD_KEYS_MAX ? 0 : EAGAIN;
}

int pthread_key_delete(pthread_key_t key)
{
    lock_internal(slots);
    struct slot *slot = live_slot(key);
    if (slot)
        *slot = (struct slot){.deleted = slot->deleted + 1};
    unlock_internal(slots);
    return slot ? 0 : EINVAL;
}

void *pthread_getspecific(pthread_key_t key)
{
    unsigned index = key % PTHREAD_KEYS_MAX;
    if (!own || index >= own->slots_used || own->entries[index].key != key)
        return NULL;
    return own->entries[index].value;
}

int pthread_setspecific(pthread_key_t key, const void *value)
{
    unsigned index = key % PTHREAD_KEYS_MAX;
    if (!own) {
        if (!(own = malloc(sizeof *own)))
            return ENOMEM;
        own->slots_used = 0;
    }
    while (own->slots_used < index)
        own->entries[own->slots_used++] = (struct entry){0};
    own->entries[index] = (struct entry){key, (void *)value};
    own->slots_used += own->slots_used == index;
    return 0;
}

int tss_create(tss_t *key, tss_dtor_t destroy)
{
    return c11_result(pthread_key_create(key, destroy));
}

int tss_set(tss_t key, void *value)
{
    return c11_result(pthread_setspecific(key, value));
}

// Returns whether a destructor ran, since that may have set values again.
static int destroy_value(struct entry *entry)
{
    void *value = entry->value;
    if (!value)
        return 0;
    lock_internal(slots);
    struct slot *slot = live_slot(entry->key);
    destructor destroy = slot ? slot->destroy : NULL;
    unlock_internal(slots);
    entry->value = NULL;
    if (destroy)
        destroy(value);
    return destroy != NULL;
}

void __run_key_destructors(void)
{
    if (!own)
        return;
    for (int round = 0, ran = 1; ran && round < PTHREAD_DESTRUCTOR_ITERATIONS; round++) {
        ran = 0;
        for (unsigned index = 0; index < own->slots_used; index++)
            ran |= destroy_value(&own->entries[index]);
    }
    free(own);
    own = NULL;
}
