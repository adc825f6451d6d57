// The table of threads, their queues, and the places of their stacks.
#include "kernel/thread.h"

// Stacks are 8 MiB apart, and staggered so that their tops do not share entries of QEMU's TLB.
#define STACK_STRIDE (2 * RP_STACK_SIZE + 3 * PAGE_SIZE)

RUN_TABLE struct thread threads[RP_MAX_THREADS];
RUN_STATE unsigned thread_slots, threads_made, live_threads, most_threads;
RUN_STATE struct queue run_queue;

struct thread *find_thread(uint64_t id)
{
    if (id < thread_slots && threads[id].id == id && threads[id].state != THREAD_FREE)
        return &threads[id];
    for (unsigned slot = 0; slot < thread_slots; slot++)
        if (threads[slot].id == id && threads[slot].state != THREAD_FREE)
            return &threads[slot];
    return NULL;
}

void enqueue(struct queue *queue, struct thread *thread)
{
    thread->queue = queue;
    thread->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = thread;
    queue->last = thread;
}

void dequeue(struct thread *thread)
{
    struct queue *queue = thread->queue;
    struct thread *before = NULL;
    for (struct thread *other = queue->first; other != thread; other = other->next)
        before = other;
    *(before ? &before->next : &queue->first) = thread->next;
    if (queue->last == thread)
        queue->last = before;
    thread->queue = NULL;
}

unsigned queue_length(const struct queue *queue)
{
    unsigned length = 0;
    for (const struct thread *thread = queue->first; thread; thread = thread->next)
        length++;
    return length;
}

struct thread *queued_at(const struct queue *queue, unsigned place)
{
    struct thread *thread = queue->first;
    for (; place; place--)
        thread = thread->next;
    return thread;
}

uint64_t stack_top(const struct thread *thread)
{
    return RP_STACKS_BASE + (thread - threads + 1) * STACK_STRIDE;
}

// A thread's block lies in the last page of its stack.
INLINED bool is_on_stack_of(const struct thread *thread, uint64_t address)
{
    return ((uint64_t)thread->block | (PAGE_SIZE - 1)) - address < STACK_STRIDE;
}

struct thread *stack_owner(uint64_t address)
{
    uint64_t offset = address - RP_STACKS_BASE;
    return offset < RP_MAX_THREADS * STACK_STRIDE ? &threads[offset / STACK_STRIDE] : NULL;
}
