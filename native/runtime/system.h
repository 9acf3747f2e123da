// The kernel, without libc: the program's own copy may be traced, locked or absent, and it would change errno.
#pragma once

#include "atomic.h"

#include <asm/unistd.h>
#include <linux/errno.h>
#include <linux/time_types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PAGE_SIZE = 4096,
    WORD = 8,
    MICROSECOND = 1000,
    MILLISECOND = 1000 * MICROSECOND,
    SECOND = 1000 * MILLISECOND
};

// The kernel's header for these clashes with libc's.
enum {
    MONOTONIC_CLOCK = 1,
    THREAD_TIME_CLOCK = 3
};

typedef uint64_t __attribute__((may_alias, aligned(1))) any_word;

static inline long system_call6(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#define PADDED_CALL(number, a, b, c, d, e, f, ...)                                                                     \
    system_call6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

// Gives the result, or a negative error number.
#define SYSTEM_CALL(...) PADDED_CALL(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline void nap(long nanoseconds)
{
    struct __kernel_timespec span = {.tv_nsec = nanoseconds};
    SYSTEM_CALL(__NR_clock_nanosleep, 0, 0, &span);
}

// In nanoseconds, or negative where there is no such clock.
static inline int64_t clock_reading(int clock)
{
    struct __kernel_timespec now = {0};
    return SYSTEM_CALL(__NR_clock_gettime, clock, &now) < 0 ? -1 : now.tv_sec * SECOND + now.tv_nsec;
}

static inline uint64_t max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}
