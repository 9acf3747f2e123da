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
    // A function may keep live data in so many bytes under rsp.
    RED_ZONE = 128,
    SYSCALL_SIZE = 2,
    SYSCALL_OPCODE = 0x050f,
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

enum {
    SYSTEM_CALL_NUMBERS = 512
};

// A bit for each system call that a seccomp filter forbids.
struct denied_calls {
    uint64_t words[SYSTEM_CALL_NUMBERS / 64];
};

static inline bool is_denied(const struct denied_calls *denied, long number)
{
    return denied->words[number / 64] >> number % 64 & 1;
}

static inline void add_denied(struct denied_calls *denied, const struct denied_calls *more)
{
    for (size_t index = 0; index < sizeof denied->words / WORD; index++)
        denied->words[index] |= more->words[index];
}

#ifdef IN_PROGRAM
extern struct denied_calls denied_calls __attribute__((visibility("hidden")));
#endif

static inline long system_call6(long number, long a, long b, long c, long d, long e, long f)
{
#ifdef IN_PROGRAM
    // The filter might kill the program for trying.
    if (is_denied(&denied_calls, number))
        return -EPERM;
#endif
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

static inline void copy_bytes(void *to, const void *from, uint64_t size)
{
    uint64_t at = 0;
    for (; at + WORD <= size; at += WORD)
        *(any_word *)((uint8_t *)to + at) = *(const any_word *)((const uint8_t *)from + at);
    for (; at < size; at++)
        ((uint8_t *)to)[at] = ((const uint8_t *)from)[at];
}

static inline bool same_bytes(const void *left, const void *right, uint64_t size)
{
    uint64_t at = 0;
    while (at < size && ((const uint8_t *)left)[at] == ((const uint8_t *)right)[at])
        at++;
    return at == size;
}

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define AS_TEXT(macro) QUOTED(macro)
#define QUOTED(text) #text

static inline uint64_t max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}
