#include "patches.h"

enum {
    // Neighbouring patches are written together. A page between two patches would be copied for nothing.
    LONGEST_STRETCH = 16 * PAGE_SIZE,
    WIDEST_GAP = PAGE_SIZE,
};

static uint8_t stretch[LONGEST_STRETCH + MAX_PATCH] __attribute__((section(".bss.large")));

// One pass over a patch set's patches, which takes those that depend on others, or the rest.
struct pass {
    const struct code_access *access;
    enum patching patching;
    uint8_t depends;
};

static bool is_placing(enum patching patching)
{
    return patching == CHECK_PATCHES || patching == PLACE_INDEPENDENT || patching == PLACE_DEPENDENT;
}

static bool is_in_pass(const struct pass *pass, const struct patch *patch)
{
    bool is_withdrawn = patch->flags & PATCH_WITHDRAWN;
    bool is_wanted =
        pass->patching == UNDO_WITHDRAWN_PATCHES ? is_withdrawn : !is_withdrawn || !is_placing(pass->patching);
    return is_wanted && (patch->flags & PATCH_DEPENDS) == pass->depends && patch->length <= MAX_PATCH;
}

static long change_stretch(const struct pass *pass, const struct patch *first, const struct patch *last)
{
    while (first <= last && !is_in_pass(pass, first))
        first++;
    while (last > first && !is_in_pass(pass, last))
        last--;
    if (first > last)
        return 0;
    bool places = is_placing(pass->patching);
    uint64_t size = last->address + last->length - first->address;
    if (size > sizeof stretch || !pass->access->read(pass->access, stretch, first->address, size))
        return places ? -ESTALE : 0;
    bool has_changed = false;
    for (const struct patch *patch = first; patch <= last; patch++) {
        uint64_t offset = patch->address - first->address;
        if (!is_in_pass(pass, patch) || offset >= LONGEST_STRETCH)
            continue;
        bool is_expected = same_bytes(stretch + offset, places ? patch->original : patch->replacement, patch->length);
        if (places && !is_expected)
            return -ESTALE;
        if (is_expected)
            copy_bytes(stretch + offset, places ? patch->replacement : patch->original, patch->length);
        has_changed |= is_expected;
    }
    bool writes = has_changed && pass->patching != CHECK_PATCHES;
    return writes ? pass->access->write(pass->access, first->address, stretch, size) : 0;
}

static bool are_together(const struct patch *first, const struct patch *second, uint64_t reach)
{
    return second->address - first->address < reach;
}

// An island may lie in the instructions that the patch before it displaces. So they go in by rising address.
static long pass_upwards(const struct pass *pass, const struct patch *patches, uint64_t count)
{
    long error = 0;
    for (const struct patch *first = patches, *last; !error && first < patches + count; first = last + 1) {
        last = first;
        while (last + 1 < patches + count && are_together(last, last + 1, WIDEST_GAP) &&
               are_together(first, last + 1, LONGEST_STRETCH))
            last++;
        error = change_stretch(pass, first, last);
    }
    return error;
}

static long pass_downwards(const struct pass *pass, const struct patch *patches, uint64_t count)
{
    long error = 0;
    for (const struct patch *end = patches + count, *first; !error && end > patches; end = first) {
        first = end - 1;
        while (first > patches && are_together(first - 1, first, WIDEST_GAP) &&
               are_together(first - 1, end - 1, LONGEST_STRETCH))
            first--;
        error = change_stretch(pass, first, end - 1);
    }
    return error;
}

long change_patches(const struct code_access *access, const struct patch_set *set, enum patching patching)
{
    struct pass independent = {access, patching, 0};
    struct pass dependent = {access, patching, PATCH_DEPENDS};
    if (patching == PLACE_INDEPENDENT || patching == PLACE_DEPENDENT)
        return pass_upwards(patching == PLACE_DEPENDENT ? &dependent : &independent, set->patches, set->patch_count);
    if (patching == UNDO_DEPENDENT)
        return pass_downwards(&dependent, set->patches, set->patch_count);
    if (patching == CHECK_PATCHES)
        return pass_upwards(&independent, set->patches, set->patch_count)
                   ?: pass_upwards(&dependent, set->patches, set->patch_count);
    return pass_downwards(&dependent, set->patches, set->patch_count)
               ?: pass_downwards(&independent, set->patches, set->patch_count);
}

const struct patch *patch_at(const struct patch_set *set, uint64_t address)
{
    uint64_t low = 0;
    for (uint64_t high = set->patch_count; low < high;) {
        uint64_t middle = (low + high) / 2;
        if (set->patches[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < set->patch_count && set->patches[low].address == address ? &set->patches[low] : NULL;
}

// The guardian reads these tables from the program's memory, so an index is not trusted.
static const struct point *entrance(const struct patch_set *set, uint64_t index)
{
    return &set->points[min(set->entrances[index], set->point_count - 1)];
}

uint64_t entrance_for(const struct patch_set *set, uint64_t address, uint32_t kinds)
{
    int64_t wanted = (int64_t)(address - set->code_start);
    uint64_t count = set->point_count > 0 ? set->entrance_count : 0;
    uint64_t low = 0;
    for (uint64_t high = count; low < high;) {
        uint64_t middle = (low + high) / 2;
        if (entrance(set, middle)->program < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && entrance(set, low)->program == wanted; low++)
        if (kinds >> kind_of(entrance(set, low)) & 1)
            return code_address_of(set, entrance(set, low));
    return 0;
}
