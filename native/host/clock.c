// Loaded by the host, which has no other way to read the counter that hits are stamped with.
#include <stdint.h>
#include <time.h>
#include <x86intrin.h>

enum {
    ATTEMPTS = 3,
    NANOSECONDS_A_SECOND = 1000000000
};

struct clocks {
    uint64_t ticks;
    uint64_t nanoseconds;
};

static uint64_t ticks_now(void)
{
    _mm_lfence();
    uint64_t ticks = __rdtsc();
    _mm_lfence();
    return ticks;
}

// Both clocks at one instant: of a few attempts, the one that was disturbed least.
void read_clocks(struct clocks *clocks)
{
    uint64_t narrowest = UINT64_MAX;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct timespec now;
        uint64_t before = ticks_now();
        clock_gettime(CLOCK_MONOTONIC, &now);
        uint64_t width = ticks_now() - before;
        if (width < narrowest) {
            narrowest = width;
            *clocks = (struct clocks){before + width / 2, (uint64_t)now.tv_sec * NANOSECONDS_A_SECOND + now.tv_nsec};
        }
    }
}
