// RC11, the repaired memory model of C11 and C++11.
//
// An atomic access comes right after some store in its variable's modification order: a load reads
// that one, and a store is put there. Coherence rules out what lies before a store that the thread
// knows of, which is one whose writing or reading happens before the access. The order of seq_cst
// operations is the one in which they run.
//
// A plain access goes to memory, since in a program without races it has only one store to see.
#include "kernel/access.h"
#include "search/models/history.h"
#include "search/models/rules.h"

// Keys of views. An object's is its address.
#define FENCES 1 // all that happens before any seq_cst fence so far
#define FREES 2
#define END_OF(thread_id) (RP_USER_END + (thread_id))
#define RELEASES_TO(address, lane) ((uint64_t)(lane) << 56 | (address))

static RUN_STATE struct stored *unvalued; // a store that will have happened by the next step
static RUN_STATE uint64_t unvalued_at;
static RUN_STATE uint32_t unvalued_size;

static void pass_fence(struct viewer *viewer, uint32_t hook, bool is_seq_cst)
{
    uint32_t time = tick(viewer);
    if (hook & RP_HOOK_ACQUIRE)
        merge_view(&viewer->view, &viewer->loaded);
    if (is_seq_cst) {
        struct view *fences = view_under(FENCES);
        viewer->view.times[SEQ_CST_LANE] = time;
        merge_view(&viewer->view, fences);
        *fences = viewer->view;
    }
    if (hook & RP_HOOK_RELEASE)
        viewer->at_fence = viewer->view;
}

static void fence(struct thread *self, uint32_t hook)
{
    make_room();
    pass_fence(viewer_of(self), hook, self->block->manner & RP_MANNER_SEQ_CST);
}

// Whether a seq_cst access before this store would contradict the order in which such things ran.
static bool binds_seq_cst(const struct stored *store)
{
    return store->met.times[SEQ_CST_LANE] || store->time <= view_under(FENCES)->times[store->lane];
}

static bool writes_after(const struct thread *self, uint32_t hook, const struct stored *store)
{
    if (hook & RP_HOOK_COMPARE)
        return are_equal(&store->value, self->block->expected, size_of_access(hook));
    return hook & RP_HOOK_WRITE;
}

static bool is_seq_cst(const struct thread *self, uint32_t hook, bool writes)
{
    bool fails = hook & RP_HOOK_COMPARE && !writes;
    return self->block->manner & (fails ? RP_MANNER_FAILS_SEQ_CST : RP_MANNER_SEQ_CST);
}

// `links` gets the pointer to each store on offer, from the next newer one or from the variable.
// Assembly is written for x86, and may rely on more than C11 promises, so it is never weak.
static void offer_stores(struct thread *self, uint32_t hook, struct variable *variable,
                         struct stored ***links)
{
    uint32_t manner = self->block->manner;
    struct stored *newer = variable->newest;
    links[0] = &variable->newest;
    offer.count = 1;
    offer.rival = newer->thread;
    offer.options[0] = (struct option){newer->value, 0, writes_after(self, hook, newer)};
    if (manner & RP_MANNER_ASSEMBLY || !may_be_weak(self, hook, variable->address))
        return;
    const struct view *view = &viewer_of(self)->view;
    bool is_bound = false;
    for (unsigned depth = 1; depth < MOST_OPTIONS; depth++, newer = newer->older) {
        if (!newer->older || newer->passes == MOST_PASSES || knows_of(view, newer))
            return;
        is_bound |= manner & RP_MANNER_SEQ_CST && binds_seq_cst(newer);
        bool writes = writes_after(self, hook, newer->older);
        // A weak swap may have been made to expect something else, so that it fails.
        if ((writes && (newer->is_update || manner & RP_MANNER_WEAK)) ||
            (is_bound && is_seq_cst(self, hook, writes)))
            continue;
        links[offer.count] = &newer->older;
        offer.options[offer.count++] = (struct option){newer->older->value, depth, writes};
    }
}

static void read_store(struct viewer *viewer, struct stored *store, uint32_t hook, uint32_t time)
{
    store->met.times[viewer->lane] = store->met.times[viewer->lane] ?: time;
    merge_view(hook & RP_HOOK_ACQUIRE ? &viewer->view : &viewer->loaded, &store->released);
}

// A release sequence goes on through its thread's later stores, and through anyone's updates.
static void release_with(struct stored *store, struct viewer *viewer, uint32_t hook,
                         uint64_t address)
{
    struct view *earlier = view_under(RELEASES_TO(address, viewer->lane));
    merge_view(earlier, hook & RP_HOOK_RELEASE ? &viewer->view : &viewer->at_fence);
    store->released = *earlier;
    if (store->is_update)
        merge_view(&store->released, &store->older->released);
}

