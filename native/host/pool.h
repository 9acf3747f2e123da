// The host's books on the blocks of the shared buffer. tools/describe.c hands `struct buffer_layout` to TypeScript.
#pragma once

#include "../common/speculation.h"
#include "pack.h"

#include <stdbool.h>
#include <stddef.h>

// Offsets and sizes in bytes, as host/tracer/buffer/shared-buffer.ts explains them.
struct buffer_layout {
    uint32_t writers;
    uint32_t writer_count;
    uint32_t ring;
    uint32_t ring_length;
    uint32_t circle;
    uint32_t blocks;
    uint32_t block_size;
    uint32_t block_count;
    uint64_t speculations;
};

static inline struct speculation *speculation_in(uint8_t *buffer, const struct buffer_layout *layout, uint32_t writer)
{
    return layout->speculations ? (struct speculation *)(buffer + layout->speculations) + writer : NULL;
}

// The ids by which a process that the run was given knows itself, and by which it is recorded.
struct root_ids {
    uint32_t inner;
    uint32_t outer;
};

static inline uint32_t recorded_pid(const struct root_ids *roots, uint32_t writer, uint32_t pid)
{
    struct root_ids root = roots[writer / WRITER_COUNT];
    return pid == root.inner ? root.outer : pid;
}

// For a writer whose block is open at a second look. A burst would have filled the block since the first.
// A thread that discards its records fills none, and says whether its burst goes on when it next arms its mark.
static inline void end_burst(struct writer *writer, struct speculation *speculation)
{
    if (!(LOAD(writer->limit) & LIMIT_IN_BURST))
        return;
    __atomic_fetch_and(&writer->limit, ~(uint64_t)LIMIT_IN_BURST, __ATOMIC_RELAXED);
    if (speculation)
        disarm(speculation);
}

// A block is one unit of the buffer at first. When larger records are to come, neighbouring units are joined.
struct span {
    uint32_t index;
    uint32_t units;
};

struct taken_block {
    // It has no units once it has been given back.
    struct span span;
    // How many blocks were taken before it.
    uint32_t turn;
    uint32_t writer;
    bool is_closed;
    bool is_recalled;
};

struct pool {
    uint8_t *buffer;
    struct buffer_layout layout;
    // Of each block from now on. A power of two, so that a smaller block lies within one larger.
    uint32_t units;
    // Likewise, and no fewer. Every other stretch of that many units is one block.
    uint32_t large_units;
    uint32_t given;
    uint32_t seen;
    // Our own copy of the ring, which the program cannot write to.
    struct span *ring;
    // By the index of a block that is being joined: how many of its units are free.
    uint32_t *joining;
    // Oldest first. Each has the cursor of the same index.
    struct taken_block *taken;
    struct cursor *cursors;
    uint32_t taken_count;
    // In this pass, the closed blocks before this one have been given back.
    uint32_t finished;
};

static inline uint32_t start_of(const struct pool *pool, struct span span)
{
    return pool->layout.blocks + span.index * pool->layout.block_size;
}

static inline struct block *header_of(const struct pool *pool, struct span span)
{
    return (struct block *)(pool->buffer + start_of(pool, span));
}

#pragma GCC visibility push(hidden)
void release_span(struct pool *pool, struct span span);
bool adopt_taken_blocks(struct pool *pool);
#pragma GCC visibility pop
