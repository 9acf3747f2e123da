// Between the program's addresses and those of the trampolines.
#pragma once

#include "../common/patches.h"
#include "runtime.h"

enum {
    TRAP_SIZE = 1
};

#pragma GCC visibility push(hidden)

static inline bool is_in_runtime(uint64_t pc)
{
    return pc >= (uint64_t)runtime_start && pc < (uint64_t)runtime_data;
}

// Null where `pc` is not in a trampoline.
const struct patch_set *set_holding(uint64_t pc);
// Null where the patch set has no point just there.
const struct point *point_at(const struct patch_set *set, uint64_t pc);
// Where the program is, when the processor is at `pc`.
uint64_t program_address(uint64_t pc);

// These three give zero where there is none.
// Among the patches that are in place, a point of one of these `kinds`, which is a set of bits.
uint64_t entrance_of(uint64_t address, uint32_t kinds);
uint64_t trampoline_of_trap(uint64_t trap);
uint64_t short_jump_to(uint64_t island);

#pragma GCC visibility pop
