// The program's signals, and the cancelling of its threads, which is one more signal.
#pragma once

#include "calls/call.h"

#define SIGPIPE 13
#define SIGNAL_INFO_SIZE 128

struct signal_action {
    uint64_t handler, flags;
    uint64_t entry; // Linux's restorer: here, the code of libc's that calls the handler
    uint64_t mask;
};

// What may cut a wait short, and what the call then returns.
enum openness {
    MAY_FAIL = 1,     // a signal: -EINTR
    MAY_RESTART = 2,  // a signal: -RP_RESTART if its handler asks for that, else -EINTR
    MUST_RESTART = 4, // a signal: -RP_RESTART
    MAY_CANCEL = 8,   // -ECANCELED
};

// These need the kernel's stripe.
int wait_or_interrupt(struct thread *self, struct queue *queue, uint64_t deadline,
                      unsigned openness);
bool is_cancelled(const struct thread *thread);
bool heeds_cancelling(struct thread *self); // the same, of a thread that then acts on it
void pass_on_signals(struct thread *self, uint64_t signals); // those that were for the process
void inherit_signals(struct thread *thread, const struct thread *parent);
void raise_signal(struct thread *self, unsigned number);
// A call may wait under a mask of its own. If a signal ends the wait, its handler runs under that
// mask and then restores the old one. Otherwise the call takes it back.
void lend_mask(struct thread *self, uint64_t mask);
void take_mask_back(struct thread *self);

int64_t set_action(struct call *call);
int64_t set_mask(struct call *call);
int64_t list_pending(struct call *call);
int64_t signal_process(struct call *call);
int64_t signal_thread(struct call *call);
int64_t await_signal(struct call *call);
int64_t await_handler(struct call *call);
int64_t end_handler(struct call *call);
int64_t set_cancelling(struct call *call);

// On the way back to a thread whose `has_signal` is set. It holds only its token.
void deliver_signal(struct thread *self, bool is_safe);
