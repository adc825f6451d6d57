// Maps, unmaps and protects the program's memory.
#include "calls/memory.h"

#include "kernel/ending.h"
#include "kernel/paging.h"

#define MOST_NEW_REGIONS 6 // by one call
#define LINUX_USER_END (1ul << 47)
#define MOST_SIZE (RP_MAPS_END - RP_MAPS_BASE)

enum {
    PROT_EXEC = 4,
    MADV_DONTNEED = 4,
    MREMAP_MAYMOVE = 1,
    MREMAP_FIXED = 2,
};

int64_t grow_heap(struct call *call)
{
    uint64_t size = call->arguments[0];
    if (size > heap_limit() - heap_end)
        return -ENOMEM;
    heap_end += size;
    return heap_end - size;
}

static uint64_t whole_pages(uint64_t size)
{
    return (min(size, RP_USER_END) + PAGE_SIZE - 1) & -PAGE_SIZE;
}

static bool is_for_mappings(uint64_t start, uint64_t size)
{
    return size <= MOST_SIZE && start - RP_MAPS_BASE <= MOST_SIZE - size;
}

static int check_range(uint64_t start)
{
    return start % PAGE_SIZE                               ? -EINVAL
           : region_count + MOST_NEW_REGIONS > MAX_REGIONS ? -ENOMEM
                                                           : 0;
}

// The processor can read whatever it can write.
static uint32_t protection_of(uint64_t asked)
{
    return asked & PROT_WRITE                ? PROT_READ | PROT_WRITE
           : asked & (PROT_READ | PROT_EXEC) ? PROT_READ
                                             : 0;
}

// Splits the regions at both ends of a range. Returns the first within it, or one past it.
static struct region *isolate(uint64_t start, uint64_t end)
{
    split_region_at(start);
    split_region_at(end);
    return region_from(start);
}

static bool lies_before(const struct region *region, uint64_t end)
{
    return region < regions + region_count && region->start < end;
}

static void unmap(uint64_t start, uint64_t end)
{
    for (struct region *region = isolate(start, end); lies_before(region, end);) {
        struct node *node = (struct node *)region->store;
        if (node && region->was_writable)
            digest_memory(region->start, region->end);
        drop_pages(region->start, region->end);
        remove_region(region);
        if (node)
            release_node(node);
    }
}

// Accesses are ordered by their address. So a byte that can be written through one address and
// reached through another would not replay, and the run ends as it does for a call that is missing.
static bool has_writable_alias(const struct region *region)
{
    uint64_t end = region->offset + (region->end - region->start);
    for (const struct region *other = regions; region->store && lies_before(other, NEVER); other++)
        if (other != region && other->store == region->store && other->offset < end &&
            region->offset < other->offset + (other->end - other->start) &&
            (other->protection | region->protection) & PROT_WRITE)
            return true;
    return false;
}

static int64_t place_mapping(uint64_t hint, uint64_t size, uint32_t flags)
{
    bool is_possible = is_for_mappings(hint, size) && hint % PAGE_SIZE == 0;
    bool is_free = is_possible && lowest_gap(size, hint) == hint;
    if (!(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)))
        return is_free ? (int64_t)hint : (int64_t)lowest_gap(size, RP_MAPS_BASE) ?: -ENOMEM;
    if (!is_possible)
        return hint % PAGE_SIZE ? -EINVAL : -ENOMEM;
    return is_free || !(flags & MAP_FIXED_NOREPLACE) ? (int64_t)hint : -EEXIST;
}

static int check_file(const struct call *call, uint64_t size)
{
    const struct file *file = call->file;
    if (!file)
        return -EBADF;
    if (!file->may_read ||
        (call->flags & MAP_SHARED && call->mode & PROT_WRITE && !file->may_write))
        return -EACCES;
    if (file->node->kind != NODE_FILE)
        return file->node->kind == NODE_ZERO ? 0 : -ENODEV;
    return call->offset > MAX_STORE_SIZE || size > MAX_STORE_SIZE - call->offset ? -ENOMEM : 0;
}

// A page fault is no part of the run, so it cannot take an input. What a mapping shows of the disk
// is therefore read at once.
static void fill_from_file(struct cpu *cpu, const struct region *region, struct node *node)
{
    uint64_t size = region->end - region->start;
    if (region->store) {
        load_contents(cpu, node, region->offset, size);
        return;
    }
    for (uint64_t done = 0; done < size && region->offset + done < node->size; done += PAGE_SIZE)
        read_contents(cpu, node, region->offset + done, region_page(region, region->start + done),
                      PAGE_SIZE);
}

