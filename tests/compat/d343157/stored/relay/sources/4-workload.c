// Tasks move money between a few accounts, so they keep meeting at the accounts' locks. Each takes
// a share of what it finds, so the final balances depend on the order of every meeting.
#include "relay.h"

#define ACCOUNTS 4
#define OPENING_BALANCE 1000000

static struct mutex locks[ACCOUNTS];
static uint64_t balances[ACCOUNTS];
static uint64_t task_count, transfers_each;

const struct span final_state = {balances, sizeof balances};

static void transfer(struct task *self, unsigned from, unsigned to, bool dawdles)
{
    lock(self, &locks[from < to ? from : to]);
    lock(self, &locks[from < to ? to : from]);
    uint64_t amount = observed(self, balances[from]) / 3;
    if (dawdles) // so that others queue for these locks, even when the host runs one CPU at a time
        yield(self);
    balances[from] -= amount;
    balances[to] += amount;
    unlock(self, &locks[to]);
    unlock(self, &locks[from]);
}

static void teller(struct task *self)
{
    uint64_t random = entropy(self);
    for (uint64_t done = 0; done < transfers_each; done++) {
        random = random * 6364136223846793005 + 1;
        unsigned from = (random >> 32) % ACCOUNTS, step = 1 + (random >> 48) % (ACCOUNTS - 1);
        transfer(self, from, (from + step) % ACCOUNTS, done % 16 == 0);
    }
}

void set_up(void)
{
    task_count = setting("tasks=", 8);
    transfers_each = setting("transfers=", 100);
    for (unsigned account = 0; account < ACCOUNTS; account++)
        balances[account] = OPENING_BALANCE;
    for (uint64_t task = 0; task < task_count; task++)
        spawn(teller);
}

int conclude(struct task *self)
{
    uint64_t total = 0;
    for (unsigned account = 0; account < ACCOUNTS; account++)
        total += balances[account];
    print(self, RP_CHANNEL_STDERR, "balances: # # # #\n", balances);
    print(self, RP_CHANNEL_STDOUT, "after # transfers, the accounts hold #\n",
          (uint64_t[]){task_count * transfers_each, total});
    return total != ACCOUNTS * OPENING_BALANCE;
}
