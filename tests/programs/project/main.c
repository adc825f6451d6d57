// A project's test program. Its first argument picks what it does.
#include <dirent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "project.h"

static int was_ready;
static long other;

__attribute__((constructor)) static void look(void)
{
    was_ready = is_ready;
}

const char *word(void)
{
    return "program";
}

static void *work(void *unused)
{
    count();
    count_in_assembly(&other);
    return unused;
}

static int race(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    work(NULL);
    pthread_join(thread, NULL);
    printf("%s %d\n", word(), was_ready);
    return counter != 2;
}

static void copy(FILE *from, FILE *to)
{
    for (int byte; from && (byte = getc(from)) != EOF;)
        putc(byte, to);
}

static int echo(char **words)
{
    char folder[256];
    printf("%s|%s|%s|%s\n", words[0], words[2], getenv("GREETING"), getcwd(folder, sizeof folder));
    fputs("complaint\n", stderr);
    copy(stdin, stdout);
    return 7;
}

static int use_files(void)
{
    copy(fopen("../data/inner/../first.txt", "r"), stdout);
    DIR *folder = opendir("../data/inner");
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            puts(entry->d_name);
    fputs("more\n", fopen("log.txt", "a"));
    mkdir("made", 0755);
    fputs("new\n", fopen("made/new.txt", "w"));
    rename("old.txt", "made/moved.txt");
    FILE *outside = fopen("link/first.txt", "w");
    return !outside || fputs("spoilt\n", outside) < 0;
}

int main(int count, char **words)
{
    if (count > 1 && !strcmp(words[1], "echo"))
        return echo(words);
    if (count > 1 && !strcmp(words[1], "files"))
        return use_files();
    if (count > 1 && !strcmp(words[1], "fork"))
        return fork(); // forks
    return count > 1 && race();
}
