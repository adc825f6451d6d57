// Threads, each with its own connection, move money between the accounts of one database file.
#include <assert.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>

#define THREADS 3
#define TRANSFERS 4

static sqlite3 *open_bank(void)
{
    sqlite3 *bank;
    assert(sqlite3_open("bank.db", &bank) == SQLITE_OK);
    sqlite3_busy_timeout(bank, 1000000);
    return bank;
}

static int print_row(void *unused, int count, char **values, char **names)
{
    printf("%s %s\n", names[0], values[0]);
    return 0;
}

static void execute(sqlite3 *bank, const char *text)
{
    char *error;
    if (sqlite3_exec(bank, text, print_row, NULL, &error) != SQLITE_OK)
        fprintf(stderr, "%s\n", error);
    assert(!error);
}

static void *transfer(void *unused)
{
    sqlite3 *bank = open_bank();
    for (int turn = 0; turn < TRANSFERS; turn++)
        execute(bank, "BEGIN IMMEDIATE; UPDATE accounts SET balance = balance + change; COMMIT");
    sqlite3_close(bank);
    return unused;
}

int main(int count, char **words)
{
    pthread_t threads[THREADS];
    sqlite3 *bank = open_bank();
    execute(bank, count > 1 ? words[1] : "");
    execute(bank, "CREATE TABLE accounts (balance, change);"
                  "INSERT INTO accounts VALUES (100, -1), (0, 1)");
    for (int index = 0; index < THREADS; index++)
        pthread_create(&threads[index], NULL, transfer, NULL);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
    execute(bank, "SELECT group_concat(balance) AS balances FROM accounts; PRAGMA integrity_check");
    return sqlite3_close(bank);
}
