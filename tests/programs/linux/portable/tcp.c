// A server and its client, in two processes, talk over TCP.
#include <arpa/inet.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static int serve(int listener)
{
    FILE *requests = fdopen(accept(listener, NULL, NULL), "r");
    for (long number; fscanf(requests, "%ld", &number) == 1;)
        dprintf(fileno(requests), "%ld\n", number * number);
    return 0;
}

int main(void)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, size) || listen(listener, 1) ||
        getsockname(listener, (void *)&address, &size))
        return perror("listen"), 1;
    if (!fork())
        return serve(listener);

    int server = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(server, (void *)&address, size))
        return perror("connect"), 1;
    FILE *answers = fdopen(server, "r");
    long total = 0;
    for (long number = 1, square; number <= 50; number++) {
        dprintf(server, "%ld\n", number);
        total += fscanf(answers, "%ld", &square) == 1 ? square : 0;
    }
    fclose(answers);
    int status;
    wait(&status);
    printf("sum of squares %ld, server's status %d\n", total, status);
}
