// One reader among 100 writers.
#define WRITERS 100
#include "between_stores_3.c"