int64_t map_memory(struct call *call)
{
    uint64_t size = whole_pages(call->asked_size);
    if (!size || !(call->flags & MAP_TYPE))
        return -EINVAL;
    bool is_anonymous = call->flags & MAP_ANONYMOUS;
    int64_t start = check_range(call->offset) ?: is_anonymous ? 0 : check_file(call, size);
    start = start ?: place_mapping(call->arguments[0], size, call->flags);
    if (start < 0)
        return start;

    struct region region = {start, start + size, .protection = protection_of(call->mode)};
    struct node *node = is_anonymous ? NULL : call->file->node;
    region.is_of_file = node && node->kind == NODE_FILE;
    region.is_shared = call->flags & MAP_SHARED;
    region.offset = call->offset;
    if (region.is_of_file && call->flags & MAP_SHARED) {
        region.store = &node->store;
        region.is_read_only = !call->file->may_write;
        region.was_writable = region.protection & PROT_WRITE;
    }
    unmap(region.start, region.end);
    insert_region(region);
    if (region.is_of_file)
        fill_from_file(call->self->cpu, &region, node);
    join_regions();
    return has_writable_alias(region_at(start)) ? -ENOSYS : start;
}

// Only a hole in the middle of a region needs room in the table, so a full one can be emptied.
int64_t unmap_memory(struct call *call)
{
    uint64_t start = call->arguments[0], size = whole_pages(call->arguments[1]);
    if (!size || call->arguments[1] > LINUX_USER_END || start >= LINUX_USER_END ||
        start % PAGE_SIZE)
        return -EINVAL;
    const struct region *first = region_at(start);
    int error = first && first->start < start && start + size < first->end ? check_range(start) : 0;
    if (!error)
        unmap(start, start + size);
    return error;
}

// Globals, the heap and stacks are as they are, so a request about them succeeds with no effect.
static int check_mapped(uint64_t start, uint64_t size)
{
    bool is_mapped = is_for_mappings(start, size) ? regions_cover(start, start + size, 0)
                                                  : program_may_access(start, size, false);
    return start % PAGE_SIZE ? -EINVAL : is_mapped || !size ? 0 : -ENOMEM;
}

int64_t protect_memory(struct call *call)
{
    uint64_t start = call->arguments[0], end = start + whole_pages(call->arguments[1]);
    uint32_t protection = protection_of(call->mode);
    int error = check_range(start) ?: check_mapped(start, end - start);
    if (error)
        return error;
    for (struct region *region = isolate(start, end); lies_before(region, end) && !error;
         region++) {
        if (region->is_read_only && protection & PROT_WRITE) {
            error = -EACCES;
        } else {
            region->protection = protection;
            region->was_writable |= !!(protection & PROT_WRITE);
            protect_pages(region);
            error = has_writable_alias(region) ? -ENOSYS : 0;
        }
    }
    join_regions();
    return error;
}

// A shared mapping is its file's own pages, so there is nothing to write back.
int64_t synchronise_memory(struct call *call)
{
    return check_mapped(call->arguments[0], whole_pages(call->arguments[1]));
}

// Of all advice, only that private anonymous memory is not needed can be seen to have an effect.
int64_t advise_memory(struct call *call)
{
    uint64_t start = call->arguments[0], end = start + whole_pages(call->arguments[1]);
    int error = check_mapped(start, end - start);
    if (error || call->flags != MADV_DONTNEED)
        return error;
    for (const struct region *region = region_from(start); lies_before(region, end); region++)
        if (!region->is_of_file && !region->is_shared)
            drop_pages(max(start, region->start), min(end, region->end));
    return 0;
}

static int64_t place_remapping(const struct call *call, uint64_t old_size, uint64_t size)
{
    uint64_t start = call->arguments[0], wanted = call->arguments[4];
    if (call->flags & MREMAP_FIXED)
        return wanted < start + old_size && start < wanted + size
                   ? -EINVAL
                   : place_mapping(wanted, size, MAP_FIXED);
    if (size <= old_size || lowest_gap(size - old_size, start + old_size) == start + old_size)
        return start;
    return call->flags & MREMAP_MAYMOVE ? place_mapping(0, size, 0) : -ENOMEM;
}

int64_t remap_memory(struct call *call)
{
    uint64_t start = call->arguments[0];
    uint64_t old_size = whole_pages(call->arguments[1]), size = whole_pages(call->arguments[2]);
    const struct region *old = region_at(start);
    if (!size || !old_size || start % PAGE_SIZE || call->flags == MREMAP_FIXED ||
        call->flags > (MREMAP_MAYMOVE | MREMAP_FIXED))
        return -EINVAL;
    if (!old || old_size > old->end - start)
        return -EFAULT;
    struct region region = *old;
    struct node *node = (struct node *)region.store;
    region.offset += start - region.start;
    if (region.is_of_file && size > old_size && (!node || region.offset + size > MAX_STORE_SIZE))
        return node ? -ENOMEM : -ENOSYS; // a private mapping has forgotten its file
    int64_t moved = check_range(start) ?: place_remapping(call, old_size, size);
    if (moved < 0)
        return moved;

    region.start = moved;
    region.end = moved + size;
    uint64_t kept = min(size, old_size);
    unmap(start + kept, start + old_size);
    if (region.start != start) {
        unmap(region.start, region.end);
        move_pages(start, region.start, kept);
    }
    remove_region(isolate(start, start + kept));
    insert_region(region);
    if (node)
        fill_from_file(call->self->cpu, &region, node);
    join_regions();
    return has_writable_alias(region_at(moved)) ? -ENOSYS : moved;
}
