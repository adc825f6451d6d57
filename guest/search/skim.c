// A skimmed step is counted and checked like any other, so a plan cannot tell. But the thread just
// goes on, and the search learns nothing from it.
//
// The more often an instruction has run, the larger the share of its steps that are skimmed. Those
// in which it takes a line of memory over from another thread are counted apart. So code that runs
// rarely loses no choices, and nor does code that rarely meets another thread.
#include "search/skim.h"

#include "calls/bounds.h"
#include "calls/trap.h"
#include "kernel/pages.h"
#include "search/strategies/strategy.h"

#define HABITS 4096
#define HOOK_SIZE 64 // at least, in bytes
#define LINES 65536
#define VISITS_PER_GAP 4 // the longest gap grows by one step after so many that were not skimmed
#define LONGEST_GAP 256
#define CHOICES_AFTER_TAKING_OVER 2 // as before the store of `shared++`

// By instruction, and by whether it takes a line over.
static RUN_TABLE struct habit {
    uint16_t gap, visits; // steps still to skim, and those that were not
} habits[HABITS][2];

static uint8_t *last_users; // a thread's id plus 1, from any run of this round
static bool has_users;

void begin_skimming_round(void)
{
    last_users = last_users ?: allocate(LINES);
    if (has_users)
        memset(last_users, 0, LINES);
    has_users = false;
}

RP_INLINE uint8_t *last_user_of(uint64_t address)
{
    return &last_users[(address / LINE_SIZE + address / (LINE_SIZE * LINES) * 0x9e37) % LINES];
}

RP_INLINE bool is_taking_over(const struct thread *self, uint64_t address)
{
    return *last_user_of(address) != (uint8_t)(self->id + 1);
}

// An instruction of libc's has a habit for each of the program's calls, as memcpy's must.
RP_INLINE struct habit *habit_of(const struct thread *self, uint64_t pc, bool takes_over)
{
    uint64_t caller = is_in_program(pc) ? 0 : self->block->site * 0x9e3779b1ul >> 20;
    return &habits[(pc / HOOK_SIZE + caller) % HABITS][takes_over];
}

RP_INLINE bool is_skimmable(const struct step *step)
{
    if (step->is_hidden || step->spins || step->is_late)
        return false;
    return step->hook ? step->address : step->call == RP_SYNC_LOCK || step->call == RP_SYNC_UNLOCK;
}

INLINED bool should_skim(struct actor *actor)
{
    const struct thread *self = actor->thread;
    if (!is_skimmable(&actor->step))
        return false;
    uint64_t address = actor->step.address;
    bool takes_over = is_taking_over(self, address);
    struct habit *habit =
        habit_of(self, actor->step.hook ? self->frame->rip : self->pc, takes_over);
    *last_user_of(address) = self->id + 1;
    has_users = true;
    bool is_owed = actor->owed_choices;
    actor->owed_choices -= is_owed;
    if (habit->gap) {
        habit->gap--;
        return !is_owed;
    }
    habit->visits += habit->visits < VISITS_PER_GAP * LONGEST_GAP;
    habit->gap = draw_below(habit->visits / VISITS_PER_GAP + 1);
    if (takes_over)
        actor->owed_choices = CHOICES_AFTER_TAKING_OVER;
    return false;
}

INLINED bool skim_quickly(struct thread *self, uint64_t pc)
{
    struct rp_thread_block *block = self->block;
    uint32_t hook = block->hook;
    uint64_t address = block->address;
    if (!is_plain_access(hook))
        return false;
    struct habit *habit = habit_of(self, pc, is_taking_over(self, address));
    uint16_t gap = habit->gap;
    if (!gap || !is_surely_in_bounds(self, address, hook >> RP_HOOK_SIZE_SHIFT) ||
        !take_plain_step(self, pc, hook, address))
        return false;
    habit->gap = gap - 1;
    *last_user_of(address) = self->id + 1;
    block->hook = 0;
    block->budget = SERIAL_BUDGET;
    return true;
}
