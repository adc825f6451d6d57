// A sparse map from numbers to pointers, in which a long range is as cheap to set as a short one.
#pragma once

#include "races/port.h"

#define NODE_SLOTS (1ul << NODE_BITS)
#define MAP_KEYS (1ul << 42)

// All zero is empty.
struct map {
    void *root;
    unsigned height;
    struct recent_leaf {
        uint64_t last_key;
        void **slots;
    } recent[1 << CACHE_BITS];
};

void **find_leaf(struct map *map, uint64_t key);

// Where the key's value is, until the next call of fill_range.
RP_INLINE void **place_in(struct map *map, uint64_t key)
{
    const struct recent_leaf *recent = &map->recent[cache_index(key >> NODE_BITS)];
    bool is_recent = recent->last_key == (key | (NODE_SLOTS - 1));
    return (rp_rarely(!is_recent) ? find_leaf(map, key) : recent->slots) + key % NODE_SLOTS;
}

void *value_in(const struct map *map, uint64_t key);

// Gives the keys from `first` to before `end` one value. Unless that is null, it starts with a
// uint32_t that counts the places that hold it. `let_go` is called for each place that held
// another.
typedef void let_go_of(void *value, uint64_t key);
void fill_range(struct map *map, uint64_t first, uint64_t end, void *value, let_go_of *let_go);
