// What the loops that pack and unpack records share.
#pragma once

enum {
    WORD = 8,
    WORD_BITS = 64,
};

#define RARELY(condition) __builtin_expect(!!(condition), 0)
// Leaves the caller's loop its registers.
#define OUT_OF_LINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))
