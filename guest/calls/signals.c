// A signal is pending on a thread until that thread next leaves the kernel from a call or a poll.
// The kernel then logs it, and sends the thread to libc, which saves its registers and calls the
// handler. A thread that runs on another CPU learns of it through the recorder, as of a tick.
#include "calls/signals.h"

#include "kernel/dispatch.h"
#include "kernel/ending.h"
#include "kernel/log.h"
#include "kernel/pages.h"

#define SIGNALS 64
#define BIT(number) (1ul << ((number) - 1))
#define SIGABRT 6
#define UNSTOPPABLE (BIT(9) | BIT(19))
#define HARMLESS (0x3ful << 16 | BIT(23) | BIT(28)) // about children, stopping and terminals
#define CANCEL BIT(RP_CANCEL_SIGNAL)

enum {
    SIG_DFL = 0,
    SIG_IGN = 1,
    SIG_BLOCK = 0,
    SIG_UNBLOCK = 1,
    SIG_SETMASK = 2,
    SA_RESTART = 0x10000000,
    SA_NODEFER = 0x40000000,
    SA_RESETHAND = 0x80000000,
    SI_TKILL = -6,
};

// The start of Linux's siginfo_t.
struct signal_info {
    int32_t number, error, code, padding;
    int32_t process, user;
    uint64_t value;
};

// Signals do not queue, so each number has one cause: that of its latest sending.
static RUN_STATE struct disposition {
    struct signal_action action;
    int32_t code;
    uint64_t value;
} *table;
_Static_assert(SIGNALS * sizeof *table <= PAGE_SIZE, "one page");

static RUN_STATE uint64_t unclaimed; // sent to the process while no thread could take them
static RUN_STATE struct queue waiters;

static struct disposition *signal_of(unsigned number)
{
    table = table ?: take_page();
    return &table[number - 1];
}

static unsigned first_of(uint64_t signals)
{
    return __builtin_ctzl(signals) + 1;
}

static bool is_ignored(unsigned number)
{
    uint64_t handler = signal_of(number)->action.handler;
    return handler == SIG_IGN || (handler == SIG_DFL && BIT(number) & HARMLESS);
}

bool is_cancelled(const struct thread *thread)
{
    return thread->signals.pending & CANCEL && !thread->signals.resists_cancelling;
}

bool heeds_cancelling(struct thread *self)
{
    if (is_cancelled(self))
        note_edge(self, KEY_SIGNALS, false);
    return is_cancelled(self);
}

static void claim(struct thread *self, uint64_t signals)
{
    struct signal_state *state = &self->signals;
    state->of_process |= unclaimed & signals & ~state->pending;
    state->pending |= unclaimed & signals;
    unclaimed &= ~signals;
}

static bool is_deaf(unsigned openness)
{
    return !(openness & ~MAY_CANCEL);
}

static int interruption(const struct thread *thread)
{
    const struct signal_state *state = &thread->signals;
    if (state->openness & MAY_CANCEL && is_cancelled(thread))
        return -ECANCELED;
    if (!due_signals(thread) || is_deaf(state->openness))
        return 0;
    bool asks_restart = signal_of(first_of(due_signals(thread)))->action.flags & SA_RESTART;
    return state->openness & (MUST_RESTART | (asks_restart ? MAY_RESTART : 0)) ? -RP_RESTART
                                                                               : -EINTR;
}

int wait_or_interrupt(struct thread *self, struct queue *queue, uint64_t deadline,
                      unsigned openness)
{
    self->signals.openness = openness;
    if (is_deaf(openness) && due_signals(self))
        pass_on_signals(self, due_signals(self));
    int error = interruption(self);
    if (!error && !block(self, queue, deadline))
        error = interruption(self) ?: -ETIMEDOUT;
    self->signals.openness = 0;
    if (error == -ECANCELED)
        heeds_cancelling(self);
    if (unclaimed)
        claim(self, ~self->signals.blocked);
    notice_signals(self);
    return error;
}

void inherit_signals(struct thread *thread, const struct thread *parent)
{
    thread->signals.blocked = parent->signals.blocked | CANCEL;
}

static bool takes(const struct thread *thread, unsigned number)
{
    if (thread->state == THREAD_FREE || thread->state == THREAD_ENDED ||
        (thread->state == THREAD_BLOCKED && is_deaf(thread->signals.openness)))
        return false;
    return BIT(number) & (~thread->signals.blocked | thread->signals.awaited);
}

