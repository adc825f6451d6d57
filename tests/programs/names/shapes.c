// Two threads race on data of many shapes. Each marked line gives the name that it should get.
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

enum colour {
    RED,
    GREEN = 5,
    NONE = -1
};

struct link {
    struct link *next, *previous;
};

struct job {
    long id;
    struct job *next;
    struct link link;
    struct {
        int sizes[3];
    };
    int tail[];
};

struct {
    char padding[65904];
    long hits, misses;
    enum colour colour;
    unsigned is_open : 1;
    int level : 5;
    union {
        float ratio;
        unsigned bits;
    };
    bool grid[3][4];
    double mean;
    const char *text;
} g;

static struct job *first;

static void *work(void *argument)
{
    struct job *job = argument, *other = first;
    int *cells = (int *)job->id;
    g.misses++;              // g.misses
    job->next = other->next; // job->next
    job->sizes[2] = 1;       // job->sizes[2]
    job->tail[5] = 2;        // job->tail[5]
    first->link.next = NULL; // first->link.next
    g.grid[2][1] = true;     // g.grid[2][1]
    g.ratio = 0.5f;          // g.ratio
    cells[3] = 4;            // cells[3]
    return NULL;
}

int main(void)
{
    pthread_t threads[2];
    struct job *job = calloc(1, sizeof *job + 8 * sizeof(int));
    first = calloc(1, sizeof *first);
    job->id = (long)calloc(8, sizeof(int));
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, job);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}
