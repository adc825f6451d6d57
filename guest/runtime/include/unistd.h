// Adds glibc's way to ask for the size of a cache line to musl's <unistd.h>.
#pragma once

#include_next <unistd.h>

#define _SC_LEVEL1_DCACHE_LINESIZE 190
