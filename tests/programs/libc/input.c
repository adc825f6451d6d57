// Reads two numbers and a long line from stdin, then the file named by its last argument.
#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    int a, b;
    char *line = NULL, bytes[9000];
    size_t capacity;
    assert(scanf("%d %d", &a, &b) == 2 && getchar() == '\n');
    printf("%d %zd\n", a + b, getline(&line, &capacity, stdin));
    assert(getchar() == EOF && feof(stdin) && argv[argc] == NULL);

    assert(!fopen("absent", "r") && errno == ENOENT);
    FILE *file = fopen(argv[argc - 1], "r");
    assert(ungetc(fgetc(file), file) != EOF);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    assert(fseek(file, -4, SEEK_END) == 0 && ftell(file) == (long)size - 4);
    printf("%zu %s", size, fgets(line, capacity, file));
    assert(fclose(file) == 0 && freopen(argv[argc - 1], "r", stdin));
    putchar(getchar());
    fprintf(stderr, "not in the output\n");
    fwrite(bytes, 1, size, stdout);
}
