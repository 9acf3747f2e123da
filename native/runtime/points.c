#include "points.h"

enum {
    TRAP_SIZE = 1
};

const struct part *part_holding(uint64_t pc)
{
    const struct part *part = settings.parts;
    while (part && (pc < part->code_start || pc >= part->code_end))
        part = part->next;
    return part;
}

// The last that is at `pc` or before it.
static const struct point *point_before(const struct part *part, uint64_t pc)
{
    uint64_t low = 0;
    for (uint64_t high = part->point_count; low < high;) {
        uint64_t middle = (low + high) / 2;
        if (code_address_of(part, &part->points[middle]) <= pc)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &part->points[low - 1] : NULL;
}

const struct point *point_at(const struct part *part, uint64_t pc)
{
    const struct point *point = point_before(part, pc);
    return point && code_address_of(part, point) == pc ? point : NULL;
}

uint64_t program_address(uint64_t pc)
{
    const struct part *part = part_holding(pc);
    const struct point *point = part ? point_before(part, pc) : NULL;
    return point ? part->code_start + point->program : pc;
}

uint64_t entrance_of(uint64_t address, uint32_t kinds)
{
    uint64_t found = 0;
    for (const struct part *part = settings.parts; part && !found; part = part->next)
        found = part->is_retired ? 0 : entrance_for(part, address, kinds);
    return found;
}

// A thread may have run the trap of a part that has been retired since.
uint64_t trampoline_of_trap(uint64_t trap)
{
    for (const struct part *part = settings.parts; part; part = part->next) {
        const struct patch *patch = patch_at(part, trap);
        if (patch && patch->length == TRAP_SIZE)
            return entrance_for(part, trap, 1U << POINT_FIRST);
    }
    return 0;
}

uint64_t short_jump_to(uint64_t island)
{
    for (const struct part *part = settings.parts; part; part = part->next) {
        const struct patch *patch = part->is_retired ? NULL : patch_at(part, island);
        if (patch && patch->to_short_jump)
            return island + patch->to_short_jump;
    }
    return 0;
}
