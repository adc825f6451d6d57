// musl lacks the BSD list macros. The toolchain's copy for glibc needs nothing else of glibc.
#include <../generic-glibc/sys/queue.h>
