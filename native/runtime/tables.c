#include "tables.h"

enum {
    FIRST_SLOTS = 16,
    // The slots that a table outgrows are not used again, so it grows in long steps.
    GROWTH = 4,
};

struct row *allocate_row(struct arena *arena, uint64_t size)
{
    size = (size + ROW_ALIGNMENT - 1) & -(uint64_t)ROW_ALIGNMENT;
    if (LOAD(arena->used) > arena->size)
        return NULL;
    uint64_t start = __atomic_fetch_add(&arena->used, size, __ATOMIC_RELAXED);
    if (start + size > arena->size)
        return NULL;
    struct row *row = in_tables(arena->start + start);
    row->size = size;
    return row;
}

static void place_row(struct table table, const struct row *row)
{
    uint32_t *slots = in_tables(table.slots);
    uint32_t index = row->hash & table.mask;
    // The bound is for a hit that has lost the buffer, and so shares its table with others.
    for (uint32_t tried = 0; slots[index] && tried <= table.mask; tried++)
        index = (index + 1) & table.mask;
    slots[index] = offset_in_tables(row);
}

bool make_room(struct table *table, struct arena *arena)
{
    struct table old = *table;
    uint64_t capacity = old.slots ? old.mask + 1UL : 0;
    if (2 * (old.count + 1UL) <= capacity)
        return true;
    uint64_t grown = max(FIRST_SLOTS, GROWTH * capacity);
    struct row *holder = allocate_row(arena, sizeof *holder + grown * sizeof(uint32_t));
    if (!holder)
        return false;
    struct table new = {offset_in_tables(holder->words), grown - 1, old.count};
    const uint32_t *slots = in_tables(old.slots);
    for (uint64_t index = 0; index < capacity; index++)
        if (slots[index])
            place_row(new, in_tables(slots[index]));
    *table = new;
    return true;
}

void insert_row(struct table *table, struct row *row, const uint64_t *key, uint64_t words, uint32_t hash)
{
    copy_bytes(row->words, key, words * WORD);
    row->hash = hash;
    row->key_words = words;
    place_row(*table, row);
    table->count++;
}

// Each later row that the gap would hide from its search moves into it.
void remove_slot(struct table *table, const uint32_t *slot)
{
    uint32_t *slots = in_tables(table->slots);
    uint32_t mask = table->mask;
    uint32_t gap = (slot - slots) & mask;
    for (uint32_t next = (gap + 1) & mask; next != gap && slots[next]; next = (next + 1) & mask) {
        const struct row *row = in_tables(slots[next]);
        if (((next - row->hash) & mask) < ((next - gap) & mask))
            continue;
        slots[gap] = slots[next];
        gap = next;
    }
    slots[gap] = 0;
    table->count--;
}
