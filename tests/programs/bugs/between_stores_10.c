// One reader among 10 writers.
#define WRITERS 10
#include "between_stores_3.c"
