// Finds URLs among records, whose passwords are then masked. Node's own search starts afresh at each colon, and in many
// runs every record has a byte of that value.
#include "find_url.h"

#include <immintrin.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

static const char SCHEME_END[] = "://";

enum {
    SOUGHT_SIZE = sizeof SCHEME_END - 1,
    // A wide string's units have two bytes or four.
    WIDEST_UNIT = 4,
    STEP_VECTORS = 4,
    STEP = STEP_VECTORS * sizeof(__m256i),
};

// Wherever SCHEME_END lies, either its first two bytes or its last two are one of a vector's pairs. In a wide string,
// its first slash and a zero are.
__attribute__((target("avx2"))) static inline bool has_pair(const uint8_t *step)
{
    const __m256i first = _mm256_set1_epi16(SCHEME_END[0] | SCHEME_END[1] << __CHAR_BIT__);
    const __m256i last = _mm256_set1_epi16(SCHEME_END[1] | SCHEME_END[2] << __CHAR_BIT__);
    const __m256i wide = _mm256_set1_epi16(SCHEME_END[1]);
    __m256i found = _mm256_setzero_si256();
    for (size_t index = 0; index < STEP_VECTORS; index++) {
        const __m256i pairs = _mm256_loadu_si256((const __m256i *)step + index);
        found |= _mm256_cmpeq_epi16(pairs, first) | _mm256_cmpeq_epi16(pairs, last) | _mm256_cmpeq_epi16(pairs, wide);
    }
    return _mm256_movemask_epi8(found) != 0;
}

// Gives the first step from `at` on that may have such a pair, or else `size`. The last step overlaps the one before
// it.
__attribute__((target("avx2"))) static size_t skip_to_pair(const uint8_t *bytes, size_t at, size_t size)
{
    for (; at + STEP <= size; at += STEP)
        if (has_pair(bytes + at))
            return at;
    return at < size && has_pair(bytes + size - STEP) ? at : size;
}

static inline bool begins_with(const uint8_t *bytes, size_t room, const void *sought, size_t unit)
{
    return room >= SOUGHT_SIZE * unit && memcmp(bytes, sought, SOUGHT_SIZE * unit) == 0;
}

static bool is_scheme_end(const uint8_t *colon, size_t room)
{
    return begins_with(colon, room, SCHEME_END, sizeof(char)) || begins_with(colon, room, u"://", sizeof(uint16_t)) ||
           begins_with(colon, room, U"://", sizeof(uint32_t));
}

uint32_t find_scheme_end(const uint8_t *bytes, uint32_t start, uint32_t size)
{
    const bool may_skip = size >= STEP && __builtin_cpu_supports("avx2");
    // Steps start at even offsets, as wide units do.
    for (size_t step = start - start % sizeof(uint16_t); step < size; step += STEP) {
        if (may_skip && (step = skip_to_pair(bytes, step, size)) == size)
            break;
        // The colon may be the last unit of the step before.
        const uint8_t *colon = bytes + (step > start ? step - WIDEST_UNIT : start);
        const uint8_t *end = bytes + (step + STEP < size ? step + STEP : size);
        for (; (colon = memchr(colon, SCHEME_END[0], end - colon)); colon++)
            if (is_scheme_end(colon, bytes + size - colon))
                return colon - bytes;
    }
    return size;
}
