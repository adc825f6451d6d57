// Cuts pages into pieces, and keeps a list of spare ones for each size.
#include "races/pool.h"

#define GRAIN 8
#define SMALL_SIZES 16 // multiples of GRAIN. The larger sizes are powers of two
#define SIZES (SMALL_SIZES + 5)

static RUN_STATE void **spares[SIZES];
static RUN_STATE char *uncut;
static RUN_STATE size_t uncut_size;

RP_INLINE unsigned list_for(size_t size)
{
    if (size <= SMALL_SIZES * GRAIN)
        return (size - 1) / GRAIN;
    return SMALL_SIZES + 63 - __builtin_clzl((size - 1) / (SMALL_SIZES * GRAIN));
}

static OUTLINED void *cut(unsigned list)
{
    size_t size = list < SMALL_SIZES ? (list + 1) * GRAIN : PAGE_SIZE >> (SIZES - 1 - list);
    if (size == PAGE_SIZE)
        return take_page();
    if (uncut_size < size) {
        uncut = take_page();
        uncut_size = PAGE_SIZE;
    }
    return uncut + (uncut_size -= size);
}

// Inlined, a constant size chooses its list at once.
__attribute__((always_inline)) void *take_bytes(size_t size)
{
    unsigned list = list_for(size);
    void **spare = spares[list];
    if (!spare)
        return cut(list);
    spares[list] = *spare;
    return __builtin_memset(spare, 0, size);
}

__attribute__((always_inline)) void give_bytes(void *bytes, size_t size)
{
    unsigned list = list_for(size);
    *(void **)bytes = spares[list];
    spares[list] = bytes;
}
