// Runs a program so many times, natively: the stress loop that a schedule search is timed against.
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int runs = argc > 2 ? atoi(argv[1]) : 0; runs > 0; runs--) {
        int status = 1;
        if (fork() == 0)
            _exit(execv(argv[2], argv + 2));
        if (wait(&status) < 0 || status != 0)
            return 1;
    }
    return argc <= 2;
}
