// Placing and undoing a patch set's patches. The guardian does it from outside the process, and the agent from inside.
#pragma once

#include "layout.h"
#include "system.h"

#pragma GCC visibility push(hidden)

// How the process's code is reached. `write` gives a negated error number, or zero.
struct code_access {
    bool (*read)(const struct code_access *access, void *to, uint64_t from, uint64_t size);
    long (*write)(const struct code_access *access, uint64_t to, const void *from, uint64_t size);
    const void *context;
};

enum patching {
    // Changes nothing.
    CHECK_PATCHES,
    // In this order. The two kinds are told apart by PATCH_DEPENDS.
    PLACE_INDEPENDENT,
    PLACE_DEPENDENT,
    UNDO_DEPENDENT,
    UNDO_PATCHES,
    UNDO_WITHDRAWN_PATCHES,
};

// While no thread runs. The code can be run after each write, so the writer may die at any moment.
// Checking and placing give -ESTALE where the code is not the program's. Undoing passes over what is not ours.
long change_patches(const struct code_access *access, const struct patch_set *set, enum patching patching);

// Null where the patch set has no patch that starts there.
const struct patch *patch_at(const struct patch_set *set, uint64_t address);

// The point of one of these `kinds`, which is a set of bits, for that instruction. Zero where there is none.
uint64_t entrance_for(const struct patch_set *set, uint64_t address, uint32_t kinds);

static inline enum point_kind kind_of(const struct point *point)
{
    return point->code % (1 << POINT_KIND_BITS);
}

static inline uint64_t code_address_of(const struct patch_set *set, const struct point *point)
{
    return set->code_start + (point->code >> POINT_KIND_BITS);
}

#pragma GCC visibility pop
