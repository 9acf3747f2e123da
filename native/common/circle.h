// The books on the blocks of a circular run, in the shared buffer. Threads go round the blocks and write over the
// oldest, without the host, which only copies records out. tools/describe.c hands these layouts to TypeScript.
#pragma once

#include "layout.h"

// One word, so that a single compare-and-swap settles whether the host read a record or a thread wrote over it.
union block_state {
    uint64_t word;
    struct {
        // How far the host has read, in words from the block's start, or else an `enum block_phase`.
        uint64_t read : 20;
        // Where the records end, in words too. Zero until the block is closed.
        uint64_t end : 20;
        // Counts the uses of the block.
        uint64_t generation : 24;
    };
};

enum block_phase {
    BLOCK_UNUSED,
    BLOCK_OPENING,
    // It has become part of a larger block, for good.
    BLOCK_JOINED,
    BLOCK_FIRST_RECORD = sizeof(struct block) / sizeof(uint64_t)
};

struct block_times {
    uint64_t closed_turn;
    uint64_t closed_ticks;
    // When its writer's limit was set to zero, if it has been.
    uint64_t recalled_ticks;
};

enum {
    COUNTED_PROBES = 1 << 20
};

struct circle {
    // How many blocks threads have looked at.
    uint64_t hand;
    // In ticks: no later record has been written over, and no later one that the host had not read.
    uint64_t reused_until;
    uint64_t overwritten_until;
    // In ticks too: the host's journal has every record until then. Zero where there is no journal.
    uint64_t committed_until;
    // Of each block from now on, as in host/pool.h.
    uint32_t units OWN_CACHE_LINE;
    // From the start of the buffer to the counters of tracepoint 0.
    uint32_t counters;
    // By probe: the tracepoint whose hits its records are.
    uint16_t tracepoints[COUNTED_PROBES];
    // One for each unit. As many `struct block_times` follow.
    union block_state states[];
};

static inline struct block_times *times_of(struct circle *circle, uint32_t block_count, uint32_t index)
{
    return (struct block_times *)(circle->states + block_count) + index;
}
