// Walks the tree depth first, and keeps the sleep sets.
//
// Once all schedules in which a thread moves first have been run, that thread sleeps in the others,
// until a move conflicts with its own. A schedule in which it moved sooner would only repeat one.
//
// Under a bound, that other schedule must not have more preemptions. So unless the thread was
// running anyway, it is its whole stretch that has to commute: all its moves until it gives way.
#include "search/exhaustive/tree.h"

#include "kernel/pages.h"

#define MAX_BRANCHES (MAX_EXHAUSTIVE_MOVES + 2048)
#define MAX_ANSWERS MAX_EXHAUSTIVE_MOVES

struct tree tree;

// A thread that has been tried at a node of the path, and all that it did there, on any answers.
static struct branch {
    unsigned thread;
    struct footprint footprint;
} *branches;
static unsigned branch_count;
static const struct branch *sleeps_on[MAX_EXHAUSTIVE_THREADS];

static struct answer {
    uint32_t nodes_passed, count, tried;
} *answers;
static unsigned answer_count, answers_given;

void note_gap(enum gap gap, uint32_t pc)
{
    tree.gap_pc = tree.gap_pc ?: pc;
    tree.gaps |= gap;
}

void plant_tree(uint32_t bound)
{
    branches = branches ?: allocate(MAX_BRANCHES * sizeof *branches);
    answers = answers ?: allocate(MAX_ANSWERS * sizeof *answers);
    tree = (struct tree){
        .nodes = tree.nodes ?: allocate((MAX_EXHAUSTIVE_MOVES + 2) * sizeof *tree.nodes),
        .fresh = 1,
        .bound = bound,
        .cares = tree.cares | tree.new_cares,
    };
    branch_count = answer_count = 0;
}

bool is_tree_full(void)
{
    return tree.depth == MAX_EXHAUSTIVE_MOVES ||
           branch_count + MAX_EXHAUSTIVE_THREADS >= MAX_BRANCHES;
}

void begin_descent(void)
{
    answers_given = 0;
}

struct node *add_node(void)
{
    struct node *node = &tree.nodes[++tree.depth];
    node->wanted = node->tried = 0;
    node->first_branch = branch_count;
    return node;
}

void try_thread(struct node *node, unsigned id)
{
    node->wanted |= ONLY(id);
    node->tried |= ONLY(id);
    node->move.thread = id;
    node->stretch = id == node->running ? node[-1].stretch : node - tree.nodes;
    node->branch = branch_count++;
    branches[node->branch].thread = id;
    clear_footprint(&branches[node->branch].footprint);
}

void pass_node(const struct node *node)
{
    for (unsigned index = node->first_branch; index < node->branch; index++)
        sleeps_on[branches[index].thread] = &branches[index];
}

uint32_t answer_choice(unsigned nodes_passed, uint32_t count, uint32_t usual)
{
    if (answers_given == MAX_ANSWERS) {
        note_gap(GAP_LENGTH, 0);
        return usual;
    }
    if (answers_given == answer_count)
        answers[answer_count++] = (struct answer){nodes_passed, count, 0};
    const struct answer *answer = &answers[answers_given++];
    if (answer->count != count || answer->nodes_passed != nodes_passed)
        panic("a repeated schedule met another choice after move #", nodes_passed);
    return (usual + answer->tried) % count;
}

void finish_move(const struct node *node)
{
    add_footprint(&branches[node->branch].footprint, &node->move.footprint);
    const struct node *start = &tree.nodes[node->stretch];
    if (is_bounded() && start != node)
        add_footprint(&branches[start->branch].footprint, &node->move.footprint);
}

thread_set woken_by(const struct footprint *footprint, thread_set asleep)
{
    thread_set woken = 0;
    for (; asleep; asleep &= asleep - 1)
        if (conflict_of(&sleeps_on[FIRST_OF(asleep)]->footprint, footprint))
            woken |= ONLY(FIRST_OF(asleep));
    return woken;
}

thread_set asleep_after(const struct node *node)
{
    thread_set asleep = (node->asleep | node->tried) & ~ONLY(node->move.thread);
    return asleep & ~woken_by(&node->move.footprint, asleep);
}

void want_all(struct node *node)
{
    if (node->running == NOBODY || node->preemptions < tree.bound)
        node->wanted |= node->enabled;
    tree.has_met_bound |= !!(node->enabled & ~node->wanted & ~node->asleep);
}

static bool find_next_answer(void)
{
    for (; answer_count && answers[answer_count - 1].nodes_passed == tree.depth; answer_count--)
        if (++answers[answer_count - 1].tried < answers[answer_count - 1].count)
            return true;
    return false;
}

bool find_next_path(void)
{
    for (;; tree.depth--) {
        tree.fresh = tree.depth;
        if (find_next_answer())
            return true;
        if (!tree.depth)
            return false;
        struct node *node = &tree.nodes[tree.depth];
        thread_set left = node->wanted & ~node->tried & ~node->asleep;
        if (left) {
            try_thread(node, FIRST_OF(left));
            return true;
        }
        branch_count = node->first_branch;
    }
}
