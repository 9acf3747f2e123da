#pragma once

#include "../common/speculation.h"
#include "runtime.h"

// `lease` is as in `struct writer`, but with the block's generation in its high half. `length` is in bytes.
void close_in_circle(uint64_t lease, uint64_t length);
// Gives the lease on a block whose header is still to be filled in, or zero if none can be had just now.
uint64_t take_from_circle(void);
// Once the header is filled in, and the writer points into the block.
void open_in_circle(uint64_t lease);

static inline struct block *block_at(uint32_t index)
{
    return (struct block *)(settings.blocks + (uint64_t)(index % settings.block_count) * settings.block_size);
}

static inline struct speculation *speculation_of(const struct writer *writer)
{
    return settings.speculations ? settings.speculations + (writer - settings.writers) : NULL;
}

static inline uint64_t length_written(const struct writer *writer, const struct block *block)
{
    return (uint64_t)writer + settled_cursor(writer, speculation_of(writer)) - (uint64_t)block;
}
