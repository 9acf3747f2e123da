// How threads come by writers and blocks. Trampolines call here when their own quick checks fail.
//
// A writer's cursor belongs to the thread that marked it busy. Its block is closed by whoever takes its lease away:
// that thread, a thread that inherits the writer, or the host.
#include "../common/circle.h"
#include "circle.h"

#include <x86gprintrin.h>

enum {
    // About 0.2 ms. The pauses add up to more than a virtual machine takes to supply the host with a huge page.
    LONGEST_PAUSE_TICKS = 1 << 19,
    // Thread ids come in runs, so the next place to look is far away. Odd, so that it visits every writer.
    WRITER_STRIDE = 6151,
    WRITERS_TRIED = 32,
    SAME_DEPTH = 256,
    WAIT_STEP = 50 * MICROSECOND,
    // In a circular run, threads that are in the middle of hits may hold every block, and need a processor to finish.
    CIRCULAR_STEPS = 4000,
};

static struct writer *candidate(uint32_t tid, uint32_t attempt)
{
    return &settings.writers[(tid + attempt * WRITER_STRIDE) % WRITER_COUNT];
}

static void close_block(struct writer *writer)
{
    STORE(writer->limit, 0);
    if (settings.speculations)
        disarm(speculation_of(writer));
    uint64_t lease = LOAD(writer->lease);
    if (lease == 0 || !SWAP_IF(writer->lease, lease, 0))
        return;
    struct block *block = block_at((uint32_t)lease - 1);
    if (settings.circle)
        close_in_circle(lease, length_written(writer, block));
    else
        STORE(block->used, (uint32_t)length_written(writer, block));
}

static bool claim(struct writer *writer, uint32_t owner, uint32_t tid)
{
    return LOAD(writer->owner) == owner && SWAP_IF(writer->owner, owner, tid | WRITER_BUSY);
}

static bool is_vacant(uint32_t owner)
{
    return owner == 0 || SYSTEM_CALL(__NR_tkill, owner & TID_MASK, 0) == -ESRCH;
}

static bool claim_vacant(struct writer *writer, uint32_t tid)
{
    uint32_t owner = LOAD(writer->owner);
    if (!is_vacant(owner) || !claim(writer, owner, tid))
        return false;
    // A new thread may have been given the dead one's id meanwhile, and found the writer to be its own.
    if (!is_vacant(owner)) {
        SWAP_IF(writer->owner, tid | WRITER_BUSY, owner);
        return false;
    }
    close_block(writer);
    writer->births = 0;
    return true;
}

// The thread's id may last have belonged to a thread of another process.
static struct writer *with_own_pid(struct writer *writer)
{
    int32_t pid = writer->pid == gate.pid ? gate.pid : (int32_t)SYSTEM_CALL(__NR_getpid);
    if (writer->pid != pid) {
        close_block(writer);
        writer->pid = pid;
        writer->births = 0;
        begin_speculation(writer, false);
    }
    return writer;
}

// A handler that leaves by longjmp abandons the hit that it interrupted. One that is still under way would be further
// up the stack, by a signal frame at least. Anything may be on another stack, so `reach` says how far down to look.
static struct writer *find_abandoned(uint32_t tid, uint64_t stack, uint64_t reach)
{
    for (uint32_t attempt = 0; attempt < WRITERS_TRIED; attempt++) {
        struct writer *writer = candidate(tid, attempt);
        if (LOAD(writer->owner) == (tid | WRITER_BUSY) && stack + SAME_DEPTH - writer->stack <= reach)
            return writer;
    }
    return NULL;
}

// Gives a writer that is marked busy, or null if this hit is not to be recorded.
struct writer *claim_writer(struct counters *counters, uint64_t stack)
{
    if (thread_marks() & MARK_AGENT)
        return NULL;
    uint32_t tid = kernel_tid();
    cache_tid(tid);
    struct writer *home = candidate(tid, 0);
    if (claim(home, tid | WRITER_DOUBTED, tid))
        return with_own_pid(home);
    if ((LOAD(home->owner) & WRITER_BUSY) && find_abandoned(tid, stack, 2 * SAME_DEPTH) == home)
        return home;
    for (uint32_t attempt = 0; attempt < WRITERS_TRIED && LOAD(home->owner) != 0; attempt++)
        if (claim(candidate(tid, attempt), tid, tid))
            return with_own_pid(candidate(tid, attempt));

    int32_t pid = (int32_t)SYSTEM_CALL(__NR_getpid);
    if (pid != gate.pid && !settings.follows_forks)
        return NULL;
    bool is_second = settings.speculations && find_writer(tid);
    for (uint32_t attempt = 0; attempt < WRITERS_TRIED; attempt++) {
        struct writer *writer = candidate(tid, attempt);
        if (claim_vacant(writer, tid)) {
            writer->pid = pid;
            begin_speculation(writer, is_second);
            return writer;
        }
    }
    struct writer *abandoned = find_abandoned(tid, stack, INT64_MAX);
    if (!abandoned)
        INCREMENT(counters->lost);
    return abandoned;
}

struct writer *find_writer(uint32_t tid)
{
    for (uint32_t attempt = 0; attempt < WRITERS_TRIED; attempt++)
        if ((LOAD(candidate(tid, attempt)->owner) & TID_MASK) == tid)
            return candidate(tid, attempt);
    return NULL;
}

