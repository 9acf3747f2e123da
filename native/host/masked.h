// The coding of a body as the words in which it differs from an earlier one. docs/trace-format.md describes it.
#pragma once

#include "pack.h"

#include <immintrin.h>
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
    VECTOR_WORDS = 4,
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

// A bit for each of VECTOR_WORDS words that is the same.
static inline uint32_t equal_words(const uint64_t *a, const uint64_t *b)
{
#ifdef __AVX2__
    __m256i equal = _mm256_cmpeq_epi64(_mm256_loadu_si256((const void *)a), _mm256_loadu_si256((const void *)b));
    return _mm256_movemask_pd((__m256d)equal);
#else
    __m128 low = (__m128)_mm_cmpeq_epi32(_mm_loadu_si128((const void *)a), _mm_loadu_si128((const void *)b));
    __m128 high =
        (__m128)_mm_cmpeq_epi32(_mm_loadu_si128((const void *)(a + 2)), _mm_loadu_si128((const void *)(b + 2)));
    return _mm_movemask_ps(_mm_and_ps(_mm_shuffle_ps(low, high, _MM_SHUFFLE(2, 0, 2, 0)),
                                      _mm_shuffle_ps(low, high, _MM_SHUFFLE(3, 1, 3, 1))));
#endif
}

// A bit for each of up to MASK_WORDS words that differs.
static inline uint32_t differing_words(const uint64_t *a, const uint64_t *b, uint64_t count)
{
    uint32_t equal = 0;
    if (count < VECTOR_WORDS) {
        for (uint64_t index = 0; index < count; index++)
            equal |= (a[index] == b[index]) << index;
    } else {
        // The last vector may overlap the one before it.
        const uint64_t last = count - VECTOR_WORDS;
        equal = equal_words(a + last, b + last) << last;
#pragma GCC unroll 8
        for (uint64_t index = 0; index < MASK_WORDS - VECTOR_WORDS; index += VECTOR_WORDS) {
            if (index >= last)
                break;
            equal |= equal_words(a + index, b + index) << index;
        }
    }
    return ~equal & ((1U << count) - 1);
}

// It may write a word past the end that it gives.
static inline uint8_t *put_change(uint8_t *out, uint64_t word, uint64_t base, uint64_t *recent)
{
    int64_t difference = (int64_t)(word - base);
    uint64_t zigzag = (uint64_t)difference << 1 ^ (uint64_t)(difference >> 63);
    if (zigzag >> LONG_CODE_BITS == 0) {
        uint64_t kind = zigzag >> SHORT_CODE_BITS == 0 ? SHORT_DIFFERENCE : LONG_DIFFERENCE;
        memcpy(out, &(uint16_t){(zigzag << CODE_KIND_BITS) + kind}, sizeof(uint16_t));
        return out + 1 + kind;
    }
    uint64_t slot = recent_slot(word);
    if (recent[slot] == word) {
        memcpy(out, &(uint16_t){(slot << CODE_KIND_BITS) + RECENT_WORD}, sizeof(uint16_t));
        return out + sizeof(uint16_t);
    }
    recent[slot] = word;
    uint64_t changed = word ^ base;
    uint64_t first = (uint32_t)__builtin_ctzll(changed) / __CHAR_BIT__;
    changed >>= first * __CHAR_BIT__;
    uint64_t more = (uint32_t)(63 ^ __builtin_clzll(changed)) / __CHAR_BIT__;
    *out = (((more << BYTE_COUNT_BITS) + first) << CODE_KIND_BITS) + CHANGED_BYTES;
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
    return recent[recent_slot(word)] = word;
}
