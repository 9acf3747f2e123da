// The coding of a body as the words in which it differs from an earlier one. docs/trace-format.md describes it.
#pragma once

#include "pack.h"

#include <stdbool.h>
#include <string.h>

enum {
    // So that a mask is an LEB128 number of four bytes at most.
    MASK_WORDS = 28,
    CODE_KIND_BITS = 2,
    CODE_KIND_MASK = (1 << CODE_KIND_BITS) - 1,
    SHORT_CODE_BITS = 8 - CODE_KIND_BITS,
    LONG_CODE_BITS = 16 - CODE_KIND_BITS,
    // Counts bytes within a word.
    BYTE_COUNT_BITS = 3,
    BYTE_COUNT_MASK = (1 << BYTE_COUNT_BITS) - 1,
    // A change of no more bytes than this gains too little from the recent words to be worth the look.
    FEW_BYTES = 2,
};

enum code_kind {
    SHORT_DIFFERENCE,
    LONG_DIFFERENCE,
    RECENT_WORD,
    // The bytes of the exclusive or follow, without the zeros at either end.
    CHANGED_BYTES
};

// Odd, with its bits well mixed.
static const uint64_t MIXER = 0x9e3779b97f4a7c15;

static inline uint32_t recent_slot(uint64_t word)
{
    return word * MIXER >> (64 - RECENT_BITS);
}

// Keeps the compiler from making arithmetic of a branch. Where the processor may not run a load ahead of a store whose
// address is unknown, as in most virtual machines, an address that follows from a predicted branch is known far sooner.
#define STAY_A_BRANCH() __asm__ volatile("")

// A bit for each of up to MASK_WORDS words that differs.
static inline uint32_t differing_words(const uint64_t *a, const uint64_t *b, uint32_t count)
{
    uint32_t mask = 0;
#pragma GCC unroll 32
    for (uint32_t index = 0; index < MASK_WORDS; index++) {
        if (index == count)
            break;
        if (__builtin_expect(a[index] != b[index], false)) {
            STAY_A_BRANCH();
            mask |= 1 << index;
        }
    }
    return mask;
}

// It may write a word past the end that it gives.
static inline uint8_t *put_change(uint8_t *out, uint64_t word, uint64_t base, uint64_t *recent)
{
    int64_t difference = (int64_t)(word - base);
    uint64_t zigzag = (uint64_t)difference << 1 ^ (uint64_t)(difference >> 63);
    if (zigzag >> SHORT_CODE_BITS == 0) {
        STAY_A_BRANCH();
        *out = zigzag << CODE_KIND_BITS | SHORT_DIFFERENCE;
        return out + 1;
    }
    if (zigzag >> LONG_CODE_BITS == 0) {
        memcpy(out, &(uint16_t){zigzag << CODE_KIND_BITS | LONG_DIFFERENCE}, sizeof(uint16_t));
        return out + sizeof(uint16_t);
    }
    uint64_t changed = word ^ base;
    uint32_t first = __builtin_ctzll(changed) / __CHAR_BIT__;
    uint32_t more = (63 - __builtin_clzll(changed)) / __CHAR_BIT__ - first;
    if (more >= FEW_BYTES) {
        uint32_t slot = recent_slot(word);
        if (recent[slot] == word) {
            memcpy(out, &(uint16_t){slot << CODE_KIND_BITS | RECENT_WORD}, sizeof(uint16_t));
            return out + sizeof(uint16_t);
        }
        recent[slot] = word;
    }
    *out = (more << BYTE_COUNT_BITS | first) << CODE_KIND_BITS | CHANGED_BYTES;
    changed >>= first * __CHAR_BIT__;
    memcpy(out + 1, &changed, sizeof changed);
    return out + 2 + more;
}

// Reads up to a byte and a word from `*in`, and moves that on.
static inline uint64_t take_change(const uint8_t **in, uint64_t base, uint64_t *recent)
{
    uint16_t code;
    memcpy(&code, *in, sizeof code);
    uint32_t kind = code & CODE_KIND_MASK;
    if (kind <= LONG_DIFFERENCE) {
        uint64_t zigzag = (kind == LONG_DIFFERENCE ? code : (uint8_t)code) >> CODE_KIND_BITS;
        *in += 1 + kind;
        return base + (zigzag >> 1 ^ -(zigzag & 1));
    }
    if (kind == RECENT_WORD) {
        *in += sizeof code;
        return recent[(code >> CODE_KIND_BITS) % RECENT_WORDS];
    }
    uint32_t first = code >> CODE_KIND_BITS & BYTE_COUNT_MASK;
    uint32_t more = code >> (CODE_KIND_BITS + BYTE_COUNT_BITS) & BYTE_COUNT_MASK;
    uint64_t changed;
    memcpy(&changed, *in + 1, sizeof changed);
    changed &= UINT64_MAX >> (BYTE_COUNT_MASK - more) * __CHAR_BIT__;
    *in += 2 + more;
    uint64_t word = base ^ changed << first * __CHAR_BIT__;
    if (more >= FEW_BYTES)
        recent[recent_slot(word)] = word;
    return word;
}
