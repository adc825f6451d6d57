// Dynamic partial-order reduction with source sets (Abdulla, Aronis, Jonsson and Sagonas, 2014).
//
// One move happens before another if a chain of conflicts, wakes and moves of one thread leads from
// it to the other. Two moves are rivals if they conflict, and nothing else orders them. For each
// such pair, the node of the first has to try a thread that leads to the second going first.
//
// Under a bound that is not enough, since that thread may cost a preemption which a switch at some
// other node would not. So there, all threads are tried wherever a switch is free, and before each
// move that conflicts with a later one. Any other preemption can be put off until after the move,
// for no more preemptions and the same result.
#include "search/exhaustive/rivals.h"

#include "kernel/thread.h"

typedef uint16_t vector_clock[MAX_EXHAUSTIVE_THREADS];

static vector_clock latest; // each thread's move
static vector_clock wakers; // the move that has woken it since
static unsigned move_count;

RP_INLINE unsigned thread_count(void)
{
    return min(threads_made, MAX_EXHAUSTIVE_THREADS);
}

void begin_rivalry(void)
{
    memset(latest, 0, sizeof latest);
    memset(wakers, 0, sizeof wakers);
    move_count = 0;
}

void note_wake(unsigned id, const struct node *by)
{
    if (id < MAX_EXHAUSTIVE_THREADS)
        wakers[id] = by - tree.nodes;
}

// A node's clock is zero for the threads that were made after it.
static void merge(vector_clock into, unsigned number)
{
    for (unsigned id = 0; number && id < thread_count(); id++)
        into[id] = max(into[id], tree.nodes[number].clock[id]);
}

// What happens before the thread's next move, whatever that touches.
static void find_past(vector_clock past, unsigned id)
{
    __builtin_memcpy(past, tree.nodes[latest[id]].clock, sizeof(vector_clock));
    merge(past, wakers[id]);
}

bool follows_all_moves(unsigned id)
{
    for (unsigned other = 0; other < thread_count(); other++)
        if (tree.nodes[latest[id]].clock[other] != latest[other])
            return false;
    return true;
}

static bool follows_nothing_since(const struct node *node, unsigned since)
{
    for (unsigned id = 0; id < thread_count(); id++)
        if (id != node->move.thread && node->clock[id] > since)
            return false;
    return true;
}

// In the other order, the moves since the rival that do not depend on it come first, and then
// `move`. Returns the threads that can start that sequence.
static thread_set starters(unsigned rival, const struct move *move, const vector_clock past)
{
    unsigned rival_id = tree.nodes[rival].move.thread;
    thread_set seen = 0, found = 0;
    bool can_start = true;
    for (unsigned number = rival + 1; number <= move_count; number++) {
        const struct node *node = &tree.nodes[number];
        unsigned id = node->move.thread;
        if (node->clock[rival_id] >= rival)
            continue;
        if (!(seen & ONLY(id)) && follows_nothing_since(node, rival))
            found |= ONLY(id);
        seen |= ONLY(id);
        can_start = can_start && move->is_plain && past[id] < number &&
                    !conflict_of(&node->move.footprint, &move->footprint);
    }
    return found | (can_start ? ONLY(move->thread) : 0);
}

static void reverse(unsigned rival, const struct move *move, const vector_clock past)
{
    struct node *node = &tree.nodes[rival];
    thread_set found = starters(rival, move, past) & node->enabled;
    if (found & (node->wanted | node->asleep))
        return;
    if (move->is_excess)
        note_gap(GAP_LOOP, move->pc);
    else if (found)
        node->wanted |= found & ONLY(move->thread) ?: ONLY(FIRST_OF(found));
    else
        want_all(node); // something else has to let the thread go on first
}

static bool was_shut(const struct move *before, struct gate awaited)
{
    for (unsigned index = 0; index < before->shut_count; index++)
        if (before->shut[index].address == awaited.address)
            return before->shut[index].needs & awaited.needs;
    return false;
}

// A move that waits cannot come before the release that let it through. Its rival is the latest
// move that found the way open, such as the acquisition before that release.
static void meet_rival_at_gate(const struct move *move, const vector_clock past)
{
    for (unsigned number = move_count; number; number--) {
        const struct move *earlier = &tree.nodes[number].move;
        if (!(earlier->footprint.written & move->footprint.touched))
            continue;
        uint32_t kinds = kinds_at(&earlier->footprint, move->awaited.address);
        if (!(kinds & TOUCH_WRITE))
            continue;
        if (past[earlier->thread] >= number)
            return;
        if (kinds & TOUCH_UPSETTING)
            take_care(CARE_FOR_WAITS);
        if (was_shut(earlier, move->awaited))
            continue;
        if (!is_bounded())
            reverse(number, move, past);
        return;
    }
}

// Lists each other thread's latest move that conflicts with this one and is not in its past.
static unsigned find_conflicts(const struct move *move, const vector_clock past, uint16_t *found)
{
    unsigned count = 0;
    for (unsigned id = 0; id < thread_count(); id++) {
        found[count] = 0;
        for (unsigned number = latest[id]; number > past[id];
             number = tree.nodes[number].previous) {
            uint32_t kinds = conflict_of(&tree.nodes[number].move.footprint, &move->footprint);
            if (!kinds)
                continue;
            if (kinds & TOUCH_UNSTOPPABLE)
                note_gap(GAP_UNSTOPPABLE, move->pc);
            found[count] = found[count] ?: number;
            if (!is_bounded())
                break;
            want_all(&tree.nodes[number]);
        }
        count += !!found[count];
    }
    return count;
}

static bool is_ordered_by_another(unsigned number, const uint16_t *others, unsigned count)
{
    unsigned id = tree.nodes[number].move.thread;
    for (unsigned index = 0; index < count; index++)
        if (others[index] != number && tree.nodes[others[index]].clock[id] >= number)
            return true;
    return false;
}

static void set_clock(struct node *node)
{
    const struct move *move = &node->move;
    vector_clock past, conflicts;
    find_past(past, move->thread);
    if (move->is_forced)
        __builtin_memcpy(past, latest, sizeof past);
    __builtin_memcpy(node->clock, past, sizeof past);
    unsigned count = find_conflicts(move, past, conflicts);
    for (unsigned index = 0; index < count; index++) {
        unsigned number = conflicts[index];
        merge(node->clock, number);
        if (!is_bounded() && !is_ordered_by_another(number, conflicts, count) &&
            !was_shut(&tree.nodes[number].move, move->awaited))
            reverse(number, move, past);
    }
    if (move->awaited.address && count)
        meet_rival_at_gate(move, past);
    node->clock[move->thread] = node - tree.nodes;
    node->previous = latest[move->thread];
}

void meet_rivals(struct node *node)
{
    if (move_count + 1 >= tree.fresh)
        set_clock(node);
    latest[node->move.thread] = ++move_count;
    wakers[node->move.thread] = 0;
}

void meet_rivals_in_vain(const struct move *move)
{
    vector_clock past, conflicts;
    find_past(past, move->thread);
    if (find_conflicts(move, past, conflicts) && move->awaited.address)
        meet_rival_at_gate(move, past);
}