static void post(struct thread *self, struct thread *thread, unsigned number)
{
    if (is_ignored(number) && !(thread->signals.blocked & BIT(number)))
        return;
    thread->signals.pending |= BIT(number);
    thread->signals.of_process &= ~BIT(number);
    if (thread->state == THREAD_BLOCKED && thread->signals.awaited & BIT(number))
        wake_thread(thread);
    else if (thread->state == THREAD_BLOCKED && interruption(thread))
        cut_wait_short(thread);
    if (thread == self)
        notice_signals(self);
    else if (scheduler.is_parallel && !rp_replaying()) // one that is off its CPU notices on return
        __atomic_fetch_or(&thread->cpu->requests, SIGNAL_POSTED, __ATOMIC_SEQ_CST);
}

static void note_cause(struct thread *self, unsigned number, int code, uint64_t value)
{
    signal_of(number)->code = code;
    signal_of(number)->value = value;
    note_edge(self, KEY_SIGNALS, true);
}

void raise_signal(struct thread *self, unsigned number)
{
    note_cause(self, number, 0, 0);
    post(self, self, number);
}

// As on Linux, the main thread is the first to be asked.
static void offer(struct thread *self, unsigned number, const struct thread *spared)
{
    for (struct thread *thread = threads; thread < threads + thread_slots; thread++) {
        if (thread == spared || !takes(thread, number))
            continue;
        struct signal_state *state = &thread->signals;
        uint64_t of_process = state->of_process | (BIT(number) & ~state->pending);
        post(self, thread, number);
        state->of_process = of_process;
        return;
    }
    unclaimed |= BIT(number);
}

void pass_on_signals(struct thread *self, uint64_t signals)
{
    signals &= self->signals.pending & self->signals.of_process;
    self->signals.pending &= ~signals;
    for (; signals; signals &= signals - 1)
        offer(self, first_of(signals), self);
}

int64_t signal_process(struct call *call)
{
    int process = call->arguments[0];
    uint32_t number = call->arguments[1];
    const struct signal_info *info = call->in.size ? call->buffer : &(struct signal_info){0};
    if (process != RP_PROCESS_ID && process != 0 && process != -RP_PROCESS_ID)
        return -ESRCH;
    if (!number || number > SIGNALS)
        return number ? -EINVAL : 0;
    note_cause(call->self, number, info->code, info->value);
    offer(call->self, number, NULL);
    return 0;
}

// tkill, or with the process before them tgkill and rt_tgsigqueueinfo.
int64_t signal_thread(struct call *call)
{
    struct thread *thread = find_thread((uint32_t)call->mode - 1);
    uint32_t number = call->flags;
    const struct signal_info *info = call->in.size ? call->buffer : NULL;
    if (!thread || !number || number > SIGNALS)
        return !thread ? -ESRCH : number ? -EINVAL : 0;
    note_cause(call->self, number, info ? info->code : SI_TKILL, info ? info->value : 0);
    post(call->self, thread, number);
    return 0;
}

// One that is due, or awaited, may already have ended a wait, and so takes its course.
static void discard(unsigned number)
{
    unclaimed &= ~BIT(number);
    for (struct thread *thread = threads; thread < threads + thread_slots; thread++)
        thread->signals.pending &=
            ~(BIT(number) & thread->signals.blocked & ~thread->signals.awaited & ~CANCEL);
}

int64_t set_action(struct call *call)
{
    uint32_t number = call->arguments[0];
    struct signal_action *given = call->buffer;
    if (!number || number > SIGNALS || (call->in.size && BIT(number) & UNSTOPPABLE))
        return -EINVAL;
    if (call->in.size && given->handler > SIG_IGN && given->entry >= launch.data_start)
        return -EFAULT;
    struct signal_action old = signal_of(number)->action;
    if (call->in.size)
        signal_of(number)->action = *given;
    if (call->in.size && is_ignored(number))
        discard(number);
    *given = old;
    note_edge(call->self, KEY_SIGNALS, true);
    return 0;
}

// Only set_cancelling says whether a thread can be cancelled just anywhere.
static void block_only(struct thread *self, uint64_t signals)
{
    self->signals.blocked = (signals & ~UNSTOPPABLE & ~CANCEL) | (self->signals.blocked & CANCEL);
    pass_on_signals(self, self->signals.blocked);
    claim(self, ~self->signals.blocked);
    notice_signals(self);
}

int64_t set_mask(struct call *call)
{
    uint64_t *given = call->buffer, old = call->self->signals.blocked;
    if (call->in.size && call->flags > SIG_SETMASK)
        return -EINVAL;
    if (call->in.size)
        block_only(call->self, call->flags == SIG_BLOCK     ? old | *given
                               : call->flags == SIG_UNBLOCK ? old & ~*given
                                                            : *given);
    *given = old & ~CANCEL;
    return 0;
}

int64_t end_handler(struct call *call)
{
    block_only(call->self, call->arguments[0]);
    return 0;
}

int64_t list_pending(struct call *call)
{
    const struct signal_state *state = &call->self->signals;
    *(uint64_t *)call->buffer = (state->pending | unclaimed) & state->blocked & ~CANCEL;
    return 0;
}

