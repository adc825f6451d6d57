// The folder `words` has a file of the same name.
#include "../project.h"

long counter;

void count(void)
{
    counter++; // racy
}
