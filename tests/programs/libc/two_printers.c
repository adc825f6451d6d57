// Two threads print 200 lines each, with a word of their own twice in every line.
#include <pthread.h>
#include <stdio.h>

void *print(void *word)
{
    for (int i = 0; i < 200; i++)
        printf("%s %s\n", word, word);
    return 0;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, 0, print, "left");
    print("right");
    pthread_join(thread, 0);
}
