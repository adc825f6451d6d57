// Races on blocks that all come from one line, and on locks in a block and on a stack.
#include <semaphore.h>
#include <stdlib.h>

#include "pairs.h"

struct node {
    volatile int visits;
    struct node *left, *right;
};

static struct node *inbox, *outbox, *row[200], *tree;
static pthread_mutex_t *boxed;
static sem_t *lent;

static void *checked(size_t size)
{
    return calloc(1, size) ?: (abort(), NULL);
}

static struct node *new_node(void)
{
    return checked(sizeof(struct node));
}

static struct node *grow(int depth)
{
    struct node *node = new_node();
    if (depth) {
        node->left = grow(depth - 1);
        node->right = grow(depth - 1);
    }
    return node;
}

static void visit(struct node *node)
{
    if (!node)
        return;
    node->visits++;
    visit(node->left);
    visit(node->right);
}

static void visit_all(void)
{
    visit(inbox);
    visit(outbox);
    visit(tree);
    for (int i = 0; i < 200; i++)
        visit(row[i]);
}

static void first(void)
{
    visit_all();
    pthread_mutex_lock(boxed);
    pthread_mutex_unlock(boxed); // unlock
    sem_post(lent);
    sched_yield();
}

static void second(void)
{
    visit_all();
    free(boxed); // free
    sem_destroy(lent);
    sched_yield();
}

int main(void)
{
    sem_t local;
    sem_init(lent = &local, 0, 0);
    inbox = new_node();  // inbox
    outbox = new_node(); // outbox
    for (int i = 0; i < 200; i++)
        row[i] = new_node();        // row
    tree = grow(7);                 // tree
    boxed = checked(sizeof *boxed); // boxed
    in_turn(first, second);
    return 0;
}
