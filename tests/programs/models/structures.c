// Four lock-free structures with the orders that C11 needs of them, and no stronger.
//
//     structures NAME [ORDER]
//
// ORDER is the name of one order to make relaxed, which is then a bug.
#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define ORDERS(X) \
    X(push) X(take) X(steal) X(see_bottom) X(grow) X(see_array) \
    X(see_next) X(swing_tail) X(see_tail) X(protect) X(scan) X(let_go) \
    X(begin_write) X(end_write) X(begin_read) X(end_read) \
    X(fill) X(see_filled) X(drain) X(see_drained)
// clang-format on
#define AS_NUMBER(name) name##_order,
#define AS_TEXT(name) #name,

static enum {
    NO_ORDER,
    ORDERS(AS_NUMBER)
} weakened;

#define RELAXED memory_order_relaxed
#define ORDER(name, order) (weakened == name##_order ? RELAXED : memory_order_##order)
#define LOAD atomic_load_explicit
#define STORE atomic_store_explicit
#define FENCE atomic_thread_fence

static void together(void *(*first)(void *), void *(*others)(void *), long count)
{
    pthread_t threads[4];
    for (long index = 0; index < count; index++)
        pthread_create(&threads[index], NULL, others, (void *)(index + 1));
    first(NULL);
    for (long index = 0; index < count; index++)
        pthread_join(threads[index], NULL);
}

// A Chase-Lev deque. Its owner pushes and takes at the bottom, and thieves steal from the top.

#define TASKS 4

struct array {
    long size;
    struct array *outgrown; // a thief may still be reading it
    atomic_int tasks[];
};

static atomic_long top, bottom;
static _Atomic(struct array *) array;
static atomic_int times_done[1 + TASKS];

static struct array *new_array(long size, struct array *outgrown)
{
    struct array *made = calloc(1, sizeof *made + size * sizeof *made->tasks);
    made->size = size;
    made->outgrown = outgrown;
    return made;
}

static void push(int task)
{
    long end = LOAD(&bottom, RELAXED), start = LOAD(&top, memory_order_acquire);
    struct array *own = LOAD(&array, RELAXED);
    if (end - start == own->size) {
        struct array *old = own;
        own = new_array(2 * old->size, old);
        for (long at = start; at < end; at++)
            STORE(&own->tasks[at % own->size], LOAD(&old->tasks[at % old->size], RELAXED), RELAXED);
        STORE(&array, own, ORDER(grow, release));
    }
    STORE(&own->tasks[end % own->size], task, RELAXED);
    FENCE(ORDER(push, release));
    STORE(&bottom, end + 1, RELAXED);
}

static void finish(int task)
{
    assert(task && !atomic_fetch_add_explicit(&times_done[task], 1, RELAXED));
}

static bool claim(long start)
{
    return atomic_compare_exchange_strong_explicit(&top, &start, start + 1, memory_order_seq_cst,
                                                   RELAXED);
}

static bool take(void)
{
    long last = LOAD(&bottom, RELAXED) - 1;
    struct array *own = LOAD(&array, RELAXED);
    STORE(&bottom, last, RELAXED);
    FENCE(ORDER(take, seq_cst));
    long start = LOAD(&top, RELAXED);
    if (start < last || (start == last && claim(start)))
        finish(LOAD(&own->tasks[last % own->size], RELAXED));
    if (start >= last)
        STORE(&bottom, last + 1, RELAXED);
    return start < last;
}

static void steal(void)
{
    long start = LOAD(&top, memory_order_acquire);
    FENCE(ORDER(steal, seq_cst));
    if (start >= LOAD(&bottom, ORDER(see_bottom, acquire)))
        return;
    struct array *seen = LOAD(&array, ORDER(see_array, acquire));
    int task = LOAD(&seen->tasks[start % seen->size], RELAXED);
    if (claim(start))
        finish(task);
}

static void *own_deque(void *unused)
{
    for (int task = 1; task <= TASKS; task++)
        push(task);
    while (take())
        ;
    return unused;
}

static void *raid_deque(void *unused)
{
    steal();
    steal();
    return unused;
}

static void deque(void)
{
    atomic_init(&array, new_array(2, NULL));
    together(own_deque, raid_deque, 2);
    for (int task = 1; task <= TASKS; task++)
        assert(times_done[task] == 1);
}

// A Michael-Scott queue, whose nodes are freed as soon as no hazard pointer protects them.

#define USERS 3

struct node {
    _Atomic(struct node *) next;
    long value;
};

static _Atomic(struct node *) head, tail, hazards[USERS][2];
static atomic_long total;

static struct node *new_node(long value)
{
    struct node *node = malloc(sizeof *node);
    atomic_init(&node->next, NULL);
    node->value = value;
    return node;
}

static void protect(_Atomic(struct node *) *hazard, struct node *node)
{
    STORE(hazard, node, ORDER(let_go, release));
    FENCE(ORDER(protect, seq_cst));
}

