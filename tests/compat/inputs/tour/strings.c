// Strings, ctype, sorting and searching, and block copies at every size and alignment near a line.
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static int sign(int n)
{
    return (n > 0) - (n < 0);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int by_value(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static void searching(const char *text)
{
    printf("%zu %zu %zu %zu\n", strlen(text), strnlen(text, 5), strspn(text, "ehtw "),
           strcspn(text, ","));
    printf("[%s] [%s] [%s] [%s]\n", strchr(text, 'k'), strrchr(text, 'e'), strstr(text, "loom"),
           strpbrk(text, ";,"));
    printf("%d %d %d %d %d\n", sign(strcmp(text, "the")), sign(strncmp(text, "then", 3)),
           sign(strcasecmp("LOOM", "loom")), sign(memcmp("a\x80", "a\x7f", 2)),
           memchr(text, 'z', strlen(text)) == NULL);
}

static void sorting(const char *text)
{
    char *copy = strdup(text), *words[16], joined[128] = "";
    size_t count = 0;
    for (char *word = strtok(copy, " ,;"); word; word = strtok(NULL, " ,;"))
        words[count++] = word;
    qsort(words, count, sizeof *words, by_text);
    for (size_t i = 0; i < count; i++)
        strcat(strncat(joined, words[i], 4), "/");
    const char *wanted = "loom";
    char **found = bsearch(&wanted, words, count, sizeof *words, by_text);
    printf("%s loom is at %td\n", joined, found - words);
    free(copy);

    int numbers[211], in_place = 0;
    for (int i = 0; i < 211; i++)
        numbers[i] = i * 89 % 211;
    qsort(numbers, 211, sizeof *numbers, by_value);
    for (int i = 0; i < 211; i++)
        in_place += numbers[i] == i;
    printf("%d in place\n", in_place);
}

static void classifying(void)
{
    int (*tests[])(int) = {isalpha, isdigit, isspace, ispunct, isupper, isxdigit, isprint, iscntrl};
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
        int members = 0;
        for (int c = EOF; c < 256; c++)
            members += tests[i](c) != 0;
        printf("%d ", members);
    }
    printf("%c%c%c\n", toupper('q'), tolower('Q'), toupper('1'));
}

static void copying(void)
{
    _Alignas(64) static unsigned char a[256], b[256];
    unsigned checksum = 0;
    for (int size = 0; size <= 130; size++) {
        for (int i = 0; i < 256; i++)
            a[i] = i + size;
        memcpy(b + size % 67, a + size % 13, size);
        memmove(b + 60, b + 57 + size % 7, size); // overlaps in either direction
        memset(b + 63 - size % 5, size, size / 3);
        for (int i = 0; i < 256; i++)
            checksum = checksum * 33 + b[i];
    }
    printf("copies %08x\n", checksum);

    char padded[8];
    memset(padded, 'x', sizeof padded);
    strncpy(padded, "ab", 6);
    printf("%s %d %c ", padded, padded[5], padded[6]);
    puts(strcpy(padded, "copied"));
}

void tour_strings(void)
{
    const char *text = "the weaver keeps a loom, many threads; one cloth";
    searching(text);
    sorting(text);
    classifying();
    copying();
    puts(strerror(ENOENT));
}
