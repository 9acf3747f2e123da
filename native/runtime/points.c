#include "points.h"

const struct patch_set *set_holding(uint64_t pc)
{
    const struct patch_set *set = settings.patch_sets;
    while (set && (pc < set->code_start || pc >= set->code_end))
        set = set->next;
    return set;
}

// The last that is at `pc` or before it.
static const struct point *point_before(const struct patch_set *set, uint64_t pc)
{
    uint64_t low = 0;
    for (uint64_t high = set->point_count; low < high;) {
        uint64_t middle = (low + high) / 2;
        if (code_address_of(set, &set->points[middle]) <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &set->points[low - 1] : NULL;
}

const struct point *point_at(const struct patch_set *set, uint64_t pc)
{
    const struct point *point = point_before(set, pc);
    return point && code_address_of(set, point) == pc ? point : NULL;
}

uint64_t program_address(uint64_t pc)
{
    const struct patch_set *set = set_holding(pc);
    const struct point *point = set ? point_before(set, pc) : NULL;
    return point ? set->code_start + point->program : pc;
}

uint64_t entrance_of(uint64_t address, uint32_t kinds)
{
    uint64_t found = 0;
    for (const struct patch_set *set = settings.patch_sets; set && !found; set = set->next)
        found = set->is_retired ? 0 : entrance_for(set, address, kinds);
    return found;
}

// A thread may have run the trap of a patch set that has been retired since.
uint64_t trampoline_of_trap(uint64_t trap)
{
    for (const struct patch_set *set = settings.patch_sets; set; set = set->next) {
        const struct patch *patch = patch_at(set, trap);
        if (patch && patch->length == TRAP_SIZE)
            return entrance_for(set, trap, 1U << POINT_FIRST);
    }
    return 0;
}

uint64_t short_jump_to(uint64_t island)
{
    for (const struct patch_set *set = settings.patch_sets; set; set = set->next) {
        const struct patch *patch = set->is_retired ? NULL : patch_at(set, island);
        if (patch && patch->to_short_jump)
            return island + patch->to_short_jump;
    }
    return 0;
}
