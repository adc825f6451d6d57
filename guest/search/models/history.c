// The tables of the c11 model. Entries are handed out in order, and only taken back all together.
#include "search/models/history.h"

#include "kernel/pages.h"

#define MAX_STORES 8192
#define MAX_VARIABLES 4096
#define MAX_KEYS 4096
#define BUCKETS 512
#define MOST_IN_A_STEP 4
#define GRAIN sizeof(struct value) // no variable reaches from one into the next

struct keyed_view {
    uint64_t key;
    struct keyed_view *next;
    struct view view;
};

// An entry is filled in when it is handed out, so a rewind need not restore these.
static struct tables {
    struct stored stores[MAX_STORES];
    struct variable variables[MAX_VARIABLES];
    struct keyed_view views[MAX_KEYS];
} *tables;

static RUN_STATE uint32_t store_count, variable_count, key_count, now, era = 1;
static RUN_TABLE struct variable *variables[BUCKETS];
static RUN_TABLE struct keyed_view *views[BUCKETS];
static RUN_TABLE struct viewer viewers[RP_MAX_THREADS];

static struct variable **variables_near(uint64_t address)
{
    return &variables[scramble(address / GRAIN) % BUCKETS];
}

static struct keyed_view **views_near(uint64_t key)
{
    return &views[scramble(key) % BUCKETS];
}

void forget_history(void)
{
    while (variable_count)
        *variables_near(tables->variables[--variable_count].address) = NULL;
    while (key_count)
        *views_near(tables->views[--key_count].key) = NULL;
    store_count = now = 0;
    era++;
}

INLINED void make_room(void)
{
    if (!tables)
        tables = allocate(sizeof *tables);
    if ((store_count > MAX_STORES - MOST_IN_A_STEP) | (key_count > MAX_KEYS - MOST_IN_A_STEP) |
        (variable_count > MAX_VARIABLES - MOST_IN_A_STEP) | (now > INT32_MAX))
        forget_history();
}

struct stored *new_store(void)
{
    struct stored *store = &tables->stores[store_count++];
    *store = (struct stored){0};
    return store;
}

static bool overlaps(const struct variable *variable, uint64_t address, uint32_t size)
{
    return variable->address < address + size && address < variable->address + variable->size;
}

struct variable *variable_at(uint64_t address, uint32_t size)
{
    struct variable **first = variables_near(address), *variable = *first;
    while (variable && !overlaps(variable, address, size))
        variable = variable->next;
    if (!variable) {
        variable = &tables->variables[variable_count++];
        *variable = (struct variable){address, size, NULL, *first};
        *first = variable;
    }
    if (variable->size != size)
        return NULL;
    // A write with no hook, as under `--order sync`, starts the variable afresh like any plain one.
    struct value value = value_at(address, size);
    if (!variable->newest || !is_same_value(&variable->newest->value, &value)) {
        variable->newest = new_store();
        variable->newest->value = value;
    }
    return variable;
}

void forget_variables(uint64_t address, uint32_t size)
{
    for (uint64_t grain = address & -GRAIN; grain < address + size; grain += GRAIN) {
        for (struct variable **link = variables_near(grain); *link;) {
            if (overlaps(*link, address, size))
                *link = (*link)->next;
            else
                link = &(*link)->next;
        }
    }
}

// A thread takes over the view of the last one in its slot, whose stack it has.
struct viewer *viewer_of(const struct thread *thread)
{
    unsigned slot = thread - threads;
    struct viewer *viewer = &viewers[slot];
    if (viewer->era != era)
        *viewer = (struct viewer){.lane = 1 + slot % (LANES - 1), .era = era};
    return viewer;
}

struct view *view_under(uint64_t key)
{
    struct keyed_view **first = views_near(key), *keyed = *first;
    while (keyed && keyed->key != key)
        keyed = keyed->next;
    if (!keyed) {
        keyed = &tables->views[key_count++];
        *keyed = (struct keyed_view){.key = key, .next = *first};
        *first = keyed;
    }
    return &keyed->view;
}

uint32_t tick(struct viewer *viewer)
{
    return viewer->view.times[viewer->lane] = ++now;
}

static unsigned lanes_in_use(void)
{
    return min(1 + thread_slots, LANES);
}

void merge_view(struct view *into, const struct view *from)
{
    for (unsigned lane = 0, lanes = lanes_in_use(); lane < lanes; lane++)
        into->times[lane] = max(into->times[lane], from->times[lane]);
}

bool knows_of(const struct view *view, const struct stored *store)
{
    bool knows = false;
    for (unsigned lane = 0, lanes = lanes_in_use(); lane < lanes; lane++)
        knows |= store->met.times[lane] - 1 < view->times[lane];
    return knows;
}
