// Each thread adds to rows of its own. The host takes all the rows of one arena while threads go on in the other.
// The trampoline sets `is_aggregating` before it comes here, and adds to the totals that it is given.
#include "tables.h"

enum {
    WAIT_STEP = 100 * MICROSECOND,
};

// Says whether the host has given threads an empty arena.
static bool await_epoch(struct thread_memory *own)
{
    STORE(own->is_aggregating, false);
    while (settings.on_full == ON_FULL_WAIT && LOAD(settings.tables->epoch) == own->epoch && LOAD(gate.writers) &&
           run_goes_on())
        nap(WAIT_STEP);
    STORE(own->is_aggregating, true);
    return LOAD(settings.tables->epoch) != own->epoch;
}

// The caller has not found the row. It gives its own hash, and the bytes of totals that it needs. Null where there is
// no room.
struct totals *add_aggregation_row(struct thread_memory *own, const uint64_t *key, uint64_t words, uint32_t hash,
                                   uint64_t totals_size)
{
    struct arena *arena;
    do {
        uint32_t epoch = LOAD(settings.tables->epoch);
        if (own->epoch != epoch)
            own->aggregations = (struct table){0};
        STORE(own->epoch, epoch);
        arena = &settings.tables->aggregations[epoch % COUNT_OF(settings.tables->aggregations)];
        uint64_t size = sizeof(struct row) + words * WORD + totals_size;
        struct row *row = make_room(&own->aggregations, arena) ? allocate_row(arena, size) : NULL;
        if (row) {
            row->writer = own->writer;
            row->pid = own->pid;
            row->tid = own->tid;
            insert_row(&own->aggregations, row, key, words, hash);
            return (struct totals *)(row->words + words);
        }
    } while (await_epoch(own));
    // A trampoline takes a table of the present epoch to have slots.
    if (!own->aggregations.slots)
        STORE(own->epoch, 0);
    INCREMENT(arena->drops);
    if (settings.on_full == ON_FULL_STOP)
        request_stop(STOP_FULL);
    return NULL;
}

// For a key whose length varies. A trampoline looks for any other by itself.
struct totals *find_aggregation_row(struct thread_memory *own, const uint64_t *key, const uint64_t *key_end,
                                    uint64_t totals_size)
{
    uint64_t words = key_end - key;
    uint32_t hash = hash_of(key, words);
    uint32_t *slot = own->epoch == LOAD(settings.tables->epoch) ? find_slot(own->aggregations, key, words, hash) : NULL;
    if (!slot)
        return add_aggregation_row(own, key, words, hash, totals_size);
    return (struct totals *)(((struct row *)in_tables(*slot))->words + words);
}
