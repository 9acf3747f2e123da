// What registers held when a function was entered, kept by the frame's address until another call takes its place.
// The table is shared by all threads without a lock: a torn or replaced entry fails its check, and reads as missing.
#include "entry_values.h"

enum {
    ENTRY_BITS = 17,
    // Frames that are close together get entries that are, so that few pages are touched.
    FRAME_ALIGNMENT_BITS = 4,
    STACK_REGION_BITS = 16,
    SLOT_SHIFT = 47,
};

struct entry {
    uint64_t value;
    uint64_t check;
};

static struct entry entries[1 << ENTRY_BITS] LARGE_TABLE;

static uint64_t scramble(uint64_t word)
{
    word *= GOLDEN_RATIO;
    return (word ^ word >> 32) * GOLDEN_RATIO;
}

static struct entry *entry_for(uint64_t frame, uint64_t slot)
{
    uint64_t start = scramble(frame >> STACK_REGION_BITS ^ slot << SLOT_SHIFT) >> (64 - ENTRY_BITS);
    return &entries[(start + (frame >> FRAME_ALIGNMENT_BITS)) % (1 << ENTRY_BITS)];
}

static uint64_t check_for(uint64_t frame, uint64_t slot, uint64_t value)
{
    return frame ^ slot << SLOT_SHIFT ^ scramble(value);
}

// A slot stands for one register of one function.
void remember_entry_value(uint64_t frame, uint64_t slot, uint64_t value)
{
    struct entry *entry = entry_for(frame, slot);
    STORE(entry->value, value);
    STORE(entry->check, check_for(frame, slot, value));
}

struct outcome recall_entry_value(uint64_t frame, uint64_t slot)
{
    struct entry *entry = entry_for(frame, slot);
    uint64_t value = LOAD(entry->value);
    return (struct outcome){value, LOAD(entry->check) == check_for(frame, slot, value)};
}
