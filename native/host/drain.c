// Finds how far threads have filled their blocks, and gives back those that have been packed. A hot thread fills one in
// 4 microseconds, which JavaScript needed for this alone. The program can write to the buffer, so nothing is trusted.
#include "pool.h"

enum {
    WORD = 8,
    HEADERS_PREFETCHED = 8,
    // More than one thread writes while another waits for its turn on a processor.
    RECENT_BYTES = 16 << 20,
};

static struct writer *writer_of(const struct pool *pool, const struct taken_block *block)
{
    return (struct writer *)(pool->buffer + pool->layout.writers) + block->writer;
}

static uint64_t length_by_cursor(const struct pool *pool, const struct taken_block *block)
{
    const struct writer *writer = writer_of(pool, block);
    uint64_t cursor = settled_cursor(writer, speculation_in(pool->buffer, &pool->layout, block->writer));
    return (uint64_t)writer + cursor - (uint64_t)header_of(pool, block->span);
}

// The order of these loads matters: a writer's cursor leaves a block only after the block is closed.
static bool refresh(const struct pool *pool, struct taken_block *block, struct cursor *cursor,
                    const struct root_ids *roots)
{
    const struct block *header = header_of(pool, block->span);
    bool was_seen = cursor->tid != 0;
    if (!was_seen) {
        cursor->tid = LOAD(header->tid);
        block->writer = LOAD(header->writer) % pool->layout.writer_count;
        cursor->pid = recorded_pid(roots, block->writer, LOAD(header->pid));
    }
    if (cursor->tid == 0 || block->is_closed)
        return true;
    // Reading the cursor takes its cache line from a running thread, so it is read only where it is needed.
    uint64_t written = LOAD(header->used) ? 0 : length_by_cursor(pool, block);
    uint32_t used = LOAD(header->used);
    uint64_t length = used ? used : written;
    uint64_t end = start_of(pool, block->span) + length;
    bool is_in_block =
        length % WORD == 0 && length <= (uint64_t)block->span.units * pool->layout.block_size && end >= cursor->end;
    if (is_in_block)
        cursor->end = end;
    block->is_closed = used != 0;
    if (was_seen && !block->is_closed)
        end_burst(writer_of(pool, block), speculation_in(pool->buffer, &pool->layout, block->writer));
    return is_in_block || !block->is_closed;
}

// Brings the cursors up to date. Gives their number, or -1 where the buffer makes no sense.
int refresh_cursors(struct pool *pool, const struct root_ids *roots)
{
    if (!adopt_taken_blocks(pool))
        return -1;
    pool->finished = 0;
    for (uint32_t index = 0; index < pool->taken_count; index++) {
        if (index + HEADERS_PREFETCHED < pool->taken_count)
            __builtin_prefetch(header_of(pool, pool->taken[index + HEADERS_PREFETCHED].span));
        if (!refresh(pool, &pool->taken[index], &pool->cursors[index], roots))
            return -1;
    }
    return (int)pool->taken_count;
}

uint32_t bytes_to_pack(const struct pool *pool)
{
    uint32_t bytes = 0;
    for (uint32_t index = 0; index < pool->taken_count; index++)
        bytes += pool->cursors[index].end - pool->cursors[index].position;
    return bytes;
}

// Those that have taken a block lately, and have not had it packed.
uint32_t count_busy_threads(const struct pool *pool)
{
    bool is_counted[WRITER_COUNT] = {0};
    uint32_t count = 0;
    uint32_t recent_turns = RECENT_BYTES / pool->layout.block_size;
    for (uint32_t index = 0; index < pool->taken_count; index++) {
        const struct taken_block *block = &pool->taken[index];
        if (pool->cursors[index].tid == 0 || pool->seen - block->turn > recent_turns)
            continue;
        count += !is_counted[block->writer % WRITER_COUNT];
        is_counted[block->writer % WRITER_COUNT] = true;
    }
    return count;
}

// Says whether it has been given back.
static bool release_if_finished(struct pool *pool, uint32_t index)
{
    struct taken_block *block = &pool->taken[index];
    if (block->span.units > 0 && block->is_closed && pool->cursors[index].position == pool->cursors[index].end) {
        release_span(pool, block->span);
        block->span.units = 0;
    }
    return block->span.units == 0;
}

// A pass through a full buffer is long, and threads may be waiting for the blocks that it has finished with.
void release_oldest(struct pool *pool)
{
    while (pool->finished < pool->taken_count &&
           (!pool->taken[pool->finished].is_closed || release_if_finished(pool, pool->finished)))
        pool->finished++;
}

// Gives the number of blocks that are still taken.
uint32_t end_pass(struct pool *pool)
{
    uint32_t kept = 0;
    for (uint32_t index = 0; index < pool->taken_count; index++) {
        if (release_if_finished(pool, index))
            continue;
        pool->taken[kept] = pool->taken[index];
        pool->cursors[kept++] = pool->cursors[index];
    }
    return pool->taken_count = kept;
}

// Sets each writer's limit to zero, so that its next hit changes its block.
void recall_blocks(struct pool *pool)
{
    for (uint32_t index = 0; index < pool->taken_count; index++) {
        struct taken_block *block = &pool->taken[index];
        block->is_recalled = pool->cursors[index].tid != 0 && !block->is_closed;
        if (block->is_recalled)
            STORE(writer_of(pool, block)->limit, 0);
    }
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

// Some time after the recall, a writer that is not busy can add nothing more to its block, which is then closed for it.
void close_recalled_blocks(struct pool *pool)
{
    for (uint32_t index = 0; index < pool->taken_count; index++) {
        const struct taken_block *block = &pool->taken[index];
        struct writer *writer = writer_of(pool, block);
        if (!block->is_recalled || (LOAD(writer->owner) & WRITER_BUSY) || LOAD(writer->limit) != 0)
            continue;
        uint32_t length = length_by_cursor(pool, block);
        uint64_t lease = (uint64_t)block->turn << LEASE_BLOCK_BITS | (block->span.index + 1);
        if (SWAP_IF(writer->lease, lease, 0))
            STORE(header_of(pool, block->span)->used, length);
    }
}
