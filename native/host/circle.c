// Copies records out of the blocks of a circular run, which threads may write over at any moment. The program can write
// to the buffer, so nothing is trusted.
#include "../common/circle.h"
#include "pool.h"

#include <string.h>

enum {
    WORD = 8
};

struct reading {
    uint8_t *buffer;
    const struct buffer_layout *layout;
    const struct root_ids *roots;
    // Records that are stamped later are left.
    uint64_t until;
    uint8_t *copy;
};

static struct circle *circle_in(uint8_t *buffer, const struct buffer_layout *layout)
{
    return (struct circle *)(buffer + layout->circle);
}

// How many of the bytes are those of records that are stamped no later than `until`.
static uint64_t size_until(const uint8_t *records, uint64_t size, uint64_t until)
{
    for (uint64_t at = 0; at + sizeof(struct record) <= size;) {
        const struct record *record = (const struct record *)(records + at);
        if (record->ticks > until)
            return at;
        at += record->length < sizeof *record ? size : record->length;
    }
    return size;
}

// Copies a block's unread records to the cursor's position. Says whether there were any that no thread wrote over.
static bool copy_block(const struct reading *reading, uint32_t index, struct cursor *cursor)
{
    const struct buffer_layout *layout = reading->layout;
    struct circle *circle = circle_in(reading->buffer, layout);
    uint64_t *shared = &circle->states[index].word;
    union block_state state = {LOAD(*shared)};
    if (state.read < BLOCK_FIRST_RECORD || state.read == state.end)
        return false;
    uint64_t room = (uint64_t)layout->block_count * layout->block_size;
    uint64_t offset = (uint64_t)index * layout->block_size;
    const struct block *header = (const struct block *)(reading->buffer + layout->blocks + offset);
    uint32_t number = LOAD(header->writer) % layout->writer_count;
    struct writer *writer = (struct writer *)(reading->buffer + layout->writers) + number;
    struct speculation *speculation = speculation_in(reading->buffer, layout, number);
    cursor->tid = LOAD(header->tid);
    cursor->pid = recorded_pid(reading->roots, number, LOAD(header->pid));

    // The order of these loads matters: a writer's cursor leaves a block only after the block is closed.
    uint64_t written = state.end ? 0 : (uint64_t)writer + settled_cursor(writer, speculation) - (uint64_t)header;
    union block_state now = {LOAD(*shared)};
    if (!now.end && state.read > BLOCK_FIRST_RECORD)
        end_burst(writer, speculation);
    uint64_t start = state.read * WORD;
    uint64_t end = now.end ? (uint64_t)now.end * WORD : written;
    if (end <= start || end > room - offset || end - start > room - cursor->position)
        return false;
    uint8_t *copy = memcpy(reading->copy + cursor->position, (const uint8_t *)header + start, end - start);
    bool is_all_due = now.end && LOAD(times_of(circle, layout->block_count, index)->closed_ticks) <= reading->until;
    uint64_t size = is_all_due ? end - start : size_until(copy, end - start, reading->until);
    cursor->end = cursor->position + size;

    for (; now.generation == state.generation && now.read == state.read; now.word = LOAD(*shared)) {
        union block_state read = now;
        read.read += size / WORD;
        if (SWAP_IF(*shared, now.word, read.word))
            return size > 0;
    }
    return false;
}

// `copy` is as large as all the blocks, and `cursors` has room for one a block. Gives the number of cursors.
uint32_t copy_from_circle(uint8_t *buffer, const struct buffer_layout *layout, const struct root_ids *roots,
                          uint32_t units, uint64_t until, uint8_t *copy, struct cursor *cursors)
{
    struct reading reading = {buffer, layout, roots, until, copy};
    // The blocks that are just ahead of the hand are the next to be written over.
    uint32_t oldest = LOAD(circle_in(buffer, layout)->hand) % (layout->block_count / units) * units;
    uint32_t count = 0;
    for (uint32_t step = 0; step < layout->block_count; step++) {
        struct cursor cursor = {.position = count > 0 ? cursors[count - 1].end : 0};
        if (copy_block(&reading, (oldest + step) % layout->block_count, &cursor))
            cursors[count++] = cursor;
    }
    return count;
}

// Makes unread again what has been read since the states were as `saved`, which was after a pass at `ticks`.
void rewind_circle(uint8_t *buffer, const struct buffer_layout *layout, const union block_state *saved, uint64_t ticks)
{
    struct circle *circle = circle_in(buffer, layout);
    for (uint32_t index = 0; index < layout->block_count; index++) {
        union block_state state, rewound;
        do {
            rewound.word = state.word = LOAD(circle->states[index].word);
            bool was_open = saved[index].generation == state.generation && saved[index].read >= BLOCK_FIRST_RECORD;
            rewound.read = was_open ? saved[index].read : BLOCK_FIRST_RECORD;
        } while (state.read >= BLOCK_FIRST_RECORD && !SWAP_IF(circle->states[index].word, state.word, rewound.word));
    }
    if (circle->reused_until > ticks)
        circle->overwritten_until = circle->reused_until;
}
