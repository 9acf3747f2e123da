// Calls each function of the malloc family from a function of its own. What is stored in `kept` is never released.
#define _GNU_SOURCE
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>

#define CASE static __attribute__((noinline)) void

static void *volatile kept;
static void *volatile none;
static volatile size_t huge = SIZE_MAX / 2;

CASE by_malloc(void) { kept = malloc(101); free(kept = malloc(1000)); }
CASE by_empty(void) { kept = malloc(0); free(none); }
CASE by_calloc(void) { kept = calloc(6, 17); }
CASE by_realloc_of_null(void) { kept = realloc(none, 103); }
CASE by_realloc(void) { kept = malloc(10); kept = realloc(kept, 1 << 20); kept = realloc(kept, 4 << 20); kept = realloc(kept, 104); }
CASE by_reallocarray(void) { kept = reallocarray(none, 2, 5); kept = reallocarray(kept, 5, 21); }
CASE by_posix_memalign(void) { void *block; if (posix_memalign(&block, 8, 6) + posix_memalign(&block, 256, 100) == 0) kept = block; }
CASE by_aligned_alloc(void) { kept = aligned_alloc(64, 128); kept = aligned_alloc(8, 8); }
CASE by_memalign(void) { kept = memalign(128, 100); kept = memalign(8, 8); }
CASE by_valloc(void) { kept = valloc(109); }
#ifdef __GLIBC__
CASE by_pvalloc(void) { kept = pvalloc(110); }
#endif
CASE by_shrinking_to_nothing(void) { kept = malloc(111); free(kept = realloc(kept, 0)); }

CASE by_failing(void)
{
    void *block = kept = malloc(112);
    void *stale = block;
    none = malloc(huge);
    none = calloc(huge, 4);
    none = realloc(kept, huge);
    none = reallocarray(kept, huge, 4);
    none = reallocarray(kept, huge / 2, 2);
    if (posix_memalign(&stale, 3, 10) == 0)
        abort();
}

int main(void)
{
    by_malloc();
    by_empty();
    by_calloc();
    by_realloc_of_null();
    by_realloc();
    by_reallocarray();
    by_posix_memalign();
    by_aligned_alloc();
    by_memalign();
    by_valloc();
#ifdef __GLIBC__
    by_pvalloc();
#endif
    by_shrinking_to_nothing();
    by_failing();
    return 0;
}
