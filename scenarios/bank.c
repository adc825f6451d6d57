// Tellers move money between accounts, one lock per account, while an auditor checks the total.
// Usage: bank TELLERS TRANSFERS
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ACCOUNTS = 8,
    OPENING_BALANCE = 1000,
    AUDITS = 20,
    MAX_TELLERS = 64
};

static struct account {
    pthread_mutex_t lock;
    long balance;
} accounts[ACCOUNTS];
static int transfers;

// Everyone locks the lower account first, so no cycle of waiters can form.
static void transfer(int from, int to, long amount)
{
    struct account *first = &accounts[from < to ? from : to];
    struct account *second = &accounts[from < to ? to : from];
    pthread_mutex_lock(&first->lock);
    pthread_mutex_lock(&second->lock);
    if (accounts[from].balance >= amount) {
        accounts[from].balance -= amount;
        accounts[to].balance += amount;
    }
    pthread_mutex_unlock(&second->lock);
    pthread_mutex_unlock(&first->lock);
}

static long audit(void)
{
    long total = 0;
    for (int i = 0; i < ACCOUNTS; i++)
        pthread_mutex_lock(&accounts[i].lock);
    for (int i = 0; i < ACCOUNTS; i++) {
        assert(accounts[i].balance >= 0);
        total += accounts[i].balance;
    }
    for (int i = 0; i < ACCOUNTS; i++)
        pthread_mutex_unlock(&accounts[i].lock);
    return total;
}

static void *teller(void *id)
{
    unsigned random = (uintptr_t)id;
    for (int i = 0; i < transfers; i++) {
        random = random * 69069 + 1;
        int from = (random >> 24) % ACCOUNTS;
        int to = (from + 1 + (random >> 16) % (ACCOUNTS - 1)) % ACCOUNTS;
        transfer(from, to, (random >> 8) % 200);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    int tellers = argc > 1 ? atoi(argv[1]) : 4;
    transfers = argc > 2 ? atoi(argv[2]) : 250;
    assert(tellers >= 1 && tellers <= MAX_TELLERS);
    for (int i = 0; i < ACCOUNTS; i++) {
        pthread_mutex_init(&accounts[i].lock, NULL);
        accounts[i].balance = OPENING_BALANCE;
    }

    pthread_t threads[MAX_TELLERS];
    for (intptr_t i = 0; i < tellers; i++)
        pthread_create(&threads[i], NULL, teller, (void *)i);
    for (int i = 0; i < AUDITS; i++)
        assert(audit() == ACCOUNTS * OPENING_BALANCE);
    for (int i = 0; i < tellers; i++)
        pthread_join(threads[i], NULL);
    printf("%d accounts hold %ld in all\n", ACCOUNTS, audit());
    return 0;
}
