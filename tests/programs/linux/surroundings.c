// Prints what a program finds around it in the guest.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <net/if.h>
#include <netdb.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

static void show_file(const char *path)
{
    char line[100] = "";
    FILE *file = fopen(path, "r");
    printf("%s: %s\n", path, file && fgets(line, sizeof line, file) ? line : strerror(errno));
}

int main(int argc, char **argv)
{
    printf("descriptors:");
    for (int fd = 0; fd < 64; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            printf(" %d", fd);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    printf("\nblocked signals: %s\n", sigisemptyset(&blocked) ? "none" : "some");
    for (int i = 0; i < argc; i++)
        printf("argv[%d]: %s\n", i, argv[i]);
    for (char **each = environ; *each; each++)
        printf("$%.*s: %s\n", (int)strcspn(*each, "="), *each, strchr(*each, '=') + 1);
    printf("folder: %s\n", getcwd(NULL, 0));
    show_file("/dev/stdin");
    show_file("data/x");

    printf("time: %ld\n", (long)time(NULL));
    unsigned long random = 0;
    printf("getrandom: %zd\n", getrandom(&random, sizeof random, GRND_NONBLOCK));
    printf("random: %lx\n", random);
    printf("cpus: %ld\n", sysconf(_SC_NPROCESSORS_ONLN));
    printf("user: %s %s\n", getpwuid(getuid())->pw_name, getgrgid(getgid())->gr_name);
    printf("writable: %d %d %d\n", creat("new", 0644) > 0, tmpfile() != NULL,
           shm_open("/new", O_CREAT | O_RDWR, 0600) > 0);
    printf("terminal: %d\n", posix_openpt(O_RDWR) > 0);

    struct addrinfo *found;
    getaddrinfo("localhost", "80", &(struct addrinfo){.ai_family = AF_INET}, &found);
    printf("localhost: %s\n", inet_ntoa(((struct sockaddr_in *)found->ai_addr)->sin_addr));
    printf("interfaces:");
    for (struct if_nameindex *each = if_nameindex(); each->if_name; each++)
        printf(" %s", each->if_name);
    puts("");
}
