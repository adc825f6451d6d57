// Makes pthread_t an integer, as in glibc: programs print it, hash it and compare it with 0.
#if defined(__NEED_pthread_t) && !defined(__DEFINED_pthread_t)
typedef unsigned long pthread_t;
#define __DEFINED_pthread_t
#endif

#include_next <bits/alltypes.h>
