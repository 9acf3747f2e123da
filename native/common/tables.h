// Where threads keep variables and aggregations: the end of the shared buffer. Every offset here counts from the
// end of `struct tables`, since each process has the buffer at an address of its own.
#pragma once

#include "layout.h"

enum {
    // So that two threads never write to one cache line.
    ROW_ALIGNMENT = 64,
    // A variable's row is ROW_ALIGNMENT times a power of two below this.
    ROW_CLASSES = 16,
};

// Memory that is handed out from its start, and that is zero until then.
struct arena {
    uint32_t start;
    uint32_t size;
    // It may pass `size`.
    uint64_t used;
    // Updates that found no room.
    uint64_t drops;
} OWN_CACHE_LINE;

struct tables {
    // Its lowest bit selects the arena that threads aggregate in. The host raises it, and then takes the other's rows.
    uint32_t epoch;
    // How many threads and processes have been started, and one more.
    uint32_t births;
    // Of a thread's memory, and of the variables at its end.
    uint32_t thread_size;
    uint32_t scalars_size;
    // The root of the tree in which goroutines keep their variables, or zero.
    uint32_t goroutines;
    uint64_t thread_count OWN_CACHE_LINE;
    // Goes round the threads' memory, in search of one whose thread has ended.
    uint64_t searched;
    // Its first `thread_size` bytes are for hits that have lost the buffer, and so find every offset to be zero.
    struct arena threads;
    struct arena variables;
    struct arena aggregations[2];
};

// Its key and then its value follow. With no key it is no row, but the slots of a table.
struct row {
    uint32_t size;
    uint32_t key_words;
    // While a variable's row is free: the next that is.
    uint32_t hash;
    // Of an aggregation: whose hits it has.
    uint32_t writer;
    int32_t pid;
    uint32_t tid;
    uint64_t words[];
};

// A hash table with linear probing, which one thread owns. A slot is the offset of a row, or zero.
struct table {
    uint32_t slots;
    uint32_t mask;
    uint32_t count;
};

// It stays with a writer, until a new thread takes it over from one that has ended. A probe's locals and a script's
// variables follow it.
struct thread_memory {
    // No two threads of a run have the same. A thread takes the memory over by swapping this for zero.
    uint64_t serial;
    // Zero until this hit has read the clock.
    uint64_t ticks;
    uint32_t tid;
    int32_t pid;
    uint32_t writer;
    // The host takes no rows of `epoch` while this is set.
    uint32_t is_aggregating;
    uint32_t epoch;
    struct table aggregations;
    struct table variables;
    uint32_t free_rows[ROW_CLASSES];
} OWN_CACHE_LINE;

// The value of an aggregation's row. It is cut after the last member that is in use.
struct totals {
    uint64_t count;
    // Of 128 bits, lowest first. The least or greatest value takes the first word.
    uint64_t sum[2];
    uint64_t squares[3];
};

// A text of a probe's own: its length, then its bytes, with zeros up to a whole word.
struct text_value {
    // Negative where the text was unreadable.
    int64_t length;
    uint64_t words[];
};