int64_t set_cancelling(struct call *call)
{
    struct signal_state *state = &call->self->signals;
    state->resists_cancelling = call->arguments[0];
    bool is_at_once = call->arguments[1] && !state->resists_cancelling;
    state->blocked = is_at_once ? state->blocked & ~CANCEL : state->blocked | CANCEL;
    notice_signals(call->self);
    return heeds_cancelling(call->self);
}

static unsigned take_first(struct thread *self, uint64_t signals)
{
    unsigned number = first_of(signals);
    self->signals.pending &= ~BIT(number);
    note_edge(self, KEY_SIGNALS, false);
    return number;
}

// libc has made the timeout a number of nanoseconds, or -1 for none.
int64_t await_signal(struct call *call)
{
    struct thread *self = call->self;
    uint64_t wanted = call->in.size ? *(const uint64_t *)call->buffer & ~UNSTOPPABLE & ~CANCEL : 0;
    int64_t timeout = call->arguments[2];
    claim(self, wanted);
    if (self->signals.pending & wanted) {
        unsigned number = take_first(self, self->signals.pending & wanted);
        pass_on_signals(self, self->signals.blocked);
        struct signal_info *info = memset(call->buffer, 0, SIGNAL_INFO_SIZE);
        *info = (struct signal_info){number, .code = signal_of(number)->code,
                                     .process = RP_PROCESS_ID, .value = signal_of(number)->value};
        return number;
    }
    if (!timeout || call->wait_error == -ETIMEDOUT)
        return -EAGAIN;
    if (timeout > 0 && call->deadline == NEVER)
        call->deadline = scheduler.now_ns(self) + timeout;
    self->signals.awaited = call->wait_error ? 0 : wanted;
    return wait_in_queue(call, &waiters);
}

void lend_mask(struct thread *self, uint64_t mask)
{
    if (!self->signals.has_old_mask)
        self->signals.old_mask = self->signals.blocked;
    self->signals.has_old_mask = true;
    block_only(self, mask);
}

void take_mask_back(struct thread *self)
{
    if (self->signals.has_old_mask)
        block_only(self, self->signals.old_mask);
    self->signals.has_old_mask = false;
}

// sigsuspend and pause.
int64_t await_handler(struct call *call)
{
    if (call->in.size)
        lend_mask(call->self, *(const uint64_t *)call->buffer);
    int error = wait_or_interrupt(call->self, &waiters, NEVER, MAY_FAIL | MAY_CANCEL);
    if (error != -EINTR)
        take_mask_back(call->self);
    return error;
}

static _Noreturn void end_by_signal(struct thread *self, unsigned number)
{
    if (number == SIGABRT)
        end_run(self, (struct ending){self, OUTCOME_ASSERT, STATUS_ABORTED, .cause = CAUSE_ABORT});
    end_run(self,
            (struct ending){self, OUTCOME_FAULT, 128 + number, CAUSE_SIGNAL, .address = number});
}

static struct rp_delivery take_delivery(struct thread *self, uint64_t *entry)
{
    struct signal_state *state = &self->signals;
    uint64_t old_mask = state->has_old_mask ? state->old_mask : state->blocked;
    state->has_old_mask = false;
    while (due_signals(self)) {
        unsigned number = take_first(self, due_signals(self));
        struct disposition *signal = signal_of(number);
        struct signal_action action = signal->action;
        if (is_ignored(number))
            continue;
        log_syscall(self->log, self,
                    (struct rp_syscall_entry){.number = RP_SYS_SIGNAL, .arguments = {number}});
        if (action.handler == SIG_DFL)
            end_by_signal(self, number);
        if (action.flags & SA_RESETHAND)
            signal->action.handler = SIG_DFL;
        block_only(self,
                   state->blocked | action.mask | (action.flags & SA_NODEFER ? 0 : BIT(number)));
        *entry = action.entry;
        return (struct rp_delivery){self->frame->rip, action.handler, old_mask,
                                    signal->value,    number,         signal->code};
    }
    block_only(self, old_mask);
    return (struct rp_delivery){0};
}

OUTLINED void deliver_signal(struct thread *self, bool is_safe)
{
    uint64_t entry = 0;
    if (!is_safe || !self->block->takes_signals) {
        self->block->budget = 0; // so that the next loop or call polls
        return;
    }
    lock_kernel(self);
    struct rp_delivery delivery = take_delivery(self, &entry);
    unlock_kernel(self);
    if (!entry)
        return;
    // The handler takes its budget from here. At a call, that is what the last hook to enter the
    // kernel left, and more hooks do so in a traced replay.
    if (scheduler.is_parallel)
        self->block->budget = 0;
    self->block->delivery = delivery;
    self->frame->rip = self->frame->rcx = entry; // as sysret leaves rcx, for a traced replay too
}
