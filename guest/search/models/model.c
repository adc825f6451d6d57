// Passes steps on to a model's rules, and settles memory around those that no model follows.
#include "search/models/model.h"

#include "calls/heap.h"
#include "kernel/access.h"
#include "kernel/launch.h"
#include "search/models/offer.h"
#include "search/models/rules.h"

static RUN_TABLE struct kernel_call calls[RP_MAX_THREADS]; // that each thread is in

static const struct rules *rules(void)
{
    return settings.memory_model == MODEL_TSO ? &tso_rules : &c11_rules;
}

// Any other call may write memory with no hook, pass news on through a file, a signal or a futex,
// or take so long that no store would still be on its way.
static bool is_followed(const struct kernel_call *call)
{
    switch (call->number) {
    case RP_SYS_WRITE: // what is printed to find a bug should not hide it
        return call->object == 1 || call->object == 2;
    case RP_SYS_CLOCK:
    case RP_SYS_SPAWN:
    case RP_SYS_YIELD:
    case RP_SYS_GETPID:
    case RP_SYS_CPUS:
    case RP_SYS_GROW:
    case RP_SYS_CANCELLING:
        return true;
    default:
        return rp_is_sync(call->number) || is_heap_call(call->number);
    }
}

static void begin_call(struct thread *self)
{
    const struct frame *frame = self->frame;
    struct kernel_call *call = &calls[self - threads];
    *call = (struct kernel_call){frame->rax, frame->rdi, frame->rsi, frame->rdx, heap_end};
    struct thread *child = call->number == RP_SYNC_START ? find_thread(call->object) : NULL;
    if (!is_followed(call))
        rules()->settle();
    rules()->before_call(self, call);
    if (child && child->state == THREAD_NEW) {
        calls[child - threads].number = 0;
        rules()->start(self, child);
    }
}

// An exit returns only to the last thread, which has then outlived all others.
static void end_call(struct thread *self, struct kernel_call *call)
{
    bool has_timed_out = rp_is_sync(call->number) && call->flags & RP_TIMED && self->timed_out;
    if (!is_followed(call) || has_timed_out || call->number == RP_SYNC_THREAD_EXIT)
        rules()->settle();
    else
        rules()->after_call(self, call);
    call->number = 0;
}

static OUTLINED void finish_step(struct thread *self)
{
    end_loan();
    self->stores_passed = 0;
    if (calls[self - threads].number)
        end_call(self, &calls[self - threads]);
    else if (rules()->after_access)
        rules()->after_access();
}

static OUTLINED void begin_step(struct thread *self, uint32_t hook, uint64_t address)
{
    if (!hook)
        begin_call(self);
    else if (self->block->manner & RP_MANNER_UNSEEN)
        rules()->settle();
    else if (hook & RP_HOOK_FENCE)
        rules()->fence(self, hook);
    else if (program_may_access(address, size_of_access(hook), hook & RP_HOOK_WRITE))
        rules()->access(self, hook, address);
}

// Until there is a second thread a model keeps nothing, so a search's set-up leaves it empty.
RP_INLINE bool is_weak(void)
{
    return rp_rarely(settings.memory_model != MODEL_SC) && threads_made > 1;
}

INLINED void finish_last_step(struct thread *self)
{
    if (is_weak())
        finish_step(self);
}

INLINED void weaken_access(struct thread *self, uint32_t hook, uint64_t address)
{
    if (is_weak() && hook != RP_HOOK_POLL)
        begin_step(self, hook, address);
}
