// Names the type of an exception that nothing catches.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// Demangles a class within namespaces, into a block from malloc. Anything else gives null.
char *__plain_type_name(const char *mangled)
{
    static const char *const built_in[][2] = {{"i", "int"}, {"PKc", "char const*"}};
    for (size_t i = 0; i < sizeof built_in / sizeof *built_in; i++)
        if (!strcmp(mangled, built_in[i][0]))
            return strdup(built_in[i][1]);

    char *name = malloc(2 * strlen(mangled) + sizeof "std::"), *end = name;
    if (!name)
        return NULL;
    const char *next = mangled + (*mangled == 'N');
    if (!strncmp(next, "St", 2))
        end = stpcpy(end, "std::"), next += 2;
    while (isdigit(*next)) {
        size_t length = 0;
        while (isdigit(*next))
            length = 10 * length + *next++ - '0';
        end = stpcpy(mempcpy(end, next, length), "::");
        next += length;
    }
    if (end == name || strcmp(next, *mangled == 'N' ? "E" : "")) {
        free(name);
        return NULL;
    }
    end[-2] = '\0';
    return name;
}