static bool replace(_Atomic(struct node *) *place, struct node *old, struct node *new,
                    memory_order order)
{
    return atomic_compare_exchange_weak_explicit(place, &old, new, order, RELAXED);
}

// The fence in `protect` also releases the new node.
static void enqueue(long user, long value)
{
    for (struct node *node = new_node(value);;) {
        struct node *last = LOAD(&tail, RELAXED);
        protect(&hazards[user][0], last);
        if (LOAD(&tail, ORDER(see_tail, acquire)) != last)
            continue;
        struct node *next = LOAD(&last->next, ORDER(see_next, acquire));
        bool is_linked = !next && replace(&last->next, NULL, node, RELAXED);
        if (next || is_linked)
            replace(&tail, last, next ?: node, ORDER(swing_tail, release));
        if (is_linked)
            return;
    }
}

// A node that is protected is left for good, which is simpler than to try again.
static void retire(long user, struct node *node)
{
    STORE(&hazards[user][0], NULL, RELAXED);
    FENCE(ORDER(scan, seq_cst));
    for (int index = 0; index < 2 * USERS; index++)
        if (LOAD(&hazards[index / 2][index % 2], memory_order_acquire) == node)
            return;
    free(node);
}

static long dequeue(long user)
{
    for (;;) {
        struct node *first = LOAD(&head, RELAXED);
        protect(&hazards[user][0], first);
        if (LOAD(&head, memory_order_acquire) != first)
            continue;
        struct node *next = LOAD(&first->next, ORDER(see_next, acquire));
        protect(&hazards[user][1], next);
        if (!next || LOAD(&head, RELAXED) != first)
            continue; // each user has enqueued before, so the queue only looks empty
        if (LOAD(&tail, RELAXED) == first) {
            replace(&tail, first, next, ORDER(swing_tail, release));
            continue;
        }
        long value = next->value;
        if (replace(&head, first, next, memory_order_release)) {
            retire(user, first);
            return value;
        }
    }
}

static void *use_queue(void *user)
{
    enqueue((long)user, 1l << 8 * (long)user);
    atomic_fetch_add_explicit(&total, dequeue((long)user), RELAXED);
    return NULL;
}

static void queue(void)
{
    atomic_init(&head, new_node(0));
    atomic_init(&tail, head);
    together(use_queue, use_queue, USERS - 1);
    assert(total == 0x010101);
}

// A seqlock, around two numbers that are always equal.

static atomic_uint sequence;
static atomic_int pair[2];

static void *write_pair(void *unused)
{
    for (int value = 1; value <= 2; value++) {
        unsigned before = LOAD(&sequence, RELAXED);
        STORE(&sequence, before + 1, RELAXED);
        FENCE(ORDER(begin_write, release));
        STORE(&pair[0], value, RELAXED);
        STORE(&pair[1], value, RELAXED);
        STORE(&sequence, before + 2, ORDER(end_write, release));
    }
    return unused;
}

static void *read_pair(void *unused)
{
    for (;;) {
        unsigned before = LOAD(&sequence, ORDER(begin_read, acquire));
        int first = LOAD(&pair[0], RELAXED), second = LOAD(&pair[1], RELAXED);
        FENCE(ORDER(end_read, acquire));
        if (before % 2 == 0 && LOAD(&sequence, RELAXED) == before) {
            assert(first == second);
            return unused;
        }
    }
}

static void seqlock(void)
{
    together(write_pair, read_pair, 2);
}

// A ring buffer of plain slots, between one producer and one consumer.

#define SLOTS 2
#define ITEMS 5

static int slots[SLOTS];
static atomic_int filled, drained;

static void *produce(void *unused)
{
    for (int item = 0; item < ITEMS; item++) {
        while (item - LOAD(&drained, ORDER(see_drained, acquire)) == SLOTS)
            ;
        slots[item % SLOTS] = item;
        STORE(&filled, item + 1, ORDER(fill, release));
    }
    return unused;
}

static void *consume(void *unused)
{
    for (int item = 0; item < ITEMS; item++) {
        while (LOAD(&filled, ORDER(see_filled, acquire)) == item)
            ;
        assert(slots[item % SLOTS] == item);
        STORE(&drained, item + 1, ORDER(drain, release));
    }
    return unused;
}

static void ring(void)
{
    together(produce, consume, 1);
}

int main(int count, char **arguments)
{
    static const char *const orders[] = {"", ORDERS(AS_TEXT)};
    while (count > 2 && strcmp(orders[weakened], arguments[2]))
        if (++weakened == sizeof orders / sizeof *orders)
            return 2;
    const char *name = arguments[1];
    (!strcmp(name, "deque")     ? deque
     : !strcmp(name, "queue")   ? queue
     : !strcmp(name, "seqlock") ? seqlock
                                : ring)();
}
