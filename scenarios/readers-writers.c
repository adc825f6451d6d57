// Writers revise every page of a book under a write lock; readers must never see a mixed edition.
#include <assert.h>
#include <pthread.h>
#include <stdio.h>

enum {
    READERS = 4,
    WRITERS = 2,
    READINGS = 100,
    REVISIONS = 40,
    PAGES = 16
};

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static int edition_of_page[PAGES];

static void *reader(void *unused)
{
    int latest = 0;
    for (int i = 0; i < READINGS; i++) {
        pthread_rwlock_rdlock(&lock);
        assert(edition_of_page[0] >= latest);
        latest = edition_of_page[0];
        for (int page = 1; page < PAGES; page++)
            assert(edition_of_page[page] == latest);
        pthread_rwlock_unlock(&lock);
    }
    return unused;
}

static void *writer(void *unused)
{
    for (int i = 0; i < REVISIONS; i++) {
        pthread_rwlock_wrlock(&lock);
        for (int page = 0; page < PAGES; page++)
            edition_of_page[page]++;
        pthread_rwlock_unlock(&lock);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[WRITERS + READERS];
    for (int i = 0; i < WRITERS + READERS; i++)
        pthread_create(&threads[i], NULL, i < WRITERS ? writer : reader, NULL);
    for (int i = 0; i < WRITERS + READERS; i++)
        pthread_join(threads[i], NULL);
    printf("the book reached edition %d\n", edition_of_page[0]);
    return 0;
}
