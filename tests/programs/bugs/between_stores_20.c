// One reader among 20 writers.
#define WRITERS 20
#include "between_stores_3.c"
