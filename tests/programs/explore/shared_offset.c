// Two threads seek and read through one descriptor, and so one may read the other's record.
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

struct reader {
    int file, record;
    char text[4];
};

#define RECORD_OF(reader) ((reader)->record)

static void fetch(struct reader *reader)
{
    lseek(reader->file, 4 * RECORD_OF(reader), SEEK_SET);
    read(reader->file, reader->text, 4);
}

static void *look_up(void *argument)
{
    struct reader *reader = argument;
    fetch(reader);
    assert(reader->text[0] == 'a' + RECORD_OF(reader));
    return NULL;
}

int main(void)
{
    pthread_t threads[2];
    int file = open("records", O_RDWR | O_CREAT, 0600);
    write(file, "aaaabbbbcccc", 12);
    for (int i = 0; i < 2; i++) {
        struct reader *reader = malloc(sizeof *reader); // allocation
        *reader = (struct reader){file, i};
        pthread_create(&threads[i], NULL, look_up, reader);
    }
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}
