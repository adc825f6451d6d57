// Threads take lines from stdin and count their words, leaving out those listed in a file.
// Usage: wordcount FILE_OF_WORDS_TO_SKIP < TEXT
#include <assert.h>
#include <ctype.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREADS = 3,
    MAX_WORDS = 512,
    SHOWN = 4
};

static struct word {
    char text[32];
    int count;
    bool skipped;
} words[MAX_WORDS];
static int word_count;
static pthread_mutex_t words_lock = PTHREAD_MUTEX_INITIALIZER;

static struct word *find_or_add(const char *text)
{
    for (int i = 0; i < word_count; i++)
        if (strcmp(words[i].text, text) == 0)
            return &words[i];
    assert(word_count < MAX_WORDS);
    struct word *word = &words[word_count++];
    strncat(word->text, text, sizeof word->text - 1);
    return word;
}

static void *count_lines(void *unused)
{
    char line[256], *rest;
    while (fgets(line, sizeof line, stdin)) { // stdio's own lock gives each line to one thread
        for (char *c = line; *c; c++)
            *c = isalpha((unsigned char)*c) ? tolower((unsigned char)*c) : ' ';
        for (char *text = strtok_r(line, " ", &rest); text; text = strtok_r(NULL, " ", &rest)) {
            pthread_mutex_lock(&words_lock);
            struct word *word = find_or_add(text);
            word->count += !word->skipped;
            pthread_mutex_unlock(&words_lock);
        }
    }
    return unused;
}

static int commonest_first(const void *left, const void *right)
{
    const struct word *a = left, *b = right;
    return a->count != b->count ? b->count - a->count : strcmp(a->text, b->text);
}

int main(int argc, char **argv)
{
    FILE *skip = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!skip) {
        fprintf(stderr, "usage: wordcount FILE_OF_WORDS_TO_SKIP < TEXT\n");
        return 2;
    }
    for (char text[32]; fscanf(skip, "%31s", text) == 1;)
        find_or_add(text)->skipped = true;
    fclose(skip);

    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, count_lines, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    qsort(words, word_count, sizeof words[0], commonest_first);
    for (int i = 0; i < SHOWN && i < word_count; i++)
        printf("%d %s\n", words[i].count, words[i].text);
    return 0;
}
