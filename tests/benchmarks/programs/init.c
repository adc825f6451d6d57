// Process 1 of a plain Linux: runs its arguments, if it has any, between two lines of output.
#include <sys/reboot.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

static void say(const char line[6])
{
    if (write(1, line, 6) == 6)
        tcdrain(1);
}

int main(int argc, char **argv)
{
    while (*++argv && **argv != '/') // Linux passes on the options that it does not know
        argc--;
    say("begin\n");
    if (argc > 1 && fork() == 0)
        return execv(*argv, argv);
    int status = 0;
    wait(&status);
    say(status ? "wrong\n" : "ended\n");
    return reboot(RB_AUTOBOOT);
}
