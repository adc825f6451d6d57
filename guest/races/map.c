// A radix tree that grows taller as its keys grow. Above the leaves, a slot holds a node, or else
// one value for all the keys below it: null, or a pointer with its lowest bit set.
#include "races/map.h"

#include "races/pool.h"

#define NODE_SIZE (NODE_SLOTS * sizeof(void *))

struct filling {
    struct map *map;
    uint64_t first, end;
    void *value;
    let_go_of *let_go;
};

static bool is_node(const void *slot, unsigned height)
{
    return height && slot && !((uintptr_t)slot & 1);
}

static void *value_of(void *slot, unsigned height)
{
    return height ? (void *)((uintptr_t)slot & -2ul) : slot;
}

static void *slot_for(void *value, unsigned height)
{
    return (void *)((uintptr_t)value | (value && height));
}

static uint64_t span_of(unsigned height)
{
    return 1ul << height * NODE_BITS;
}

static void grow_to(struct map *map, uint64_t key)
{
    for (; !map->height || key >= span_of(map->height); map->height++) {
        if (!map->root)
            continue;
        void **node = take_bytes(NODE_SIZE);
        node[0] = map->root;
        map->root = node;
    }
}

static void **open_node(void **slot, unsigned height)
{
    if (is_node(*slot, height))
        return *slot;
    void **node = take_bytes(NODE_SIZE), *value = value_of(*slot, height);
    if (value) {
        *(uint32_t *)value += NODE_SLOTS - 1;
        for (unsigned index = 0; index < NODE_SLOTS; index++)
            node[index] = slot_for(value, height - 1);
    }
    return *slot = node;
}

OUTLINED void **find_leaf(struct map *map, uint64_t key)
{
    grow_to(map, key);
    void **slot = &map->root;
    for (unsigned height = map->height; height > 1; height--)
        slot = &open_node(slot, height)[key / span_of(height - 1) % NODE_SLOTS];
    struct recent_leaf *recent = &map->recent[cache_index(key >> NODE_BITS)];
    *recent = (struct recent_leaf){key | (NODE_SLOTS - 1), open_node(slot, 1)};
    return recent->slots;
}

void *value_in(const struct map *map, uint64_t key)
{
    unsigned height = map->height;
    void *slot = key < span_of(height) ? map->root : NULL;
    for (; is_node(slot, height); height--)
        slot = ((void **)slot)[key / span_of(height - 1) % NODE_SLOTS];
    return value_of(slot, height);
}

static void empty(const struct filling *filling, void *slot, unsigned height, uint64_t start)
{
    if (!is_node(slot, height)) {
        filling->let_go(value_of(slot, height), start);
        return;
    }
    void **node = slot;
    for (unsigned index = 0; index < NODE_SLOTS; index++)
        if (node[index])
            empty(filling, node[index], height - 1, start + index * span_of(height - 1));
    filling->map->recent[cache_index(start >> NODE_BITS)].last_key = 0;
    give_bytes(node, NODE_SIZE);
}

static void fill(const struct filling *filling, void **slot, unsigned height, uint64_t start)
{
    uint64_t end = start + span_of(height);
    if (filling->first <= start && end <= filling->end) {
        if (filling->value)
            ++*(uint32_t *)filling->value;
        if (*slot)
            empty(filling, *slot, height, start);
        *slot = slot_for(filling->value, height);
        return;
    }
    void **node = open_node(slot, height);
    unsigned shift = (height - 1) * NODE_BITS;
    uint64_t last = (min(end, filling->end) - 1 - start) >> shift;
    for (uint64_t index = (max(start, filling->first) - start) >> shift; index <= last; index++)
        if (node[index] || filling->value)
            fill(filling, &node[index], height - 1, start + (index << shift));
}

void fill_range(struct map *map, uint64_t first, uint64_t end, void *value, let_go_of *let_go)
{
    if (first >= end || (!value && (!map->root || first >= span_of(map->height))))
        return;
    grow_to(map, end - 1);
    fill(&(struct filling){map, first, end, value, let_go}, &map->root, map->height, 0);
}
