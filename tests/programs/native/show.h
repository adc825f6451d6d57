// Prints an expression and its value, with the name of the error if it failed.
#pragma once

#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <string.h>

static inline long show(const char *text, long value)
{
    if (value == -1)
        printf("%s: error %d\n", text, errno);
    else
        printf("%s: %ld\n", text, value);
    return value;
}
#define SHOW(expression) show(#expression, (long)(expression))
