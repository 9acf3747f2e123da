// Shortens a message without changing its CRC-32, by carry-less multiplication. Node's zlib goes by tables, which took
// a tenth of the time of recording.
#include <immintrin.h>
#include <stdint.h>

enum {
    LANES = 4,
    FOLDED_SIZE = LANES * sizeof(__m128i),
    LOW_HALVES = 0x00,
    HIGH_HALVES = 0x11,
};

// x^(512 + 32) and x^(512 - 32) modulo the polynomial, with their bits reflected. They move a lane on by FOLDED_SIZE.
static const int64_t MOVES_LOW_HALF = 0x154442bd4;
static const int64_t MOVES_HIGH_HALF = 0x1c6e41596;

// Sets the FOLDED_SIZE bytes of `folded` to stand for the start of the message, and gives the length of that start. It
// is zero where nothing is gained.
__attribute__((target("pclmul"))) uint32_t fold_for_crc(const __m128i *message, uint32_t size, __m128i *folded)
{
    const uint32_t steps = size / FOLDED_SIZE;
    if (steps < 2 || !__builtin_cpu_supports("pclmul"))
        return 0;
    const __m128i factors = _mm_set_epi64x(MOVES_HIGH_HALF, MOVES_LOW_HALF);
    // A CRC-32 inverts the first 32 bits of its message.
    const __m128i inversion = _mm_cvtsi32_si128(-1);
    __m128i lanes[LANES];
    for (int lane = 0; lane < LANES; lane++)
        lanes[lane] = _mm_loadu_si128(message++);
    lanes[0] ^= inversion;
    for (uint32_t step = 1; step < steps; step++)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] = _mm_loadu_si128(message++) ^ _mm_clmulepi64_si128(lanes[lane], factors, LOW_HALVES) ^
                          _mm_clmulepi64_si128(lanes[lane], factors, HIGH_HALVES);
    lanes[0] ^= inversion;
    for (int lane = 0; lane < LANES; lane++)
        _mm_storeu_si128(folded + lane, lanes[lane]);
    return steps * FOLDED_SIZE;
}
