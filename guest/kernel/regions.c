// Keeps the program's mappings in a sorted table.
#include "kernel/regions.h"

#include "kernel/uapi.h"
#include "kernel/undo.h"

struct region *regions;
RUN_STATE unsigned region_count;

struct region *region_from(uint64_t address)
{
    unsigned low = 0, high = region_count;
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (regions[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return regions + low;
}

struct region *region_at(uint64_t address)
{
    struct region *region = region_from(address);
    return region < regions + region_count && region->start <= address ? region : NULL;
}

bool regions_cover(uint64_t start, uint64_t end, uint32_t protection)
{
    while (start < end) {
        const struct region *region = region_at(start);
        if (!region || protection & ~region->protection)
            return false;
        start = region->end;
    }
    return true;
}

uint64_t lowest_gap(uint64_t size, uint64_t from)
{
    const struct region *region = region_from(from);
    for (; region < regions + region_count && region->start < from + size; region++)
        from = region->end;
    return from + size <= RP_MAPS_END ? from : 0;
}

void insert_region(struct region region)
{
    regions = regions ?: allocate_run_table(MAX_REGIONS * sizeof *regions);
    struct region *place = region_from(region.start);
    for (struct region *moved = regions + region_count++; moved > place; moved--)
        moved[0] = moved[-1];
    *place = region;
    if (region.store)
        region.store->mappings++;
}

void remove_region(struct region *region)
{
    if (region->store)
        region->store->mappings--;
    for (region_count--; region < regions + region_count; region++)
        region[0] = region[1];
}

void split_region_at(uint64_t address)
{
    struct region *lower = region_at(address);
    if (!lower || lower->start == address)
        return;
    struct region upper = *lower;
    upper.offset += address - upper.start;
    upper.start = lower->end = address;
    insert_region(upper);
}

void join_regions(void)
{
    for (unsigned index = region_count; index > 1; index--) {
        struct region *upper = &regions[index - 1], *lower = upper - 1;
        if (lower->end != upper->start || lower->protection != upper->protection ||
            lower->is_shared != upper->is_shared || lower->is_of_file || upper->is_of_file)
            continue;
        lower->end = upper->end;
        remove_region(upper);
    }
}
