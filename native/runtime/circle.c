// How the threads of a circular run come by blocks. A hand goes round the buffer, and gives each block that has been
// closed for most of a lap. So the buffer always holds the newest records, however far behind the host is.
#include "circle.h"

#include "../common/circle.h"

enum {
    // A block that was closed more than this part of a lap after it was opened is left for one more lap.
    PARTS_OF_A_LAP = 8,
    // Long enough for any store that a thread made before a recall to have been seen.
    RECALL_TICKS = 1 << 19,
};

static union block_state state_of(uint32_t index)
{
    return (union block_state){LOAD(settings.circle->states[index].word)};
}

static bool change_state(uint32_t index, union block_state from, union block_state to)
{
    return SWAP_IF(settings.circle->states[index].word, from.word, to.word);
}

static struct block_times *times_at(uint32_t index)
{
    return times_of(settings.circle, settings.block_count, index);
}

static uint64_t lease_on(uint32_t index, uint32_t generation)
{
    return (uint64_t)generation << LEASE_BLOCK_BITS | (index + 1);
}

static void raise_to(uint64_t *place, uint64_t value)
{
    for (uint64_t old; (old = LOAD(*place)) < value && !SWAP_IF(*place, old, value);)
        continue;
}

void close_in_circle(uint64_t lease, uint64_t length)
{
    uint32_t index = ((uint32_t)lease - 1) % settings.block_count;
    for (;;) {
        union block_state open = state_of(index);
        union block_state closed = open;
        if (open.generation != lease >> LEASE_BLOCK_BITS || open.read < BLOCK_FIRST_RECORD || open.end != 0)
            return;
        raise_to(&times_at(index)->closed_turn, LOAD(settings.circle->hand));
        raise_to(&times_at(index)->closed_ticks, __builtin_ia32_rdtsc());
        closed.end = length / WORD;
        if (change_state(index, open, closed))
            return;
    }
}

// Idle and dead threads hold blocks too. Once a writer's limit has been zero for a while, and it is not busy, it can
// add nothing more to its block.
static void recall(uint32_t index, union block_state state)
{
    const struct block *block = block_at(index);
    struct writer *writer = settings.writers - settings.first_writer + LOAD(block->writer);
    uint64_t lease = lease_on(index, state.generation);
    uint64_t recalled = LOAD(times_at(index)->recalled_ticks);
    if (LOAD(writer->lease) != lease)
        return;
    if (recalled == 0 || LOAD(writer->limit) != 0) {
        __atomic_store_n(&writer->limit, 0, __ATOMIC_SEQ_CST);
        STORE(times_at(index)->recalled_ticks, __builtin_ia32_rdtsc());
    } else if ((int64_t)(__builtin_ia32_rdtsc() - recalled) > RECALL_TICKS && !(LOAD(writer->owner) & WRITER_BUSY)) {
        close_in_circle(lease, length_written(writer, block));
    }
}

static void add_overwritten(uint32_t probe, uint64_t count)
{
    struct counters *counters = (struct counters *)((uint8_t *)settings.control + settings.circle->counters);
    if (count > 0 && probe < COUNTED_PROBES)
        __atomic_fetch_add(&counters[settings.circle->tracepoints[probe]].overwritten, count, __ATOMIC_RELAXED);
}

static void count_unread(uint32_t index, union block_state state)
{
    const uint8_t *start = (const uint8_t *)block_at(index);
    uint32_t probe = 0;
    uint64_t count = 0;
    for (const uint8_t *at = start + state.read * WORD; at < start + state.end * WORD; count++) {
        const struct record *record = (const struct record *)at;
        if (record->probe != probe) {
            add_overwritten(probe, count);
            probe = record->probe;
            count = 0;
        }
        at += max(record->length, sizeof *record);
    }
    add_overwritten(probe, count);
}

enum eviction {
    EVICTED,
    IN_USE,
    // --on-full forbids writing over it.
    UNREAD
};

// Takes a unit from whatever it holds, and leaves it in that phase.
static enum eviction evict(uint32_t index, enum block_phase phase, uint64_t closed_by)
{
    union block_state state = state_of(index);
    if (state.read == BLOCK_JOINED || state.read == BLOCK_OPENING)
        return state.read == BLOCK_JOINED && phase == BLOCK_JOINED ? EVICTED : IN_USE;
    if (state.read != BLOCK_UNUSED) {
        if (state.end == 0)
            recall(index, state);
        if (state.end == 0 || (int64_t)(LOAD(times_at(index)->closed_turn) - closed_by) > 0)
            return IN_USE;
        if (state.read < state.end && settings.on_full != ON_FULL_DROP)
            return UNREAD;
        uint64_t closed_ticks = LOAD(times_at(index)->closed_ticks);
        uint64_t committed_until = LOAD(settings.circle->committed_until);
        // Records that the host has only copied would die with it.
        if (settings.on_full == ON_FULL_WAIT && committed_until != 0 && closed_ticks > committed_until)
            return UNREAD;
        // These come first, so that a host which misses the records is sure to learn of the gap.
        if (state_of(index).word != state.word)
            return IN_USE;
        raise_to(&settings.circle->reused_until, closed_ticks);
        if (state.read < state.end)
            raise_to(&settings.circle->overwritten_until, closed_ticks);
    }
    if (!change_state(index, state, (union block_state){.read = phase, .generation = state.generation + 1}))
        return IN_USE;
    count_unread(index, state);
    return EVICTED;
}

uint64_t take_from_circle(void)
{
    uint32_t units = LOAD(settings.circle->units);
    uint32_t lap = settings.block_count / units;
    for (uint32_t attempt = 0; attempt < lap; attempt++) {
        uint64_t turn = INCREMENT(settings.circle->hand);
        uint64_t closed_by = turn + 1 - (lap - lap / PARTS_OF_A_LAP);
        uint32_t first = turn % lap * units;
        enum eviction result = EVICTED;
        for (uint32_t unit = units; result == EVICTED && unit-- > 0;)
            result = evict(first + unit, unit > 0 ? BLOCK_JOINED : BLOCK_OPENING, closed_by);
        if (result == UNREAD)
            break;
        if (result == EVICTED) {
            block_at(first)->capacity = (uint64_t)units * settings.block_size;
            return lease_on(first, state_of(first).generation);
        }
    }
    return 0;
}

void open_in_circle(uint64_t lease)
{
    uint32_t index = (uint32_t)lease - 1;
    union block_state open = {.read = BLOCK_FIRST_RECORD, .generation = lease >> LEASE_BLOCK_BITS};
    STORE(times_at(index)->recalled_ticks, 0);
    STORE(settings.circle->states[index].word, open.word);
}
