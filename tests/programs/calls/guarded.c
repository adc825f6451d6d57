// Tries its ways to files under a policy, and prints a 1 for each that worked.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define TRY(call) putchar((long)(call) == -1 ? '0' : '1')

static int ends[2];

static void *send_late(void *unused)
{
    usleep(3000);
    return (void *)write(ends[1], "x", 1);
}

int main(void)
{
    struct stat status;
    char byte, path[300];
    int given = open("data/a", O_RDWR);
    TRY(read(dup2(given, 0), &byte, 1));
    TRY(stat("data/a", &status));
    TRY(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, given, 0));
    TRY(mkdir("out/sub", 0700) | chdir("out/sub") | open("new", O_CREAT | O_WRONLY, 0600));
    TRY(rename("new", "newer") | chdir("/program-folder"));
    sprintf(path, "%s/out/sub/newer", getcwd((char[256]){0}, 256));
    TRY(truncate(path, 5));
    pthread_create(&(pthread_t){0}, NULL, send_late, (pipe(ends), NULL));
    TRY(read(ends[0], &byte, 1)); // its budget is one call, however long it waits
    putchar(' ');

    TRY(write(given, "x", 1));
    TRY(open("data/a", O_WRONLY | O_TRUNC));
    TRY(mmap(NULL, 1, PROT_WRITE, MAP_SHARED, given, 0));
    TRY(unlink("data/a"));
    TRY(rename("out/sub/newer", "data/b"));
    TRY(link("secret", "out/secret"));
    TRY(stat("secret", &status));
    TRY(openat(open("out/", O_RDONLY), "../secret", O_RDONLY));
    TRY(read(open("/dev/urandom", O_RDONLY), &byte, 1));
    putchar('\n');
}
