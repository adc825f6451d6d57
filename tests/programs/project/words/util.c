// A shared library. The program defines `word` too, and its own wins.
#include "../project.h"

int is_ready;

__attribute__((constructor)) static void prepare(void)
{
    is_ready = 1;
}

const char *word(void)
{
    return "library";
}