void doubt_writer(void)
{
    uint32_t tid = LOAD(gate.writers) && tid_offset ? cached_tid() : 0;
    if (tid)
        SWAP_IF(candidate(tid, 0)->owner, tid, tid | WRITER_DOUBTED);
}

// Whether the writer has filled its block in a burst, taking the first record's length to be typical.
static bool is_in_burst(const struct writer *writer)
{
    uint64_t lease = LOAD(writer->lease);
    // A block that has been recalled may be another writer's by now.
    if (lease == 0 || LOAD(writer->limit) == 0)
        return false;
    const struct record *first = (const struct record *)(block_at((uint32_t)lease - 1) + 1);
    uint64_t bytes = (uint64_t)writer + writer->cursor - (uint64_t)first;
    return (__rdtsc() - first->ticks) * first->length < BURST_TICKS * bytes;
}

// Gives a lease, or zero if no block is free.
static uint64_t take_from_ring(void)
{
    struct control *control = settings.control;
    uint32_t taken;
    uint32_t index;
    do {
        taken = LOAD(control->taken);
        if (taken == LOAD(control->given))
            return 0;
        index = LOAD(settings.ring[taken & settings.ring_mask]);
    } while (!SWAP_IF(control->taken, taken, taken + 1));
    return (uint64_t)taken << LEASE_BLOCK_BITS | (index + 1);
}

// Gives the place for the block's first record, or null if no block is free.
static void *open_block(struct writer *writer, uint64_t limit_flags)
{
    uint64_t lease = settings.circle ? take_from_circle() : take_from_ring();
    if (lease == 0)
        return NULL;
    struct block *block = block_at((uint32_t)lease - 1);
    uint64_t start = (uint64_t)block - (uint64_t)writer;
    STORE(writer->cursor, start + sizeof *block);
    STORE(writer->limit, start + block->capacity + limit_flags);
    STORE(writer->lease, lease);
    block->writer = settings.first_writer + (uint32_t)(writer - settings.writers);
    block->pid = writer->pid;
    STORE(block->tid, writer->owner & TID_MASK);
    if (settings.circle)
        open_in_circle(lease);
    return block + 1;
}

void request_stop(uint32_t reason)
{
    STORE(gate.writers, NULL);
    SWAP_IF(settings.control->stop_request, STOP_NONE, reason);
}

// Whether no other writer has taken a block between these two leases.
static bool is_next_lease(uint64_t previous, uint64_t lease)
{
    if (settings.circle)
        return (uint32_t)lease - (uint32_t)previous == LOAD(settings.circle->units);
    return (lease >> LEASE_BLOCK_BITS) - (previous >> LEASE_BLOCK_BITS) == 1;
}

// The writer's hits need no fence from now until another thread reads the clock; host/x86/codegen/clock.ts says why.
// Any writer may do this at any time, but it costs every busy thread a cache miss.
static void become_sole_writer(const struct writer *writer)
{
    uint64_t *sole = &settings.control->sole_writer;
    uint64_t own = (uint64_t)writer - (uint64_t)sole;
    if (LOAD(*sole) == own)
        return;
    __atomic_exchange_n(sole, own, __ATOMIC_SEQ_CST);
    __asm__ volatile("lfence");
}

// A loop that does nothing but hit can outrun the host. Once half the buffer is full, a thread pauses before it takes a
// block, for longer as the rest fills, so that the host keeps up and nothing is lost. With no block free it does not
// pause.
static void let_host_catch_up(void)
{
    uint64_t half = settings.block_count / 2;
    uint64_t free = (uint32_t)(LOAD(settings.control->given) - LOAD(settings.control->taken));
    if (free == 0 || free >= half)
        return;
    uint64_t ticks = LONGEST_PAUSE_TICKS * (half - free) / half * (half - free) / half;
    for (uint64_t began = __rdtsc(); __rdtsc() - began < ticks;)
        __builtin_ia32_pause();
}

// Gives room for a record in a new block, or null if this hit is not to be recorded.
void *change_block(struct writer *writer, struct counters *counters)
{
    uint64_t limit_flags = is_in_burst(writer) ? LIMIT_IN_BURST : 0;
    uint64_t previous = LOAD(writer->lease);
    close_block(writer);
    if (settings.on_full == ON_FULL_DROP && !settings.circle)
        let_host_catch_up();
    uint32_t steps = settings.circle && settings.on_full == ON_FULL_DROP ? CIRCULAR_STEPS : 0;
    while (LOAD(gate.writers) && run_goes_on()) {
        void *room = open_block(writer, limit_flags);
        if (room && (previous == 0 || is_next_lease(previous, LOAD(writer->lease))))
            become_sole_writer(writer);
        if (room)
            return room;
        if (settings.on_full != ON_FULL_WAIT && steps-- == 0) {
            INCREMENT(counters->lost);
            if (settings.on_full == ON_FULL_STOP)
                request_stop(STOP_FULL);
            return NULL;
        }
        nap(WAIT_STEP);
    }
    if (LOAD(gate.writers) && !host_is_alive())
        go_inert();
    return NULL;
}
