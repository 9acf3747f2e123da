// What the loops that pack and unpack records share.
#pragma once

#include <stdint.h>

enum {
    WORD = 8,
    WORD_SHIFT = 3,
    WORD_BITS = 64,
};

#define RARELY(condition) __builtin_expect(!!(condition), 0)
// Leaves the caller's loop its registers.
#define OUT_OF_LINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define HIDE_FROM_COMPILER(variable) __asm__("" : "+r"(variable))

static inline uint64_t rotate_right(uint64_t word, uint32_t bits)
{
    return word >> bits | word << (WORD_BITS - bits);
}
