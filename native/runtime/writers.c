// How threads come by writers and blocks. Trampolines call here when their own quick checks fail.
//
// A writer's cursor belongs to the thread that marked it busy. Its block is closed by whoever takes its lease away:
// that thread, or the agent's sweep.
#include "runtime.h"

enum {
    // Thread ids come in runs, so the next place to look is far away. Odd, so that it visits every writer.
    WRITER_STRIDE = 6151,
    WRITERS_TRIED = 32,
    // An owner that no thread has.
    WRITER_RETIRING = WRITER_BUSY - 1,
    LEASE_BLOCK_BITS = 32,
    WAIT_STEP = 50 * MICROSECOND,
};

static struct writer *candidate(uint32_t tid, uint32_t attempt)
{
    return &settings.writers[(tid + attempt * WRITER_STRIDE) % WRITER_COUNT];
}

static bool claim(struct writer *writer, uint32_t owner, uint32_t tid)
{
    return LOAD(writer->owner) == owner && SWAP_IF(writer->owner, owner, tid | WRITER_BUSY);
}

// Gives a writer that is marked busy, or null if this hit is not to be recorded.
struct writer *claim_writer(struct counters *counters)
{
    if (thread_marks() & MARK_AGENT)
        return NULL;
    uint32_t tid = own_tid();
    if (claim(candidate(tid, 0), 0, tid))
        return candidate(tid, 0);
    for (uint32_t attempt = 0; attempt < WRITERS_TRIED; attempt++)
        if (claim(candidate(tid, attempt), tid, tid))
            return candidate(tid, attempt);
    for (uint32_t attempt = 0; attempt < WRITERS_TRIED; attempt++)
        if (claim(candidate(tid, attempt), 0, tid))
            return candidate(tid, attempt);
    INCREMENT(counters->lost);
    return NULL;
}

static struct block *block_at(uint32_t index)
{
    return (struct block *)(settings.blocks + (uint64_t)(index % settings.block_count) * settings.block_size);
}

static void close_block(struct writer *writer, uint64_t lease)
{
    uint64_t cursor = LOAD(writer->cursor);
    if (lease == 0 || !SWAP_IF(writer->lease, lease, 0))
        return;
    struct block *block = block_at((uint32_t)lease - 1);
    STORE(block->used, (uint32_t)(cursor - (uint64_t)block));
}

// Gives the place for the block's first record, or null if no block is free.
static void *open_block(struct writer *writer)
{
    struct control *control = settings.control;
    uint32_t taken;
    uint32_t index;
    do {
        taken = LOAD(control->taken);
        if (taken == LOAD(control->given))
            return NULL;
        index = LOAD(settings.ring[taken & settings.ring_mask]);
    } while (!SWAP_IF(control->taken, taken, taken + 1));

    struct block *block = block_at(index);
    STORE(writer->cursor, (uint64_t)(block + 1));
    STORE(writer->limit, (uint64_t)block + settings.block_size);
    STORE(writer->lease, (uint64_t)taken << LEASE_BLOCK_BITS | (index + 1));
    block->writer = (uint32_t)(writer - settings.writers);
    STORE(block->tid, own_tid());
    return block + 1;
}

void request_stop(uint32_t reason)
{
    STORE(gate.writers, NULL);
    SWAP_IF(settings.control->stop_request, STOP_NONE, reason);
}

// Gives room for a record in a new block, or null if this hit is not to be recorded.
void *change_block(struct writer *writer, struct counters *counters)
{
    STORE(writer->limit, 0);
    close_block(writer, LOAD(writer->lease));
    while (LOAD(gate.writers)) {
        void *room = open_block(writer);
        if (room)
            return room;
        if (!LOAD(settings.control->starved))
            STORE(settings.control->starved, 1);
        if (settings.on_full == ON_FULL_WAIT && host_is_alive()) {
            nap(WAIT_STEP);
            continue;
        }
        INCREMENT(counters->lost);
        if (settings.on_full == ON_FULL_STOP)
            request_stop(STOP_FULL);
        break;
    }
    return NULL;
}

static bool has_ended(uint32_t owner)
{
    return SYSTEM_CALL(__NR_tgkill, gate.pid, owner & ~WRITER_BUSY, 0) == -ESRCH;
}

static bool retire_if_ended(struct writer *writer)
{
    uint32_t owner = LOAD(writer->owner);
    if (owner == 0 || !has_ended(owner) || !SWAP_IF(writer->owner, owner, WRITER_RETIRING))
        return false;
    // A new thread may have been given the same id meanwhile.
    if (!has_ended(owner)) {
        SWAP_IF(writer->owner, WRITER_RETIRING, owner);
        return false;
    }
    STORE(writer->limit, 0);
    close_block(writer, LOAD(writer->lease));
    STORE(writer->owner, 0);
    return true;
}

// Idle threads may hold every block. With its limit at zero, a writer that is not busy can add nothing to its block.
static void take_back_blocks(void)
{
    struct writer *end = settings.writers + WRITER_COUNT;
    for (struct writer *writer = settings.writers; writer < end; writer++)
        if (LOAD(writer->lease))
            STORE(writer->limit, 0);
    synchronize_threads();
    for (struct writer *writer = settings.writers; writer < end; writer++) {
        uint64_t lease = LOAD(writer->lease);
        if (!(LOAD(writer->owner) & WRITER_BUSY) && LOAD(writer->limit) == 0)
            close_block(writer, lease);
    }
}

// The agent calls this now and then. Says whether there was anything to do.
bool sweep_writers(void)
{
    bool worked = false;
    for (uint32_t index = 0; index < WRITER_COUNT; index++)
        worked |= retire_if_ended(&settings.writers[index]);
    if (!SWAP_IF(settings.control->starved, 1, 0))
        return worked;
    take_back_blocks();
    return true;
}
