// Empties perf rings into a queue, on a thread of its own. A ring holds a few milliseconds of samples, and JavaScript
// may be busy for a second with the debug information of a large program.
#include "sleepers.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORD = 8,
    RESERVED_PART = 8,
    THROTTLE_MS = 10,
    NS_IN_MS = 1000000,
    // In each THROTTLE_MS.
    LOOKING_MS = 3,
};

struct ring {
    struct perf_event_mmap_page *page;
    uint64_t position;
    uint32_t kind;
    // Where a sample has the size of its stack, or zero.
    uint32_t stack_at;
    // Its room is given back only once in THROTTLE_MS, which bounds what the kernel writes to it.
    bool is_throttled;
};

// Before each record in the queue. host/system/perf/rings.ts reads it.
struct entry {
    uint32_t kind;
    uint32_t size;
};

struct ring_reader {
    pthread_t thread;
    pthread_mutex_t lock;
    bool is_started;
    bool is_stopping;
    uint64_t throttled_at;
    uint8_t *queue;
    uint32_t queued;
    uint32_t capacity;
    uint32_t count;
    struct pollfd *polled;
    struct ring *rings;
    // Zero unless it looks at blocked threads.
    uint32_t stack_size;
    uint32_t look_kind;
    struct sleepers sleepers;
    struct look look;
};

// Records are whole words, so a word never wraps.
static const void *word_at(const struct ring *ring, uint64_t position)
{
    return (const uint8_t *)ring->page + ring->page->data_offset + position % ring->page->data_size;
}

static void copy_out(uint8_t *to, const struct ring *ring, uint32_t size)
{
    uint64_t until_wrap = ring->page->data_size - ring->position % ring->page->data_size;
    uint32_t first = size < until_wrap ? size : until_wrap;
    memcpy(to, word_at(ring, ring->position), first);
    memcpy(to + first, word_at(ring, 0), size - first);
}

// A sample has room for a whole stack, and its last word says how much of that is filled.
static uint32_t filled_size(const struct ring *ring, const struct perf_event_header *header)
{
    if (header->type != PERF_RECORD_SAMPLE || ring->stack_at == 0 || header->size <= ring->stack_at + WORD)
        return header->size;
    uint64_t filled = *(const uint64_t *)word_at(ring, ring->position + header->size - WORD);
    return ring->stack_at + WORD + filled / WORD * WORD;
}

// Gives the place for its record.
static void *append(struct ring_reader *reader, struct entry entry)
{
    uint8_t *start = reader->queue + reader->queued;
    memcpy(start, &entry, sizeof entry);
    reader->queued += sizeof entry + entry.size;
    return start + sizeof entry;
}

// Stacks are large. They leave room for what matters more, and most for the records without which none can be read.
static uint32_t room_for(const struct ring_reader *reader, const struct ring *ring)
{
    if (ring->is_throttled)
        return reader->capacity / 4;
    return ring->stack_at ? reader->capacity - reader->capacity / RESERVED_PART : reader->capacity;
}

// What the queue has no room for stays in the ring, and the kernel counts what that has no room for. From a throttled
// ring it is dropped, since a stack that came late would be taken for that of a later switch.
static void empty_ring(struct ring_reader *reader, struct ring *ring)
{
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    while (ring->position < head) {
        const struct perf_event_header *header = word_at(ring, ring->position);
        struct entry entry = {ring->kind, filled_size(ring, header)};
        if (reader->queued + sizeof entry + entry.size > room_for(reader, ring)) {
            ring->position = ring->is_throttled ? head : ring->position;
            return;
        }
        void *copy = append(reader, entry);
        copy_out(copy, ring, entry.size);
        if (header->type == PERF_RECORD_SWITCH || (header->type == PERF_RECORD_SAMPLE && ring->is_throttled))
            note_record(&reader->sleepers, copy);
        ring->position += header->size;
    }
}

