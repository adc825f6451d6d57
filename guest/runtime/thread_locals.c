// The destructors of C++'s thread-local objects.
#include <stdlib.h>

#include "runtime.h"

static _Thread_local struct object {
    void (*destroy)(void *);
    void *address;
    struct object *earlier;
} *latest;

int __cxa_thread_atexit(void (*destroy)(void *), void *address, UNUSED void *module)
{
    struct object *object = malloc(sizeof *object);
    if (!object)
        return -1;
    *object = (struct object){destroy, address, latest};
    latest = object;
    return 0;
}

void __destroy_thread_locals(void)
{
    while (latest) { // a destructor may construct another
        struct object object = *latest;
        free(latest);
        latest = object.earlier;
        object.destroy(object.address);
    }
}
