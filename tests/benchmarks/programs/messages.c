// Two threads each allocate 50 messages, and a third frees them: all heap and locks, and no work.
#include <pthread.h>
#include <stdlib.h>

enum {
    EACH = 50
};

struct message {
    struct message *next;
    long words[8];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t sent = PTHREAD_COND_INITIALIZER;
static struct message *latest;

static void *send_all(void *unused)
{
    for (int count = 0; count < EACH; count++) {
        struct message *message = malloc(sizeof *message);
        for (int index = 0; index < 8; index++)
            message->words[index] = 1;
        pthread_mutex_lock(&lock);
        message->next = latest;
        latest = message;
        pthread_cond_signal(&sent);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[2];
    long sum = 0;
    for (int index = 0; index < 2; index++)
        pthread_create(&threads[index], NULL, send_all, NULL);
    for (int count = 0; count < 2 * EACH; count++) {
        pthread_mutex_lock(&lock);
        while (!latest)
            pthread_cond_wait(&sent, &lock);
        struct message *message = latest;
        latest = message->next;
        pthread_mutex_unlock(&lock);
        for (int index = 0; index < 8; index++)
            sum += message->words[index];
        free(message);
    }
    for (int index = 0; index < 2; index++)
        pthread_join(threads[index], NULL);
    return sum != 16 * EACH;
}
