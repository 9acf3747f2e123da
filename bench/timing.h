// The workloads time themselves, and measure.ts reads what they print.
#pragma once

#include <stdio.h>
#include <time.h>

static inline double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static inline void print_cost(double start, long calls)
{
    fprintf(stderr, "ns/call %.4f\n", (nanoseconds() - start) / calls);
}