static void make_store(struct thread *self, uint32_t hook, uint64_t address, struct stored **link,
                       uint32_t time)
{
    struct viewer *viewer = viewer_of(self);
    struct stored *store = new_store();
    store->older = *link;
    store->thread = self->id;
    store->lane = viewer->lane;
    store->time = store->met.times[viewer->lane] = time;
    store->met.times[SEQ_CST_LANE] = is_seq_cst(self, hook, true) ? time : 0;
    store->is_update = hook & RP_HOOK_READ;
    release_with(store, viewer, hook, address);
    *link = unvalued = store;
    unvalued_at = self->block->address;
    unvalued_size = size_of_access(hook);
}

static void access_variable(struct thread *self, uint32_t hook, struct variable *variable)
{
    struct stored **links[MOST_OPTIONS];
    offer_stores(self, hook, variable, links);
    bool may_only_read = !(hook & RP_HOOK_WRITE) || hook & RP_HOOK_COMPARE;
    uint32_t option =
        take_offer(self, may_only_read ? CHOICE_STORE : CHOICE_PLACE, hook, variable->address);
    struct stored *older = *links[option];
    for (struct stored *passed = variable->newest; passed != older; passed = passed->older)
        passed->passes++;

    bool writes = offer.options[option].writes;
    struct viewer *viewer = viewer_of(self);
    uint32_t time = tick(viewer);
    if (hook & RP_HOOK_READ)
        read_store(viewer, older,
                   hook & RP_HOOK_COMPARE && !writes ? hook_of_failure(self, hook) : hook, time);
    if (writes)
        make_store(self, hook, variable->address, links[option], time);
}

// C11 has no rules for accesses that overlap in part, so around one of those memory settles.
static void access_atomically(struct thread *self, uint32_t hook, uint64_t address)
{
    uint32_t size = size_of_access(hook), manner = self->block->manner;
    bool is_regular = size <= sizeof(struct value) && !((size | address) & (size - 1));
    make_room();
    struct variable *variable = is_regular ? variable_at(address, size) : NULL;
    if (!variable) {
        forget_history();
        return;
    }
    bool is_locked = manner & RP_MANNER_ASSEMBLY && manner & RP_MANNER_SEQ_CST;
    if (is_locked)
        pass_fence(viewer_of(self), RP_HOOK_ACQUIRE | RP_HOOK_RELEASE, true);
    access_variable(self, hook, variable);
    if (is_locked)
        pass_fence(viewer_of(self), RP_HOOK_ACQUIRE | RP_HOOK_RELEASE, true);
}

static void access(struct thread *self, uint32_t hook, uint64_t address)
{
    if (hook & RP_HOOK_ATOMIC)
        access_atomically(self, hook, address);
    else if (hook & RP_HOOK_WRITE)
        forget_variables(address, size_of_access(hook));
}

static void after_access(void)
{
    if (unvalued)
        unvalued->value = value_at(unvalued_at, unvalued_size);
    unvalued = NULL;
}

static void release(struct thread *self, uint64_t key)
{
    make_room();
    merge_view(view_under(key), &viewer_of(self)->view);
}

static void acquire(struct thread *self, uint64_t key)
{
    make_room();
    merge_view(&viewer_of(self)->view, view_under(key));
}

static void before_call(struct thread *self, const struct kernel_call *call)
{
    switch (call->number) {
    case RP_SYNC_WAIT:
        release(self, call->value);
        break;
    case RP_SYNC_UNLOCK:
    case RP_SYNC_SIGNAL:
    case RP_SYNC_BROADCAST:
    case RP_SYNC_SEM_POST:
    case RP_SYNC_BARRIER:
        release(self, call->object);
        break;
    case RP_SYNC_THREAD_EXIT:
        release(self, END_OF(self->id));
        break;
    case RP_SYS_FREE:
        release(self, FREES);
        break;
    }
}

// A call that has failed acquires too, which is more than it has to.
static void after_call(struct thread *self, const struct kernel_call *call)
{
    switch (call->number) {
    case RP_SYNC_WAIT:
        acquire(self, call->value);
        __attribute__((fallthrough));
    case RP_SYNC_LOCK:
    case RP_SYNC_READ_LOCK:
    case RP_SYNC_SEM_WAIT:
    case RP_SYNC_SEM_VALUE:
    case RP_SYNC_BARRIER:
        acquire(self, call->object);
        break;
    case RP_SYNC_JOIN:
        acquire(self, END_OF(call->object));
        break;
    case RP_SYS_ALLOCATE:
        if (heap_end == call->heap_end) // so the block has been freed before
            acquire(self, FREES);
        break;
    }
}

static void start(struct thread *self, struct thread *child)
{
    merge_view(&viewer_of(child)->view, &viewer_of(self)->view);
}

const struct rules c11_rules = {
    .access = access,
    .fence = fence,
    .before_call = before_call,
    .start = start,
    .after_access = after_access,
    .after_call = after_call,
    .settle = forget_history,
};
