// A heap with a known peak, known lifetimes and known holes.
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef KEEP_ONE_IN
#define KEEP_ONE_IN 10
#endif
#define APART static __attribute__((noipa))

enum { BLOCKS = 4000, SIZE = 1000, LARGE = 8 << 20, NAP_US = 110000 };

static void *volatile blocks[BLOCKS];
static void *volatile large;

APART void fill(void)
{
    for (int index = 0; index < BLOCKS; index++)
        blocks[index] = malloc(SIZE);
}

APART void spike(void)
{
    large = malloc(LARGE);
    usleep(NAP_US);
    free(large);
}

APART void afterwards(void)
{
    large = malloc(SIZE);
    free(large);
}

int main(void)
{
    // This is not the allocator's.
    mmap(NULL, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fill();
    spike();
    for (int index = 0; index < BLOCKS; index++)
        if (index % KEEP_ONE_IN != KEEP_ONE_IN - 1)
            free(blocks[index]);
    afterwards();
    return 0;
}
