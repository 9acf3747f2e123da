// What the host hands to `pack_records`. tools/describe.c hands these layouts to TypeScript.
#pragma once

#include <stdint.h>

// The records of one block that are still to be packed. Offsets are in bytes, from the start of the source.
struct cursor {
    uint32_t position;
    uint32_t end;
    uint32_t pid;
    uint32_t tid;
};

// A cursor in the heap that orders them by time.
struct queued {
    uint64_t ticks;
    struct cursor *cursor;
    // Its records have been searched for URLs up to here.
    uint64_t searched;
};

enum {
    NO_PLACES = INT32_MAX
};

struct probe_shape {
    uint32_t fixed_size;
    uint32_t max_size;
    // The first word of the body that may be an address in code, which the host must name. NO_PLACES for none.
    uint32_t places_from;
    // Every word from there on is a return address.
    uint32_t are_all_callers;
    // Its records in the current chunk.
    uint32_t count;
    // Where a stack shares the tail with other fields: the word that is its status, or else NO_PLACES, and a bit for
    // the status of each field that comes before it there.
    uint32_t stack_status;
    uint64_t earlier_statuses;
    // Its streams are masked from the next chunk on, since its words have packed badly as differences.
    uint32_t wants_masks;
    // A bit for each word that was last seen to be a counter.
    uint32_t counters;
};

enum pack_result {
    PACKED_ALL,
    CHUNK_FULL,
    // The last record packed has addresses in code that may not have been seen before.
    NEW_STACK,
    RECORD_UNSOUND,
    // The records of `stopped_at` have a URL, which the host must look at before they are packed.
    FOUND_URL,
};

// Two readings of the time-stamp counter and of the run's clock. Records stamped after the second are left.
struct interval {
    uint64_t from_ticks;
    uint64_t from_time;
    uint64_t to_ticks;
    uint64_t to_time;
};

enum {
    STREAM_SLOTS = 1 << 15,
    HISTORY_WORDS = 1 << 20,
    KNOWN_BITS = 17,
    TAIL_BITS = 14,
    // A chunk ends once its masked bodies have this many words, since a byte can stand for any number.
    MOST_MASKED_WORDS = 1 << 19,
    RECENT_BITS = 12,
    RECENT_WORDS = 1 << RECENT_BITS,
};

// The records of one probe on one thread, within one chunk. Each is stored as its difference from an earlier one.
struct stream {
    // One more than the chunk that it belongs to, so that a new chunk needs no clearing.
    uint32_t chunk;
    uint32_t probe;
    uint32_t pid;
    uint32_t tid;
    uint32_t index;
    // Where its last body is in the history, and how many words that has.
    uint32_t history;
    uint32_t length;
    uint32_t is_masked;
    // A bit for each word that is a counter, and where the `struct counter`s are in the history.
    uint32_t counters;
    uint32_t first_counter;
    // As its probe's shape has them.
    uint32_t fixed_words;
    uint32_t most_words;
    uint32_t last_mask;
    // The chunk and the index, with room under them for a length.
    uint64_t name;
    // The stream of the same thread that came next the last time.
    struct stream *successor;
};

// The last record of a stream whose tail had a certain digest. The next such record probably differs little from it.
struct tail {
    uint64_t digest;
    // The stream's name, plus the body's length.
    uint64_t owner;
    uint32_t row;
    uint32_t history;
};

// It starts as zeros.
struct packer {
    struct interval interval;
    uint64_t first_time;
    uint64_t last_time;
    uint32_t probe_count;
    uint32_t cursor_count;
    uint32_t chunk_size;
    // Of the chunk so far. The host sets this to zero to start another.
    uint32_t chunk_bytes;
    // What the chunk's records took before they were packed.
    uint32_t record_bytes;
    // Where the last record packed is in the source.
    uint32_t last_record;
    uint32_t stops_at_urls;
    struct cursor stopped_at;

    uint32_t chunk;
    uint32_t stream_count;
    uint32_t history_used;
    uint32_t current_slot;
    uint32_t rows;
    uint32_t masked_words;
    uint64_t recent[RECENT_WORDS];
    struct tail tails[1 << TAIL_BITS];
    struct stream streams[STREAM_SLOTS];
    uint64_t history[HISTORY_WORDS];
    // Digests of the stacks and callers that the host has been shown. One may displace another, which is then shown
    // again.
    uint64_t known[1 << KNOWN_BITS][2];
};
