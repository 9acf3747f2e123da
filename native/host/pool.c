// Keeps the ring of free blocks filled, and learns from it which blocks threads have taken.
#include "pool.h"

static struct control *control_of(const struct pool *pool)
{
    return (struct control *)pool->buffer;
}

static void give(struct pool *pool, struct span span)
{
    uint32_t slot = pool->given & (pool->layout.ring_length - 1);
    *header_of(pool, span) = (struct block){.capacity = (uint64_t)span.units * pool->layout.block_size};
    ((uint32_t *)(pool->buffer + pool->layout.ring))[slot] = span.index;
    pool->ring[slot] = span;
    STORE(control_of(pool)->given, ++pool->given);
}

void release_span(struct pool *pool, struct span span)
{
    uint32_t units = span.index & pool->large_units ? pool->large_units : pool->units;
    uint32_t first = span.index & -units;
    uint32_t free = pool->joining[first] + span.units;
    pool->joining[first] = free < units ? free : 0;
    if (free >= units)
        give(pool, (struct span){first, free});
}

// Gives false where more seem to have been taken than were given.
static bool adopt_until(struct pool *pool, uint32_t taken)
{
    if (taken - pool->seen > pool->given - pool->seen)
        return false;
    for (; pool->seen != taken; pool->seen++) {
        struct span span = pool->ring[pool->seen & (pool->layout.ring_length - 1)];
        uint32_t first_record = start_of(pool, span) + sizeof(struct block);
        pool->cursors[pool->taken_count] = (struct cursor){.position = first_record, .end = first_record};
        pool->taken[pool->taken_count++] = (struct taken_block){.span = span, .turn = pool->seen};
    }
    return true;
}

bool adopt_taken_blocks(struct pool *pool)
{
    return adopt_until(pool, LOAD(control_of(pool)->taken));
}

uint64_t size_of_pool(const struct buffer_layout *layout)
{
    return sizeof(struct pool) + layout->ring_length * sizeof(struct span) +
           layout->block_count * (sizeof(uint32_t) + sizeof(struct taken_block));
}

// `pool` is zeroed memory of that size, and `cursors` has room for one a block. Neither may move.
void begin_pool(struct pool *pool, uint8_t *buffer, const struct buffer_layout *layout, struct cursor *cursors)
{
    *pool = (struct pool){.layout = *layout, .units = 1, .large_units = 1, .cursors = cursors};
    pool->buffer = buffer;
    pool->ring = (struct span *)(pool + 1);
    pool->joining = (uint32_t *)(pool->ring + layout->ring_length);
    pool->taken = (struct taken_block *)(pool->joining + layout->block_count);
    for (uint32_t index = 0; index < layout->block_count; index++)
        give(pool, (struct span){index, 1});
}

// From now on, blocks are as `struct pool` says of these two. Gives false where the ring makes no sense.
bool enlarge_blocks(struct pool *pool, uint32_t units, uint32_t large_units)
{
    uint32_t first_large = pool->given;
    pool->units = units;
    pool->large_units = large_units;
    for (uint32_t index = 0; index < pool->layout.block_count; index++) {
        struct span part = {index, pool->joining[index]};
        pool->joining[index] = 0;
        if (part.units > 0)
            release_span(pool, part);
    }
    // One at a time, so that threads find blocks in the ring all the while.
    for (uint32_t turn; (int32_t)((turn = LOAD(control_of(pool)->taken)) - first_large) < 0;) {
        if (!SWAP_IF(control_of(pool)->taken, turn, turn + 1))
            continue;
        if (!adopt_until(pool, turn) || !adopt_until(pool, turn + 1))
            return false;
        release_span(pool, pool->taken[--pool->taken_count].span);
    }
    return true;
}
