// A counter is a word of a masked stream that grows by as much at each record, as a serial number does. It costs the
// packer little time, and the trace no room, for as long as it goes on so.
#pragma once

#include "../common/layout.h"
#include "loops.h"
#include "masked.h"

enum {
    // A counter has the same stride in so many bodies, give or take this fraction of it.
    SAMPLED_BODIES = 8,
    STRIDE_TOLERANCE = 64,
    MOST_SAMPLED_RECORDS = 3 * SAMPLED_BODIES,
};

struct counter {
    uint64_t last;
    uint64_t stride;
};

// Gives a bit for each counter that is not as expected, and puts what was expected of those in `base`.
static inline uint64_t advance_counters(struct counter *counter, uint64_t mask, const uint64_t *words, uint64_t *base)
{
    uint64_t missed = 0;
    for (; mask != 0; mask &= mask - 1, counter++) {
        uint64_t index = (uint32_t)__builtin_ctzll(mask);
        uint64_t expected = counter->last + counter->stride;
        uint64_t word = words[index];
        if (RARELY(word != expected)) {
            missed |= 1UL << index;
            base[index] = expected;
            counter->stride = word - counter->last;
        }
        counter->last = word;
    }
    return missed;
}

static uint64_t magnitude(uint64_t difference)
{
    return (int64_t)difference < 0 ? -difference : difference;
}

// Floats that grow evenly have strides that differ in their last bits.
static bool grows_evenly(const uint64_t *const *bodies, uint32_t index)
{
    uint64_t stride = bodies[1][index] - bodies[0][index];
    for (uint32_t later = 2; later < SAMPLED_BODIES; later++)
        if (magnitude(bodies[later][index] - bodies[later - 1][index] - stride) > magnitude(stride) / STRIDE_TOLERANCE)
            return false;
    return stride != 0;
}

// Finds the probe's counters among the records from `in` on. Where those are too few, the shape keeps what it has.
static void find_counters(struct probe_shape *shape, uint32_t probe, const uint8_t *in, const uint8_t *end)
{
    const uint64_t *bodies[SAMPLED_BODIES];
    for (uint32_t found = 0, passed = 0; found < SAMPLED_BODIES; passed++) {
        const volatile struct record *record = (const struct record *)in;
        if (passed == MOST_SAMPLED_RECORDS || in + sizeof *record + shape->fixed_size > end)
            return;
        if (record->probe == probe)
            bodies[found++] = (const uint64_t *)(in + sizeof *record);
        in += record->length;
    }
    shape->counters = 0;
    for (uint32_t index = 0; index < shape->fixed_size / WORD && index < MASK_WORDS; index++)
        shape->counters |= grows_evenly(bodies, index) << index;
}
