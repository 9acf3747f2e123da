// Finds the records that may have addresses in code for which the host has no names yet.
#pragma once

#include "../common/layout.h"
#include "loops.h"
#include "masked.h"

enum {
    STATUS_LENGTH = STATUS_SHORT - 1
};

static inline bool is_new_digest(struct packer *packer, uint64_t digest)
{
    uint64_t *pair = packer->known[digest * MIXER >> (WORD_BITS - KNOWN_BITS)];
    if (!RARELY(pair[0] != digest) || pair[1] == digest)
        return false;
    pair[1] = pair[0];
    pair[0] = digest;
    return true;
}

// A program has far fewer return addresses than stacks.
static OUT_OF_LINE bool has_new_caller(struct packer *packer, uint32_t probe, const uint64_t *words,
                                       const uint64_t *end)
{
    // The probe's own address needs a name too.
    bool is_new = is_new_digest(packer, probe + 1);
    for (; words < end; words++)
        is_new |= is_new_digest(packer, *words ^ (probe + 1) * MIXER);
    return is_new;
}

static OUT_OF_LINE bool is_new_stack(struct packer *packer, uint32_t probe, const uint64_t *words, const uint64_t *end)
{
    uint64_t digest = probe + 1;
    for (uint64_t key = MIXER; words < end; words++, key += MIXER) {
        unsigned __int128 product = (unsigned __int128)(*words ^ key) * MIXER;
        digest += (uint64_t)product ^ (uint64_t)(product >> WORD_BITS);
    }
    return is_new_digest(packer, digest);
}

// Whether the body has an address in code that the host may not have named yet.
static OUT_OF_LINE bool has_new_place(struct packer *packer, const struct probe_shape *shape, uint32_t probe,
                                      const uint64_t *body, uint64_t length)
{
    uint64_t first = shape->places_from;
    if (shape->stack_status != NO_PLACES) {
        for (uint64_t earlier = shape->earlier_statuses; earlier != 0; earlier &= earlier - 1)
            first += ((body[__builtin_ctzll(earlier)] & STATUS_LENGTH) + WORD - 1) / WORD;
        uint64_t end = first + (body[shape->stack_status] & STATUS_LENGTH) / WORD;
        length = end < length ? end : length;
        first = first < length ? first : length;
    }
    return (shape->are_all_callers ? has_new_caller : is_new_stack)(packer, probe, body + first, body + length);
}