static void empty_rings(struct ring_reader *reader)
{
    uint64_t now = monotonic_time() / NS_IN_MS;
    bool is_due = now - reader->throttled_at >= THROTTLE_MS;
    if (is_due)
        reader->throttled_at = now;
    for (struct ring *ring = reader->rings; ring < reader->rings + reader->count; ring++) {
        empty_ring(reader, ring);
        if (is_due || !ring->is_throttled)
            __atomic_store_n(&ring->page->data_tail, ring->position, __ATOMIC_RELEASE);
    }
}

// It has the lock, but not while it is in /proc. Half of the queue is free before each look, so the result fits.
static void look_at_sleepers(struct ring_reader *reader)
{
    uint64_t deadline = monotonic_time() + (uint64_t)LOOKING_MS * NS_IN_MS;
    while (reader->queued < reader->capacity / 2 && monotonic_time() < deadline) {
        uint32_t tid = take_unseen(&reader->sleepers);
        if (tid == 0)
            return;
        pthread_mutex_unlock(&reader->lock);
        struct entry entry = {reader->look_kind, look_at(tid, reader->stack_size, &reader->look)};
        pthread_mutex_lock(&reader->lock);
        if (entry.size > 0)
            memcpy(append(reader, entry), &reader->look, entry.size);
    }
}

static void *keep_emptying(void *argument)
{
    struct ring_reader *reader = argument;
    uint64_t looked_at = 0;
    while (!__atomic_load_n(&reader->is_stopping, __ATOMIC_RELAXED)) {
        poll(reader->polled, reader->count, THROTTLE_MS);
        pthread_mutex_lock(&reader->lock);
        empty_rings(reader);
        if (reader->stack_size > 0 && looked_at != reader->throttled_at) {
            looked_at = reader->throttled_at;
            look_at_sleepers(reader);
        }
        pthread_mutex_unlock(&reader->lock);
    }
    return NULL;
}

// Null where there is no memory.
struct ring_reader *new_ring_reader(uint32_t most_rings, uint8_t *queue, uint32_t capacity)
{
    struct ring_reader *reader = calloc(1, sizeof *reader + most_rings * (sizeof(struct ring) + sizeof(struct pollfd)));
    if (!reader)
        return NULL;
    pthread_mutex_init(&reader->lock, NULL);
    reader->capacity = capacity;
    reader->queue = queue;
    reader->rings = (struct ring *)(reader + 1);
    reader->polled = (struct pollfd *)(reader->rings + most_rings);
    return reader;
}

void add_ring(struct ring_reader *reader, int descriptor, void *page, uint32_t kind, uint32_t stack_at,
              bool is_throttled)
{
    reader->polled[reader->count] = (struct pollfd){.fd = is_throttled ? -1 : descriptor, .events = POLLIN};
    reader->rings[reader->count++] = (struct ring){page, 0, kind, stack_at, is_throttled};
}

// Without the thread, rings are still emptied at each `swap_queue`.
void start_ring_reader(struct ring_reader *reader)
{
    reader->is_started = pthread_create(&reader->thread, NULL, keep_emptying, reader) == 0;
}

// `blocked` are the threads that are so already. The samples of a throttled ring are taken for stacks at switches.
void watch_sleepers(struct ring_reader *reader, uint32_t kind, uint32_t stack_size, const uint32_t *blocked,
                    uint32_t count)
{
    pthread_mutex_lock(&reader->lock);
    reader->look_kind = kind;
    reader->stack_size = stack_size;
    for (uint32_t index = 0; index < count; index++)
        note_blocked(&reader->sleepers, blocked[index], 1);
    pthread_mutex_unlock(&reader->lock);
}

// Gives how much of the old queue is filled.
uint32_t swap_queue(struct ring_reader *reader, uint8_t *queue)
{
    pthread_mutex_lock(&reader->lock);
    empty_rings(reader);
    uint32_t queued = reader->queued;
    reader->queue = queue;
    reader->queued = 0;
    pthread_mutex_unlock(&reader->lock);
    return queued;
}

void free_ring_reader(struct ring_reader *reader)
{
    __atomic_store_n(&reader->is_stopping, true, __ATOMIC_RELAXED);
    if (reader->is_started)
        pthread_join(reader->thread, NULL);
    free(reader);
}
