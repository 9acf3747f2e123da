// Finds URLs among records, whose passwords are then masked. Node's own search starts afresh at each colon, and in many
// runs every record has a byte of that value.
#include "pack.h"

#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static const char SCHEME_END[] = "://";

enum {
    SOUGHT_SIZE = sizeof SCHEME_END - 1,
    STEP = 2 * sizeof(__m256i),
    // This is the host's first look at bytes that another processor wrote.
    FETCHED_AHEAD = 2048,
};

// Marks each place where the first and the last byte of SCHEME_END match.
__attribute__((target("avx2"))) static inline __m256i candidates(const uint8_t *bytes)
{
    const __m256i first = _mm256_loadu_si256((const __m256i *)bytes);
    const __m256i last = _mm256_loadu_si256((const __m256i *)(bytes + SOUGHT_SIZE - 1));
    return _mm256_cmpeq_epi8(first, _mm256_set1_epi8(SCHEME_END[0])) &
           _mm256_cmpeq_epi8(last, _mm256_set1_epi8(SCHEME_END[SOUGHT_SIZE - 1]));
}

// Gives the first candidate from `at` on, or else the place from which too few bytes are left for a step.
__attribute__((target("avx2"))) static size_t skip_to_candidate(const uint8_t *bytes, size_t at, size_t size)
{
    for (; at + STEP + SOUGHT_SIZE - 1 <= size; at += STEP) {
        __builtin_prefetch(bytes + at + FETCHED_AHEAD);
        const __m256i low = candidates(bytes + at);
        const __m256i high = candidates(bytes + at + sizeof low);
        if (_mm256_movemask_epi8(low | high) == 0)
            continue;
        const uint64_t found = (uint32_t)_mm256_movemask_epi8(low) | (uint64_t)_mm256_movemask_epi8(high) << sizeof low;
        return at + (size_t)__builtin_ctzll(found);
    }
    return at;
}

// Where the first SCHEME_END is from `start` on, or else `size`.
uint32_t find_scheme_end(const uint8_t *bytes, uint32_t start, uint32_t size)
{
    const int has_avx2 = __builtin_cpu_supports("avx2");
    for (size_t at = start; at + SOUGHT_SIZE <= size; at++) {
        if (has_avx2 && at + STEP + SOUGHT_SIZE - 1 <= size)
            at = skip_to_candidate(bytes, at, size);
        if (at + SOUGHT_SIZE <= size && memcmp(bytes + at, SCHEME_END, SOUGHT_SIZE) == 0)
            return (uint32_t)at;
    }
    return size;
}

// The first cursor from `start` on whose records hold a SCHEME_END, or else `count`.
uint32_t find_cursor_with_url(const uint8_t *source, const struct cursor *cursors, uint32_t start, uint32_t count)
{
    uint32_t index = start;
    while (index < count && find_scheme_end(source, cursors[index].position, cursors[index].end) >= cursors[index].end)
        index++;
    return index;
}
