#include "breakpoints.h"

#include <linux/mman.h>

enum {
    TRAP = 0xcc,
    BYTE_BITS = 8,
    // Code is copied in stretches of up to this size.
    LONGEST_STRETCH = 64 * PAGE_SIZE
};

#define FOR_EACH_TABLE(table)                                                                                          \
    for (struct patch_set *set = settings.patch_sets; set; set = set->next)                                            \
        for (struct breakpoints * (table) = set->breakpoints; (table) < set->breakpoints + set->breakpoint_tables;     \
             (table)++)

// For the one thread that lays or lifts.
static uint8_t stretch_copy[LONGEST_STRETCH] LARGE_TABLE;

// The last resort needs no right to write: the kernel forgets the process's own copy of the code, with all our changes
// to it, and reads the file again. The first advice is for locked memory too, and is new in Linux 5.18.
static void revert_to_file(const struct breakpoints *table)
{
    if (SYSTEM_CALL(__NR_madvise, table->mapping.start, table->mapping.size, MADV_DONTNEED_LOCKED) != 0)
        SYSTEM_CALL(__NR_madvise, table->mapping.start, table->mapping.size, MADV_DONTNEED);
}

static uint64_t address_of(const struct breakpoints *table, uint64_t index)
{
    return table->base + table->offsets[index];
}

// The number of the first one that is at this address or after it.
static uint64_t first_from(const struct breakpoints *table, uint64_t address)
{
    uint64_t low = 0;
    for (uint64_t high = table->count; low < high;) {
        uint64_t middle = (low + high) / 2;
        if (address_of(table, middle) < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// The code that holds the one-shot breakpoints `first` up to `end`. It is in `stretch_copy`, unless it has been
// unmapped.
struct stretch {
    uint64_t start;
    uint64_t length;
    uint64_t first;
    uint64_t end;
    bool is_mapped;
};

static bool next_stretch(const struct breakpoints *table, struct stretch *stretch)
{
    if (stretch->end == table->count)
        return false;
    stretch->first = stretch->end;
    stretch->start = address_of(table, stretch->first);
    stretch->end = first_from(table, stretch->start + LONGEST_STRETCH);
    stretch->length = address_of(table, stretch->end - 1) + 1 - stretch->start;
    stretch->is_mapped = copy_by_kernel(stretch_copy, stretch->start, stretch->length);
    return true;
}

// How many are on something other than the program's byte, and than `allowed`.
static uint64_t count_strangers(const struct breakpoints *table, int allowed)
{
    uint64_t strangers = 0;
    for (struct stretch stretch = {0}; next_stretch(table, &stretch);) {
        for (uint64_t index = stretch.first; index < stretch.end; index++) {
            uint8_t found = stretch_copy[address_of(table, index) - stretch.start];
            bool is_known = table->originals[index] == TRAP || found == table->originals[index] || found == allowed;
            strangers += !stretch.is_mapped || !is_known;
        }
    }
    return strangers;
}

static void set_bit(const struct breakpoints *table, uint64_t bit)
{
    __atomic_fetch_or(&table->tripped[bit / BYTE_BITS], 1 << bit % BYTE_BITS, __ATOMIC_RELAXED);
}

static bool has_tripped(const struct breakpoints *table, uint64_t index)
{
    uint64_t bit = table->first_bit + index;
    return LOAD(table->tripped[bit / BYTE_BITS]) >> bit % BYTE_BITS & 1;
}

// One that has gone off in another process, or in an earlier load of its library, has nothing more to tell.
static uint8_t when_laid(const struct breakpoints *table, uint64_t index, uint8_t found)
{
    return table->originals[index] == TRAP || has_tripped(table, index) ? found : TRAP;
}

static uint8_t when_lifted(const struct breakpoints *table, uint64_t index, uint8_t found)
{
    return found == TRAP ? table->originals[index] : found;
}

static long rewrite(const struct breakpoints *table, bool is_laying)
{
    long error = 0;
    for (struct stretch stretch = {0}; !error && next_stretch(table, &stretch);) {
        bool has_changed = false;
        for (uint64_t index = stretch.first; stretch.is_mapped && index < stretch.end; index++) {
            uint8_t *byte = &stretch_copy[address_of(table, index) - stretch.start];
            uint8_t wanted = is_laying ? when_laid(table, index, *byte) : when_lifted(table, index, *byte);
            has_changed |= wanted != *byte;
            *byte = wanted;
        }
        if (has_changed)
            error = write_code(&table->mapping, stretch.start, stretch_copy, stretch.length);
    }
    return error;
}

// The whole mapping is made writable once, or the kernel would keep the pages that never were as mappings of their own.
static long lay_table(struct breakpoints *table)
{
    enum {
        NO_BYTE = -1
    };
    if (count_strangers(table, NO_BYTE) > 0)
        return -ESTALE;
    bool is_writable = protect_code(&table->mapping, PROT_WRITE) == 0;
    table->is_laid = true;
    long error = rewrite(table, true);
    if (is_writable)
        protect_code(&table->mapping, 0);
    if (!error)
        set_bit(table, table->laid_bit);
    return error;
}

// Its library may have made way for another, which is left alone. A program that has patched itself still has most.
static long lift_table(struct breakpoints *table)
{
    // Under a filter that forbids the copy, all code would look unmapped.
    if (!copy_by_kernel(stretch_copy, (uint64_t)table, 1))
        return -EPERM;
    bool is_there = 2 * count_strangers(table, TRAP) <= table->count;
    long error = is_there ? rewrite(table, false) : 0;
    table->is_laid = error != 0;
    return error;
}

long lay_breakpoints(void)
{
    long first_error = 0;
    FOR_EACH_TABLE(table)
    {
        long error = table->is_laid || set->is_retired ? 0 : lay_table(table);
        first_error = first_error ? first_error : error;
    }
    return first_error;
}

long lift_breakpoints(void)
{
    long first_error = 0;
    FOR_EACH_TABLE(table)
    {
        long error = table->is_laid ? lift_table(table) : 0;
        first_error = first_error ? first_error : error;
    }
    return first_error;
}

static void go_off(const struct breakpoints *table, uint64_t index)
{
    // A child that is not followed does not have the buffer.
    bool has_buffer = settings.follows_forks ? join_run() : LOAD(gate.writers);
    if (has_buffer)
        set_bit(table, table->first_bit + index);
    const volatile uint8_t *code = (const uint8_t *)address_of(table, index);
    // Another thread may have been first.
    if (*code != TRAP || write_code(&table->mapping, (uint64_t)code, &table->originals[index], 1) == 0)
        return;
    if (has_buffer)
        set_bit(table, table->dropped_bit);
    if (table->is_as_in_file)
        revert_to_file(table);
    // Then the thread traps again, and so waits.
    if (*code == TRAP)
        nap(MILLISECOND);
}

bool take_breakpoint(uint64_t address)
{
    FOR_EACH_TABLE(table)
    {
        if (address - table->mapping.start >= table->mapping.size)
            continue;
        uint64_t index = first_from(table, address);
        if (index == table->count || address_of(table, index) != address || table->originals[index] == TRAP)
            continue;
        go_off(table, index);
        return true;
    }
    return false;
}
