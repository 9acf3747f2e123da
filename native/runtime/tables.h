// Each thread's own variables and aggregations. Only that thread changes them, so there is no lock.
#pragma once

#include "../common/tables.h"
#include "runtime.h"

#pragma GCC visibility push(hidden)

// A key's first word says whose key it is. A variable of a script has its number there, and a state variable this more.
static const uint64_t STATE_VARIABLE_KEY = 1UL << 32;

static inline void *in_tables(uint32_t offset)
{
    return (uint8_t *)(settings.tables + 1) + offset;
}

static inline uint32_t offset_in_tables(const void *place)
{
    return (uint32_t)((const uint8_t *)place - (const uint8_t *)(settings.tables + 1));
}

// Every processor with FSGSBASE has this instruction, which takes three cycles a word.
static inline uint32_t hash_of(const uint64_t *key, uint64_t words)
{
    uint64_t hash = 0;
    for (uint64_t index = 0; index < words; index++)
        __asm__("crc32q %1, %0" : "+r"(hash) : "rm"(key[index]));
    return hash;
}

static inline bool has_key(const struct row *row, const uint64_t *key, uint64_t words)
{
    if (row->key_words != words)
        return false;
    for (uint64_t index = 0; index < words; index++)
        if (row->words[index] != key[index])
            return false;
    return true;
}

// The slot of the row with that key, or null.
static inline uint32_t *find_slot(struct table table, const uint64_t *key, uint64_t words, uint32_t hash)
{
    uint32_t *slots = in_tables(table.slots);
    for (uint32_t index = hash & table.mask; table.slots && slots[index]; index = (index + 1) & table.mask) {
        const struct row *row = in_tables(slots[index]);
        if (row->hash == hash && has_key(row, key, words))
            return &slots[index];
    }
    return NULL;
}

// These give null or false where the arena is full.
struct row *allocate_row(struct arena *arena, uint64_t size);
bool make_room(struct table *table, struct arena *arena);
// After `make_room`.
void insert_row(struct table *table, struct row *row, const uint64_t *key, uint64_t words, uint32_t hash);
void remove_slot(struct table *table, const uint32_t *slot);

// Of the calling thread, whose writer this is. Null where there is no room.
struct thread_memory *own_memory(struct writer *writer);
void free_variables(struct thread_memory *own);
bool swap_goroutine_variables(struct thread_memory *own, uint64_t address, uint64_t id);
// How many words hold the value at `from`: a text of up to `limit` bytes, or with no limit one word.
uint64_t words_of_value(const struct text_value *from, uint64_t limit);

#pragma GCC visibility pop
