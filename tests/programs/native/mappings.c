// Mapped memory, anonymous and of files.
#include "show.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096
#define BOTH (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

static void anonymous(void)
{
    char *at = mmap(NULL, 8 * PAGE, BOTH, ANONYMOUS, -1, 0);
    memset(at, 7, 8 * PAGE);
    SHOW(madvise(at + PAGE, PAGE, MADV_DONTNEED) ?: at[PAGE] * 10 + at[2 * PAGE]);
    SHOW(mprotect(at, 3 * PAGE, PROT_NONE) | mprotect(at, 3 * PAGE, PROT_READ) ?: at[0]);
    SHOW(getentropy(at, 8));
    SHOW(mprotect(at, 8 * PAGE, BOTH) | munmap(at + 4 * PAGE, PAGE));
    SHOW(mprotect(at, 8 * PAGE, BOTH));
    SHOW(mmap(at + 4 * PAGE, 2 * PAGE, BOTH, ANONYMOUS | MAP_FIXED, -1, 0) == at + 4 * PAGE);
    SHOW(at[5 * PAGE] * 10 + at[6 * PAGE]);
    SHOW(mremap(at, 2 * PAGE, 100 * PAGE, 0));
    char *moved = mremap(at, 2 * PAGE, 100 * PAGE, MREMAP_MAYMOVE);
    SHOW(moved[0] * 100 + moved[99 * PAGE] * 10 + at[2 * PAGE]);
    SHOW(mremap(moved, 100 * PAGE, PAGE, 0) == moved);
    SHOW(munmap(at + 1, PAGE));
    SHOW(munmap(at, -1));
    SHOW(munmap(moved, PAGE) ?: msync(moved, PAGE, MS_SYNC));
    SHOW(mremap(at + 2 * PAGE, PAGE, PAGE, MREMAP_FIXED, moved));
    char *shared = mmap(NULL, PAGE, BOTH, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *shared = 5;
    SHOW(madvise(shared, PAGE, MADV_DONTNEED) ?: *shared);
    SHOW(mmap(NULL, 0, BOTH, ANONYMOUS, -1, 0));

    char *reserved = mmap(NULL, 4ul << 30, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0);
    SHOW(mprotect(reserved + (3ul << 30), PAGE, BOTH) ?: ++reserved[3ul << 30]);
    SHOW(munmap(reserved, 4ul << 30));
    for (int round = 0; round < 3; round++) {
        char *block = mmap(NULL, 2 << 20, BOTH, ANONYMOUS, -1, 0);
        for (int offset = 0; offset < 2 << 20; offset += PAGE)
            if (block[offset]++)
                puts("not zero");
        munmap(block, 2 << 20);
    }
}

static void of_a_file(void)
{
    char text[8] = "";
    int file = fileno(tmpfile());
    SHOW(ftruncate(file, 3 * PAGE) | pwrite(file, "first", 5, PAGE));
    char *shared = mmap(NULL, 2 * PAGE, BOTH, MAP_SHARED, file, PAGE);
    char *own = mmap(NULL, 2 * PAGE, BOTH, MAP_PRIVATE, file, PAGE);
    own[0] = 'F';
    shared[1] = 'I';
    SHOW(pwrite(file, "second", 6, 2 * PAGE) + pread(file, text, 5, PAGE));
    printf("%s %s %s %s\n", own, shared, text, shared + PAGE);
    SHOW(ftruncate(file, PAGE + 2) | msync(shared, PAGE, MS_SYNC) | close(file));
    puts(shared);
    SHOW(munmap(shared, 2 * PAGE) | munmap(own, 2 * PAGE));
    SHOW(mmap(NULL, PAGE, BOTH, MAP_SHARED, file, 0));
}

int main(void)
{
    anonymous();
    of_a_file();
}
