// Uses much of libc and many shapes of code, so that its fingerprint depends on all of them.
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

void tour_shapes(void), tour_machine(void), tour_pure(void), tour_formats(void), tour_numbers(void),
    tour_strings(void), tour_heap(void), tour_locks(void), tour_c11_threads(void),
    tour_threads(void);

static void read_input(const char *name)
{
    char *line = NULL;
    size_t capacity;
    FILE *file = fopen(name, "r");
    while (getline(&line, &capacity, file) > 0)
        fputs(line, stdout);
    fclose(file);
    free(line);

    unsigned noise;
    getrandom(&noise, sizeof noise, 0);
    usleep(1000);
    printf("%c %x %ld\n", getchar(), noise, (long)time(NULL));
}

int main(int argc, char **argv)
{
    read_input(argv[argc - 1]);
    tour_shapes();
    tour_machine();
    tour_pure();
    tour_formats();
    tour_numbers();
    tour_strings();
    tour_heap();
    tour_locks();
    tour_c11_threads();
    tour_threads(); // ends the main thread
}
